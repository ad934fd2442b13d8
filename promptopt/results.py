"""What a search found: the shape of `result.json`."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from promptopt.records import Candidate, Control, Message, Tool

FORMAT_VERSION = 2

Decision = Literal["confirmed", "needs_review", "inconclusive", "keep_baseline"]
GoalKind = Literal["better", "cheaper", "no_worse"]
Interval = tuple[float, float]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Prompt(Record):
    id: str
    slots: dict[str, str]
    messages: list[Message]
    settings: dict[str, Any] = {}
    """The target's fields that differ from the baseline's. With `baseline`, both sides name their model."""
    prompts: dict[str, list[Message]] = {}
    """In place of `messages`, for a function with several prompts."""
    tools: list[Tool] = []

    @classmethod
    def of(cls, candidate: Candidate) -> "Prompt":
        return cls(
            id=candidate.id,
            slots=dict(candidate.slots),
            messages=list(candidate.messages),
            settings=dict(candidate.settings),
            prompts={name: list(messages) for name, messages in candidate.prompts.items()},
            tools=list(candidate.tools),
        )


class Estimate(Record):
    """A candidate against the baseline, which scores 0.5."""

    raw_win_rate: float
    win_rate: float
    """With the judge's taste for length taken out."""
    length_ratio: float
    cost_ratio: float
    objective: float
    interval: Interval
    """Of the objective."""
    flip_rate: float | None = None
    first_position_rate: float | None = None


class Trial(Estimate):
    """A candidate over all its search rows. `objective` is shrunken by how little is known of it."""

    number: int
    """The first trial that proposed it."""
    prompt: Prompt
    pairs: int


class OptionEffect(Record):
    """The change in the objective from using this option in place of the baseline's."""

    slot: str
    option: str
    effect: float
    interval: Interval
    pairs: int


class Holdout(Estimate):
    n: int
    """Rows with a score."""
    pairs: int
    missing: int = 0
    strict_bound: float
    """The lower bound that decides: under the length control if one ran, and with no credit for a saving."""
    control: Control | None = None
    """The length control on which `win_rate`, `interval` and the bounds rest."""
    equal_length_bound: float | None = None
    """The same as `strict_bound` where a length control ran."""
    as_written_win_rate: float | None = None
    """Over a sample of the pairs, judged with their markup. None where no markup differed."""
    plain_win_rate: float | None = None
    """Over the same sample, without it."""
    format_changed_outcome: bool = False
    planned: int = 0
    """The most pairs that the test could take."""
    floor: float = 0.5
    """What those bounds must pass."""
    length_slope: float = 0.0
    alpha: float = 0.05
    use: int = 1
    """How many tests these rows have had, this one included."""
    rows_to_settle: int | None = None
    saving_per_thousand: float | None = None
    """Dollars saved on a thousand requests, when the target has a price."""


class Accuracy(Record):
    """The share of right answers on the holdout, by the space's `check`."""

    baseline: float
    winner: float
    n: int


class Confusion(Record):
    """How often the held-out rows with one label got one wrong answer."""

    expected: str
    answer: str
    baseline: int
    winner: int


class MetricResult(Record):
    """The metric's mean in its own units, over the rows where both answers have a value."""

    name: str
    is_share: bool
    """Every value was 0 or 1, so the means read as percentages."""
    baseline: float
    winner: float
    interval: Interval
    """Of the winner's mean less the baseline's."""
    n: int
    confusions: list[Confusion] = []
    """For labels, the winner's commonest first."""


class Guard(Record):
    """Something that must not get worse, whatever the judge says."""

    name: str
    status: Literal["held", "doubtful", "worse"]
    summary: str
    """One plain sentence with the figures before and after."""


class EditExample(Record):
    input: str
    before: str
    after: str
    failure: str = ""
    """What was wrong with the answer before."""


class EditResult(Record):
    """One of the writer's edits. Its figures come from the search rows, and not from the holdout."""

    text: str
    """The name of the text that it changes, such as system."""
    old: str
    """Empty for an addition."""
    new: str
    """Empty for a removal."""
    kept: bool
    why: str
    """Why it was kept or left out, in a few words."""
    rows: int = 0
    """The rows on which the prompt was run with and without it."""
    wins: int = 0
    losses: int = 0
    share: float = 0.0
    """Of the search rows, about how many it bears on."""
    effect: float = 0.0
    """Rows mended less rows harmed, as a share of all search rows."""
    example: EditExample | None = None


class FailureKind(Record):
    """Like failures that the finalist still had on the search rows."""

    reason: str
    rows: int
    input: str


class Writing(Record):
    """What the writer did."""

    rewrites: int
    edits: list[EditResult] = []
    """The kept ones first, by effect."""
    untested: list[str] = []
    """Sentences of the prompt that no search row seemed to exercise. They stay word for word."""
    rows_graded: int = 0
    remaining: list[FailureKind] = []


class Spend(Record):
    calls: int = 0
    usd: float = 0.0
    """Over the calls whose model has a price."""
    assumed_usd: float = 0.0
    """The part of `usd` for calls whose bill never arrived. Under a dollar cap it errs high."""
    assumed_calls: int = 0
    minutes: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced_calls: int = 0
    calls_by_purpose: dict[str, int] = {}


class Review(Record):
    """A person's blind labels on a run's holdout pairs."""

    labels: int
    outcome: Literal["better", "not_better", "undecided"]
    decision_before: Decision
    reason_before: str = ""
    summary: str


class Result(Record):
    format_version: int = FORMAT_VERSION
    name: str
    decision: Decision
    reason: str
    """The decision in plain words."""
    goal: GoalKind = "better"
    winner: Prompt | None
    baseline: Prompt
    holdout: Holdout | None = None
    accuracy: Accuracy | None = None
    metric: MetricResult | None = None
    guards: list[Guard] = []
    writing: Writing | None = None
    spent: Spend
    stopped_by: str = ""
    used_every_row: bool = False
    """Whether the test had all the pairs that this data could give, under any budget."""
    overturned: Trial | None = None
    """The leader by raw win rate, when length control or cost put it behind."""
    trials: list[Trial] = []
    effects: list[OptionEffect] = []
    audit: dict[str, Any] | None = None
    review: Review | None = None
    notes: list[str] = []
    folder: Path = Field(default=Path(), exclude=True)
    """Where the run is stored."""
