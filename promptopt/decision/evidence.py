"""All that a decision rests on. It needs no model, and a run's folder holds it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from promptopt.decision.length import BY_THE_JUDGE
from promptopt.decision.settings import SETTINGS
from promptopt.errors import PromptoptError
from promptopt.records import Comparison, Control, Draw
from promptopt.results import Result
from promptopt.spec.goal import Goal
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder

STRAY_MISSING = 4


@dataclass(frozen=True)
class Evidence:
    space: Space
    pairs: Sequence[Comparison] = ()
    """In the order in which they were drawn."""
    controls: Mapping[Control, Sequence[Comparison]] = field(default_factory=dict)
    """Some of those pairs, judged again."""
    rows: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By id, for the space's `segment`."""
    search_pairs: Sequence[Comparison] = ()
    """They show the judge's taste for length."""
    question: Literal["confirm", "regression"] = "confirm"
    """A search must show that its finalist meets the goal. `compare` fails a prompt that is shown worse."""
    use: int = 1
    """How many tests these rows have had, this one included."""
    planned: int = 0
    drifted: bool = False

    @classmethod
    def of_run(cls, folder: RunFolder, result: Result | None = None) -> Self:
        result, stored = result or folder.result(), list(folder.pairs())
        phases: dict[str, list[Comparison]] = defaultdict(list)
        for pair in stored:
            phases[pair.phase].append(pair.comparison)
        return cls(
            folder.space(),
            phases["holdout"],
            {pair.phase: phases[pair.phase] for pair in stored if pair.phase not in ("search", "holdout")},
            {pair.comparison.example: pair.row for pair in stored},
            phases["search"],
            use=result.holdout.use if result.holdout else 1,
            planned=result.holdout.planned if result.holdout else 0,
            drifted=has_drifted(result.audit),
        )

    @cached_property
    def goal(self) -> Goal:
        return Goal.of(self.space)

    @cached_property
    def scored(self) -> list[Comparison]:
        return [pair for pair in self.pairs if pair.score is not None]

    def under(self, control: Control) -> list[Comparison]:
        """The pairs as far as this control has got, with its verdict on each that it bears on."""
        again = {draw_of(pair): pair for pair in self.controls.get(control, ())}
        pairs = []
        for pair in self.pairs:
            if _bears_on(control, pair) and draw_of(pair) not in again:
                break
            pairs.append(again[draw_of(pair)] if _bears_on(control, pair) else pair)
        return pairs

    def has_run(self, control: Control) -> bool:
        """On some pairs, and with verdicts enough to speak for them."""
        again = self.controls.get(control, ())
        return bool(again and self.under(control)) and is_enough(again) and is_enough(self.under(control))

    @property
    def lacks_as_written(self) -> bool:
        """A control that did not run is never a pass."""
        is_needed = any(pair.plain for pair in self.pairs)
        return is_needed and bool(
            self.awaiting("as_written", SETTINGS.written_pairs) or not self.has_run("as_written")
        )

    def awaiting(self, control: Control, most: int | None = None) -> list[Draw]:
        """The draws that a control has yet to judge, among the first `most` that it bears on."""
        done = set(map(draw_of, self.controls.get(control, ())))
        draws = [draw_of(pair) for pair in self.pairs if _bears_on(control, pair)]
        return [draw for draw in draws[:most] if draw not in done]

    def plus(self, pairs: Sequence[Comparison], control: Control | None = None) -> Self:
        if control is None:
            return replace(self, pairs=[*self.pairs, *pairs])
        return replace(self, controls={**self.controls, control: [*self.controls.get(control, ()), *pairs]})


def draw_of(pair: Comparison) -> Draw:
    return Draw(pair.example, pair.sample)


def _bears_on(control: Control, pair: Comparison) -> bool:
    if control == "as_written":
        return pair.plain
    return pair.stage in BY_THE_JUDGE and pair.length != pair.baseline_length


def has_drifted(audit: Mapping[str, Mapping[str, object]] | None) -> bool:
    return bool(audit and audit["drift"]["detected"])


def too_many_missing(missing: int, of: int) -> bool:
    """Whether the rest cannot stand for the whole."""
    return missing > SETTINGS.most_missing * of


def is_enough(pairs: Sequence[Comparison]) -> bool:
    unread = sum(pair.missing == "judge" for pair in pairs)
    # Ties between identical answers need no judge, and must not hide one that gives no verdicts.
    asked = unread + sum(pair.stage in BY_THE_JUDGE for pair in pairs)
    if unread > STRAY_MISSING and too_many_missing(unread, asked):
        return False
    return not too_many_missing(sum(pair.score is None for pair in pairs), len(pairs))


def require_enough(pairs: Sequence[Comparison]) -> None:
    if not is_enough(pairs):
        missing = [pair for pair in pairs if pair.score is None]
        raise PromptoptError(
            f"{len(missing)} of {len(pairs)} pairs have no verdict, which is too many to decide on."
            + first_cause(missing)
        )


def first_cause(pairs: Sequence[Comparison]) -> str:
    causes = (pair.reason for pair in pairs if pair.score is None and pair.reason)
    return next((f" The first cause: {cause.rstrip('.')}." for cause in causes), "")
