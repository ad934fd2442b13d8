"""The frozen values that pass between stages."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Message = dict[str, str]
"""A chat message: `role` and `content`."""

Choices = tuple[int, ...]
"""An option's index for each dimension of the search. All zeros is the baseline."""

Side = Literal["a", "b", "tie"]
Stage = Literal["gate", "must", "identical", "judge", "missing"]
Source = Literal["human", "model", "constructed"]


def digest(*parts: Any) -> str:
    """A stable name for JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class Example:
    """One input row. `id` comes from its content, so it survives shuffling."""

    id: str
    values: Mapping[str, str]


@dataclass(frozen=True, slots=True)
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

    @property
    def id(self) -> str:
        return digest(self.messages, self.settings)[:12]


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


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    cost: float = 0.0
    """What serving it costs: dollars, or input tokens plus four times output tokens with no price."""
    cut_off: bool = False
    refusal: str | None = None
    """Why the provider would not answer this request: a content filter, or too long a context."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """A candidate's answer against the baseline's, on one row."""

    candidate: str
    example: str
    stage: Stage
    """The step that settled it."""
    score: float | None
    """1 for a win, 0.5 for a tie, 0 for a loss; None when missing."""
    sample: int = 0
    length: int = 0
    baseline_length: int = 0
    cost: float = 0.0
    baseline_cost: float = 0.0
    votes: tuple[float, float] | None = None
    """The judge's vote for the candidate (1, 0.5 or 0) when shown first, then when shown second."""
    missing: Literal["candidate", "baseline", "judge"] | None = None
    reason: str = ""
    answer: str = ""
    baseline_answer: str = ""
    soft_score: float | None = None
    """The judge's mean probability for the candidate over both orders. It guides the search, not the test."""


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
