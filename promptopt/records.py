"""The frozen values that pass between stages."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

Message = dict[str, Any]
"""A chat message in OpenAI's layout: `role`, `content`, and any other field such as `name`."""

Tool = dict[str, Any]
"""A tool's definition in OpenAI's layout."""

Choices = tuple[int, ...]
"""An option's index for each dimension of the search. All zeros is the baseline."""

Side = Literal["a", "b", "tie"]
Missing = Literal["candidate", "baseline", "judge"]
"""Whose failure left a pair without a score."""
Control = Literal["as_written", "equal_length", "keep_end", "padded", "content"]
"""Another way to judge a pair: with its markup, cut to equal length at the end or in the middle, with the
candidate's answer padded, or by asking what each answer holds that the other lacks."""
Source = Literal["human", "model", "constructed"]


def digest(*parts: Any) -> str:
    """A stable name for JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Example:
    """One input row. `id` comes from its content, so it survives shuffling."""

    id: str
    values: Mapping[str, str]


@dataclass(frozen=True)
class Candidate:
    """A prompt with its slots filled and its data variables left in place."""

    messages: tuple[Message, ...]
    slots: Mapping[str, str]
    settings: Mapping[str, Any]
    """The target's fields that differ from the baseline's."""
    shown: frozenset[str] = frozenset()
    """Ids of the rows that it holds as worked examples, and so is never scored on."""
    secret_settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The real values of the settings that hold a key. Only the call itself may use them."""
    prompts: Mapping[str, tuple[Message, ...]] = field(default_factory=dict)
    """In place of `messages`, for a function with several prompts."""
    tools: tuple[Tool, ...] = ()

    @cached_property
    def id(self) -> str:
        more = (self.prompts, self.tools) if self.prompts or self.tools else ()
        return digest(self.messages, self.settings, *more)[:12]


class Draw(NamedTuple):
    """A row to score. Each `sample` is an independent pair of answers to it."""

    example: str
    sample: int = 0


@dataclass(frozen=True, slots=True)
class Proposal:
    """One trial: a candidate and the rows to judge it on."""

    number: int
    choices: Choices
    draws: tuple[Draw, ...]


class ToolCall(NamedTuple):
    name: str
    arguments: Any
    """Parsed, or the model's own text where that is not JSON."""

    @classmethod
    def of(cls, call: "Mapping[str, Any] | Sequence[Any]") -> "ToolCall":
        """From OpenAI's layout, its `function` part alone, or a name with arguments."""
        if isinstance(call, Mapping):
            function = call.get("function", call)
            call = function["name"], function.get("arguments")
        name, arguments = call
        with suppress(ValueError, TypeError, RecursionError):
            arguments = json.loads(arguments)
        return cls(name, {} if arguments in (None, "") else arguments)

    def __str__(self) -> str:
        return f"{self.name}({json.dumps(self.arguments, ensure_ascii=False, sort_keys=True)})"


@dataclass(frozen=True, slots=True)
class Answer:
    """What a target gave for one row. A target function may return one in place of text."""

    text: str = ""
    _: KW_ONLY
    tool_calls: Sequence[ToolCall] = ()
    context: Any = None
    """What the answer rests on, such as retrieved passages: text, or anything that JSON can hold."""
    usage: Mapping[str, int] | None = None
    """A target function's own count of its `input_tokens` and `output_tokens`."""
    cost: float = 0.0
    """What serving it costs: dollars, or input tokens plus four times output tokens with no price."""
    cut_off: bool = False
    refusal: str | None = None
    """Why the provider would not answer this request: a content filter, or too long a context."""

    @property
    def shown(self) -> str:
        """As a judge or a person reads it: the text, then a line for each tool call."""
        return "\n".join(filter(None, [self.text, *(f"Tool call: {call}" for call in self.tool_calls)]))

    @property
    def shown_context(self) -> str:
        if not self.context or isinstance(self.context, str):
            return self.context or ""
        if isinstance(self.context, list | tuple) and all(isinstance(part, str) for part in self.context):
            return "\n\n".join(self.context)
        return json.dumps(self.context, ensure_ascii=False, default=str)


REFUSED, UNMET = "the provider would not answer", "it does not meet"
"""How the fault of a refused answer begins, and that of one that fails a `must` question."""
EMPTY = "it is empty"


class Grade(NamedTuple):
    """One answer by itself. Higher is better; a pass is 1 and a failure 0."""

    value: float
    feedback: str = ""
    is_unusable: bool = False
    """It failed a gate, and so is a failure whatever its value."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A candidate's answer against the baseline's, on one row."""

    candidate: str
    example: str
    stage: str
    """The scorer that settled it (gate, identical, must, metric, judge), or "missing"."""
    score: float | None
    """1 for a win, 0.5 for a tie, 0 for a loss; None when missing."""
    sample: int = 0
    length: int = 0
    baseline_length: int = 0
    cost: float = 0.0
    baseline_cost: float = 0.0
    votes: tuple[float, float] | None = None
    """The judge's vote for the candidate (1, 0.5 or 0) when shown first, then when shown second."""
    missing: Missing | None = None
    reason: str = ""
    answer: str = ""
    baseline_answer: str = ""
    soft_score: float | None = None
    """The judge's mean probability for the candidate over both orders. It guides the search, not the test."""
    value: float | None = None
    """The metric's value for the candidate's answer."""
    baseline_value: float | None = None
    right: bool | None = None
    """By the space's `check`."""
    baseline_right: bool | None = None
    fault: str | None = None
    """The gate or `must` question that the candidate's answer failed."""
    baseline_fault: str | None = None
    context: str = ""
    baseline_context: str = ""
    plain: bool = False
    """Whether the answers' markup differed, and the judge was shown both without it."""

    @property
    def baseline_is_empty(self) -> bool:
        return (self.baseline_fault or "").startswith(EMPTY)


@dataclass(frozen=True, slots=True)
class Anchor:
    """A pair of answers with known labels, against which the judge is measured."""

    id: str
    input: str
    answer_a: str
    answer_b: str
    labels: tuple[Side, ...]
    source: Source = "human"
    row: Mapping[str, str] | None = None
    model_a: str | None = None
    model_b: str | None = None

    @property
    def label(self) -> Side:
        lead = self.labels.count("a") - self.labels.count("b")
        return "a" if lead > 0 else "b" if lead < 0 else "tie"
