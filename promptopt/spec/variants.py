"""The dimensions of a search, and the candidate at each point."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, Self

from promptopt.records import Candidate, Choices, Example, Message
from promptopt.spec.redaction import redact_settings
from promptopt.spec.space import Model, Space, TargetModel, Turn
from promptopt.spec.template import fill, render, variables

MODEL, EXAMPLES = "target.model", "worked examples"
CONNECTION = ("api_key", "api_version", "extra_headers", "organization", "custom_llm_provider")
"""Request parameters that say how a provider is reached."""


@dataclass(frozen=True)
class Variants:
    """Options are only ever appended, so a choice keeps its meaning for the whole run."""

    space: Space
    example_sets: tuple[tuple[Example, ...], ...] = field(default=((),))

    @classmethod
    def of(cls, space: Space, search_rows: Sequence[Example] = ()) -> Self:
        if space.examples is None:
            return cls(space)
        # A row that looks like a template would be rendered again by the user's own code.
        asked = (turn.content for turn in space.prompt if turn.role == "user")
        used = variables(space.examples.answer, *asked, *chain(*space.slots.values()))
        plain = [row for row in search_rows if not variables(*(row.values.get(name, "") for name in used))]
        rng = random.Random(space.seed)
        sets = (
            tuple(rng.sample(plain, count))
            for count in space.examples.counts
            for _ in range(space.examples.sets)
            if count <= len(plain) // 2
        )
        return cls(space, ((), *sets))

    def revised(self, prompt: Sequence[Message], slots: dict[str, list[str]]) -> Self:
        """The same search with the variant writer's template and options."""
        turns = [Turn.model_validate(message) for message in prompt]
        return type(self)(self.space.model_copy(update={"prompt": turns, "slots": slots}), self.example_sets)

    @cached_property
    def dimensions(self) -> dict[str, list[str]]:
        """Each dimension's options as text, the baseline's first. `Choices` follow this order."""
        space = self.space
        found = dict(space.slots)
        if space.models:
            found[MODEL] = [model.model for model in (space.target, *space.models)]
        for name, values in self._varied.items():
            found[f"target.{name}"] = ["default" if value is None else str(value) for value in values]
        if len(self.example_sets) > 1:
            sets = enumerate(self.example_sets[1:], 1)
            found[EXAMPLES] = ["none", *(f"set {number} ({len(rows)} rows)" for number, rows in sets)]
        return found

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
        messages = [{"role": turn.role, "content": fill(turn.content, texts)} for turn in self.space.prompt]
        messages = self._with_examples(messages, self.example_sets[picked.get(EXAMPLES, 0)])
        # Some providers reject an empty message.
        kept = tuple(message for message in messages if message["content"].strip())
        settings = self._settings(picked)
        public = redact_settings(settings) if settings else settings
        secret = {name: value for name, value in settings.items() if value != public[name]}
        return Candidate(kept, labels, public, self.shown(choices), secret)

    @cached_property
    def _varied(self) -> dict[str, list[Any]]:
        target = self.space.target
        current = {**target.params, "temperature": target.temperature, "max_tokens": target.max_tokens}
        return {
            name: [current.get(name), *(value for value in values if value != current.get(name))]
            for name, values in self.space.vary.items()
        }

    def _settings(self, picked: dict[str, int]) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        if picked.get(MODEL):
            other = self.space.models[picked[MODEL] - 1]
            # These describe one model, so they must not carry over to another.
            own = {name for name in ("api_base", "family", "price") if getattr(self.space.target, name)}
            settings = other.model_dump(mode="json", include=other.model_fields_set | own)
            if (portable := _portable(self.space.target.params)) != self.space.target.params:
                settings.setdefault("params", portable)
        for name, values in self._varied.items():
            if index := picked[f"target.{name}"]:
                if name in Model.model_fields:
                    settings[name] = values[index]
                else:
                    params = settings.get("params", self.space.target.params)
                    settings["params"] = {**params, name: values[index]}
        return settings

    def _with_examples(self, messages: list[Message], rows: Sequence[Example]) -> list[Message]:
        if not rows or self.space.examples is None:
            return messages
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        exchange = [messages[asked], {"role": "assistant", "content": self.space.examples.answer}]
        turns = [turn for row in rows for turn in render(exchange, row.values)]
        start = next(i for i, turn in enumerate(messages) if i == asked or turn["role"] == "placeholder")
        return [*messages[:start], *turns, *messages[start:]]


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
