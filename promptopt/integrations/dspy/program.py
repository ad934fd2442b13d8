"""A user's DSPy program as the target of a search: one named prompt for each predictor."""

import asyncio
import functools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from promptopt.data.examples import used_columns
from promptopt.errors import CallFailed, InputError, PromptoptError
from promptopt.integrations.dspy.grading import Step, grade
from promptopt.integrations.dspy.library import dspy
from promptopt.integrations.dspy.routing import Calls, OnlyRouted, Stopped, routed, target_fields
from promptopt.loading import load_space, load_task
from promptopt.models.client import Client
from promptopt.prompt_files.dspy_state import instructions_in, predictor_prompt
from promptopt.records import Answer, Candidate, Example, Message, digest
from promptopt.spec.families import guard_families
from promptopt.spec.redaction import redact
from promptopt.spec.space import Space, Turn
from promptopt.spec.task import Task

_EXAMPLE_COLUMN = "dspy inputs"
_WORKING_FIELDS = ("reasoning", "trajectory", "history", "termination_reason", "logprobs")
_SET_BY_THE_PROGRAM = (
    *("data", "target", "baseline", "prompt", "prompts"),
    *("slots", "models", "vary", "examples", "origin"),
)
_COPIES_KEPT = 64
_UNREADABLE_BEFORE_GIVING_UP = 16


@dataclass(frozen=True, slots=True)
class _Predicted(Answer):
    """For a metric, which may read any field of the prediction."""

    prediction: Any = None
    steps: Sequence[Step] = field(default=(), compare=False, repr=False)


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
        metric: Callable[..., Any] | None = None,
        *,
        has_transport: bool,
    ) -> None:
        if refused := [key for key in _SET_BY_THE_PROGRAM if key in keys]:
            raise InputError(f"`{refused[0]}` cannot be set for a DSPy program. Remove it.")
        if not isinstance(module, dspy.Module) or not module.named_predictors():
            raise InputError("The program must be a dspy.Module with a predictor that is not frozen.")
        self._module = module.deepcopy()
        self._keys = {"name": type(module).__name__, **keys}
        self._outputs, self._lms, self._metric = outputs, lms, metric
        self._has_transport = has_transport
        self._settings = dict(dspy.settings.config)
        self._prompts = {name: predictor_prompt(_saved(part)) for name, part in module.named_predictors()}
        self._examples: dict[str, Any] = {}
        self._unreadable = 0
        self._has_answered = False
        self._ready = functools.lru_cache(_COPIES_KEPT)(self._routed_copy)
        used = [predictor.lm or dspy.settings.lm for predictor in module.predictors()]
        self._first_lm = used[0]
        self.calls_per_answer = len(used)
        for lm in [*used, *(lm for _, _, lm in _held_models(module))]:
            guard_families(self._space(lm))
        self._threads = ThreadPoolExecutor(self._space(self._first_lm).target.concurrency)

    def task(self, examples: Sequence[Any]) -> Task:
        space, inputs = self._space(self._first_lm), _input_names(examples)
        # To DSPy a {{name}} in an instruction is plain text, so only the inputs must be columns.
        asked = [Turn(role="user", content="{{" + name + "}}") for name in inputs]
        task = load_task(
            space.model_copy(update={"prompts": {"inputs": asked}, "writer": None}),
            [self.row(space, example) for example in examples],
            target=self,
            metric=self._metric and self._scorer(self._metric),
        )
        return replace(task, space=space.model_copy(update={"metric": task.space.metric}), inputs=(*inputs,))

    def row(self, space: Space, example: Any) -> dict[str, str]:
        """The example as text. The program and the metric get the example itself."""
        read = {
            name: _as_text(value) for name, value in (example if self._metric else example.inputs()).items()
        }
        self._examples[key := digest(read)] = example
        named = {name: _as_text(example[name]) for name in used_columns(space) if name in example}
        return {**read, **named, _EXAMPLE_COLUMN: key}

    def copy(self, prompts: Mapping[str, Sequence[Message]]) -> Any:
        """The user's program with these instructions."""
        module = self._module.deepcopy()
        for name, predictor in module.named_predictors():
            if (instructions := instructions_in(prompts[name])) != instructions_in(self._prompts[name]):
                # By the same way that a saved program is loaded, so that both send the same messages.
                state = {**predictor.signature.dump_state(), "instructions": instructions}
                predictor.signature = predictor.signature.load_state(state)
        return module

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        calls = Calls(client, sample)
        module = self._ready(json.dumps(candidate.prompts))
        inputs = dict(self._examples[example.values[_EXAMPLE_COLUMN]].inputs().items())
        try:
            answer = await asyncio.wrap_future(self._threads.submit(self._run, module, inputs, calls))
            self._has_answered = True
        except dspy.AdapterParseError as error:
            answer = self._unread(error)
        finally:
            calls.close()
        if not calls.replies:
            return answer
        last = calls.replies[-1]
        return replace(answer, cost=calls.cost, cut_off=last.cut_off, refusal=last.refusal)

    def _run(self, module: Any, inputs: dict[str, Any], calls: Calls) -> Answer:
        trace: list[Any] = []
        routing = {"lm": self._default_lm, "callbacks": [OnlyRouted()], "promptopt_calls": calls}
        try:
            with self._context(**routing, trace=trace, disable_history=True):
                is_sync = hasattr(type(module), "forward")
                prediction = module(**inputs) if is_sync else asyncio.run(module.acall(**inputs))
        except Stopped as stop:
            raise stop.cause from None
        except dspy.AdapterParseError:
            raise
        except Exception as error:
            raise CallFailed(redact(f"the program raised {type(error).__name__}: {error}")) from error
        if missing := [name for name in self._outputs or () if name not in prediction]:
            raise InputError(f"`outputs` names {missing[0]!r}, which the program does not return.")
        text = text_of(prediction, self._outputs)
        if self._metric is None:
            return Answer(text)
        names = {id(predictor): name for name, predictor in module.named_predictors()}
        return _Predicted(text, prediction, [Step(names.get(id(call[0])), call) for call in trace])

    def _unread(self, error: Any) -> Answer:
        """An empty answer, which loses, unless no reply at all can be read."""
        self._unreadable += 1
        if not self._has_answered and self._unreadable >= _UNREADABLE_BEFORE_GIVING_UP:
            raise PromptoptError(
                f"DSPy's adapter could read none of the program's first {_UNREADABLE_BEFORE_GIVING_UP} "
                f"answers. It wants the fields {', '.join(error.signature.output_fields)}, and the last "
                f"reply was {redact(error.lm_response)[:200]!r}. Try another adapter or model, or raise "
                "`max_tokens`."
            )
        return Answer("")

    def _scorer(self, metric: Callable[..., Any]) -> Callable[[Answer, Mapping[str, str]], Any]:
        async def score(answer: Answer, row: Mapping[str, str]) -> Any:
            if not isinstance(answer, _Predicted):
                return 0.0, "DSPy's adapter could not read the model's reply."
            with self._context(trace=None):
                return await grade(
                    metric, self._examples[row[_EXAMPLE_COLUMN]], answer.prediction, answer.steps
                )

        score.__name__ = getattr(metric, "__name__", type(metric).__name__)
        return score

    def _context(self, **overrides: Any) -> AbstractContextManager[None]:
        return dspy.context(**{**self._settings, **overrides})

    @functools.cached_property
    def _default_lm(self) -> Any:
        return self._settings["lm"] and self._stand_in(self._settings["lm"])

    def _routed_copy(self, prompts: str) -> Any:
        module = self.copy(json.loads(prompts))
        for owner, name, lm in _held_models(module):
            setattr(owner, name, self._stand_in(lm))
        return module

    def _stand_in(self, lm: Any) -> Any:
        return routed(lm, self._space(lm).target, has_transport=self._has_transport)

    def _space(self, lm: Any) -> Space:
        target = target_fields(lm, self._lms.get(getattr(lm, "model", ""), {}))
        return load_space({**self._keys, "target": target, "prompts": self._prompts})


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
