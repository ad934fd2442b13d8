"""A user's DSPy program as the target of a search."""

import asyncio
import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from promptopt.data.examples import used_columns
from promptopt.errors import CallFailed, InputError
from promptopt.integrations.dspy.routing import Calls, OnlyRouted, Stopped, routed, target_fields
from promptopt.loading import load_space, load_task
from promptopt.models.client import Client
from promptopt.models.dspy_engine import dspy
from promptopt.prompt_files.dspy_state import predictor_instructions, predictor_message
from promptopt.records import Answer, Candidate, Example, Message, digest
from promptopt.spec.families import guard_families
from promptopt.spec.redaction import redact
from promptopt.spec.space import Space
from promptopt.spec.task import Task
from promptopt.spec.template import variables

_INPUTS_COLUMN = "dspy inputs"
_WORKING_FIELDS = ("reasoning", "trajectory", "history", "termination_reason", "logprobs")
_SET_BY_THE_PROGRAM = ("data", "target", "prompt", "slots", "models", "vary", "examples", "origin")
_COPIES_KEPT = 64


def _input_names(examples: Iterable[Any]) -> list[str]:
    try:
        names = list(dict.fromkeys(name for example in examples for name in example.inputs()))
    except (AttributeError, ValueError):
        names = []
    if not names:
        raise InputError("Give examples that name their inputs: dspy.Example(...).with_inputs('question').")
    return names


def text_of(prediction: Any, outputs: Sequence[str] | None) -> str:
    """What the judge reads: the named outputs, or all but the program's working."""
    if not isinstance(prediction, dspy.Example | Mapping):
        return _as_text(prediction)
    fields = dict(prediction.items())
    names = outputs or [name for name in fields if name not in _WORKING_FIELDS] or list(fields)
    if len(names) == 1:
        return _as_text(fields.get(names[0]))
    return "\n\n".join(f"{name}: {_as_text(fields.get(name))}" for name in names)


class Program:
    """The program's task and its answers. Make it in the thread that holds DSPy's settings."""

    def __init__(
        self,
        module: Any,
        keys: Mapping[str, Any],
        outputs: Sequence[str] | None,
        lms: Mapping[str, Mapping[str, Any]],
    ) -> None:
        if refused := [key for key in _SET_BY_THE_PROGRAM if key in keys]:
            raise InputError(f"`{refused[0]}` cannot be set for a DSPy program. Remove it.")
        if not isinstance(module, dspy.Module) or not module.named_predictors():
            raise InputError("The program must be a dspy.Module with a predictor that is not frozen.")
        self._module = module.deepcopy()
        self._keys = {"name": type(module).__name__, **keys}
        self._outputs = outputs
        self._lms = lms
        self._settings = dict(dspy.settings.config)
        self._messages = [
            predictor_message(name, predictor.signature.signature, _saved(predictor))
            for name, predictor in module.named_predictors()
        ]
        self._inputs: dict[str, dict[str, Any]] = {}
        self._ready = functools.lru_cache(_COPIES_KEPT)(self._routed_copy)
        used = [predictor.lm or dspy.settings.lm for predictor in module.predictors()]
        self._first_lm = used[0]
        self.calls_per_answer = len(used)
        for lm in [*used, *(lm for _, _, lm in _held_models(module))]:
            guard_families(self._space(lm))
        self._threads = ThreadPoolExecutor(self._space(self._first_lm).target.concurrency)

    def task(self, examples: Sequence[Any]) -> Task:
        space = self._space(self._first_lm, _input_names(examples))
        return load_task(space, [self.row(space, example) for example in examples])

    def row(self, space: Space, example: Any) -> dict[str, str]:
        """The example as text. The program itself gets the example's own values."""
        inputs = dict(example.inputs().items())
        key = digest({name: _as_text(value) for name, value in inputs.items()})
        self._inputs[key] = inputs
        # A {{name}} in an instruction is plain text to DSPy, but to a space it is a column.
        literal = {name: "{{" + name + "}}" for name in variables(*(m["content"] for m in self._messages))}
        texts = {name: _as_text(example[name]) for name in used_columns(space) if name in example}
        return {**literal, **texts, _INPUTS_COLUMN: key}

    def copy(self, messages: Sequence[Message]) -> Any:
        """The user's program with the instructions that these messages hold."""
        module = self._module.deepcopy()
        instructions = predictor_instructions(messages)
        if instructions != predictor_instructions(self._messages):
            for name, predictor in module.named_predictors():
                # By the same way that a saved program is loaded, so that both send the same messages.
                state = {**predictor.signature.dump_state(), "instructions": instructions[name]}
                predictor.signature = predictor.signature.load_state(state)
        return module

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        calls = Calls(client, sample)
        module = self._ready(json.dumps(candidate.messages))
        inputs = self._inputs[example.values[_INPUTS_COLUMN]]
        try:
            text = await asyncio.wrap_future(self._threads.submit(self._run, module, inputs, calls))
        finally:
            calls.close()
        if not calls.replies:
            return Answer(text)
        return Answer(
            text, cost=calls.cost, cut_off=calls.replies[-1].cut_off, refusal=calls.replies[-1].refusal
        )

    def _run(self, module: Any, inputs: dict[str, Any], calls: Calls) -> str:
        overrides = {
            "lm": self._default_lm,
            "callbacks": [OnlyRouted()],
            "trace": [],
            "disable_history": True,
            "promptopt_calls": calls,
        }
        try:
            with dspy.context(**{**self._settings, **overrides}):
                is_sync = hasattr(type(module), "forward")
                prediction = module(**inputs) if is_sync else asyncio.run(module.acall(**inputs))
        except Stopped as stop:
            raise stop.cause from None
        except dspy.AdapterParseError:
            # The instructions led to a reply that the program cannot read: an empty answer, which loses.
            return ""
        except Exception as error:
            raise CallFailed(redact(f"the program raised {type(error).__name__}: {error}")) from error
        if missing := [name for name in self._outputs or () if name not in prediction]:
            raise InputError(f"`outputs` names {missing[0]!r}, which the program does not return.")
        return text_of(prediction, self._outputs)

    @functools.cached_property
    def _default_lm(self) -> Any:
        return self._settings["lm"] and self._stand_in(self._settings["lm"])

    def _routed_copy(self, messages: str) -> Any:
        module = self.copy(json.loads(messages))
        for owner, name, lm in _held_models(module):
            setattr(owner, name, self._stand_in(lm))
        return module

    def _stand_in(self, lm: Any) -> Any:
        return routed(lm, self._space(lm).target)

    def _space(self, lm: Any, inputs: Sequence[str] = ("input",)) -> Space:
        """Each predictor is one system message. The inputs serve only to show and tell apart the rows."""
        labelled = len(inputs) > 1
        asked = "\n\n".join(f"{name}: " * labelled + "{{" + name + "}}" for name in inputs)
        target = target_fields(lm, self._lms.get(getattr(lm, "model", ""), {}))
        prompt = [*self._messages, {"role": "user", "content": asked}]
        space = load_space({**self._keys, "target": target, "prompt": prompt})
        judge = space.required_judge.model_copy(update={"input": space.required_judge.input or asked})
        return space.model_copy(update={"judge": judge})


def _saved(predictor: Any) -> dict[str, Any]:
    """Its state as a JSON file gives it back. The model is left out, as not all can be saved."""
    bare = predictor.deepcopy()
    bare.lm = None
    return json.loads(_as_text(bare.dump_state()))


def _held_models(module: Any) -> Iterator[tuple[Any, str, Any]]:
    for _, owner in module.named_sub_modules():
        yield from (
            (owner, name, lm) for name, lm in list(vars(owner).items()) if isinstance(lm, dspy.BaseLM)
        )


def _as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    plain = dspy.adapters.utils.serialize_for_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False, default=str)
