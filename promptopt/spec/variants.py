"""The dimensions of a search, and the candidate at each point."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from promptopt.records import Candidate, Choices, Example, Message
from promptopt.spec.redaction import redact_settings
from promptopt.spec.space import Model, Space, TargetModel, Turn
from promptopt.spec.template import fill, render
from promptopt.spec.tools import with_descriptions

MODEL, EXAMPLES = "target.model", "worked examples"
CONNECTION = ("api_key", "api_version", "extra_headers", "organization", "custom_llm_provider")
"""Request parameters that say how a provider is reached."""


@dataclass(frozen=True)
class Variants:
    """The user's own options. The first of `example_sets` is none."""

    space: Space
    example_sets: tuple[tuple[Example, ...], ...] = field(default=((),))

    @property
    def has_options(self) -> bool:
        return any(len(options) > 1 for options in self.dimensions.values())

    @cached_property
    def dimensions(self) -> dict[str, list[str]]:
        """Each dimension's options as text, the baseline's first. `Choices` follow this order."""
        space = self.space
        found = dict(space.slots)
        if len(self._models) > 1:
            found[MODEL] = [model.model for model in self._models]
        for name, values in self._varied.items():
            found[f"target.{name}"] = ["default" if value is None else str(value) for value in values]
        if len(self.example_sets) > 1:
            sets = enumerate(self.example_sets[1:], 1)
            found[EXAMPLES] = ["none", *(f"set {number} ({len(rows)} rows)" for number, rows in sets)]
        return found

    @cached_property
    def start(self) -> Choices:
        """The lowest option that a candidate may take in each dimension: the old model is not one."""
        return tuple(int(name == MODEL and self.space.baseline is not None) for name in self.dimensions)

    @cached_property
    def _models(self) -> list[Model]:
        return [model for model in (self.space.baseline, self.space.target, *self.space.models) if model]

    @cached_property
    def baseline(self) -> Candidate:
        return self.candidate((0,) * len(self.dimensions))

    def shown(self, choices: Choices) -> frozenset[str]:
        """Ids of the rows that these choices hold as worked examples."""
        picked = choices[-1] if len(self.example_sets) > 1 else 0
        return frozenset(row.id for row in self.example_sets[picked])

    def candidate(self, choices: Choices) -> Candidate:
        picked = dict(zip(self.dimensions, choices, strict=True))
        labels = {name: self.dimensions[name][index] for name, index in picked.items()}
        texts = {name: labels[name] for name in self.space.slots}
        messages = self._with_examples(
            _filled(self.space.prompt, texts), self.example_sets[picked.get(EXAMPLES, 0)]
        )
        prompts = {name: _sendable(_filled(turns, texts)) for name, turns in self.space.prompts.items()}
        tools = with_descriptions(self.space.target.tools, lambda _, text: fill(text, texts))
        settings = self._settings(picked)
        public = redact_settings(settings) if settings else settings
        secret = {name: value for name, value in settings.items() if value != public[name]}
        return Candidate(_sendable(messages), labels, public, self.shown(choices), secret, prompts, tools)

    @cached_property
    def _varied(self) -> dict[str, list[Any]]:
        target = self.space.target
        current = {**target.params, "temperature": target.temperature, "max_tokens": target.max_tokens}
        return {
            name: [current.get(name), *(value for value in values if value != current.get(name))]
            for name, values in self.space.vary.items()
        }

    def _settings(self, picked: dict[str, int]) -> dict[str, Any]:
        settings = self._model_settings(self._models[picked.get(MODEL, 0)])
        for name, values in self._varied.items():
            if index := picked[f"target.{name}"]:
                if name in Model.model_fields:
                    settings[name] = values[index]
                else:
                    params = settings.get("params", self.space.target.params)
                    settings["params"] = {**params, name: values[index]}
        return settings

    def _model_settings(self, model: Model) -> dict[str, Any]:
        target, old = self.space.target, self.space.baseline
        if model is target:
            # Stated, so that an export of a move to this model writes all that the move changes.
            moved = {"model", *self._model_settings(old)} if old else set()
            return target.model_dump(mode="json", include=moved)
        # These describe one model, so they must not carry over to another.
        own = {name for name in ("api_base", "family", "price") if getattr(target, name)}
        settings = model.model_dump(mode="json", include=model.model_fields_set | own)
        if (portable := _portable(target.params)) != target.params:
            settings.setdefault("params", portable)
        return settings

    def _with_examples(self, messages: list[Message], rows: Sequence[Example]) -> list[Message]:
        if not rows or self.space.examples is None:
            return messages
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        exchange = [messages[asked], {"role": "assistant", "content": self.space.examples.answer}]
        turns = [turn for row in rows for turn in render(exchange, row.values)]
        start = next(i for i, turn in enumerate(messages) if i == asked or turn["role"] == "placeholder")
        return [*messages[:start], *turns, *messages[start:]]


def _filled(turns: Sequence[Turn], slots: dict[str, str]) -> list[Message]:
    return [turn.message | {"content": fill(turn.content, slots)} for turn in turns]


def _sendable(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Some providers reject an empty message."""
    return tuple(
        turn for turn in messages if turn["content"].strip() or "tool_calls" in turn or turn["role"] == "tool"
    )


def _portable(params: dict[str, Any]) -> dict[str, Any]:
    """Without the keys and connection settings, which must not reach another model's provider."""
    public = redact_settings(params)
    return {name: value for name, value in params.items() if name not in CONNECTION and public[name] == value}


def target_for(target: TargetModel, candidate: Candidate) -> TargetModel:
    """The model that serves a candidate."""
    if not candidate.settings:
        return target
    return TargetModel.model_validate(
        {**target.model_dump(), **candidate.settings, **candidate.secret_settings}
    )
