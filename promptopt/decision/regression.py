"""The rule by which `compare` fails a prompt, and its words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal

from promptopt.decision import doubts
from promptopt.decision.bounds import Evidence, Rate
from promptopt.decision.holdout_plan import margin_for_power
from promptopt.records import Comparison

ALPHA = 0.035
"""Below the search's 5%, since this test runs on every pull request with no search before it."""
CUT_ALPHA = ALPHA / 2
"""The test at equal length is a second chance to fail by luck."""
FEWEST_LOST_ROWS = 8
"""Even among nothing but ties, a loss shows four times in five only when it costs this many rows."""

Outcome = Literal["no_regression", "needs_review", "regression"]


def without_outage(pairs: Sequence[Comparison]) -> list[Comparison]:
    """An outage strikes both prompts alike, so only the candidate's failures beyond the baseline's count."""
    failed = [pair for pair in pairs if pair.missing == "candidate"]
    excused = sum(pair.missing == "baseline" for pair in pairs)
    return [*(pair for pair in pairs if pair.missing != "candidate"), *failed[excused:]]


def _detectable(rate: Rate, alpha: float) -> float:
    # A candidate that wins nearly every row has no room above it, though a worse one would have.
    reach = max(rate.upper(alpha) - rate.value, rate.value - rate.lower(alpha))
    return reach * margin_for_power(alpha) / NormalDist().inv_cdf(1 - alpha)


@dataclass(frozen=True)
class RegressionTest:
    """Quality alone decides. Cost is reported beside it, and neither excuses a loss nor counts as one."""

    evidence: Evidence
    cut: Evidence | None = None

    @cached_property
    def _shift(self) -> int:
        return doubts.length_shift(self.evidence.scored)

    @property
    def needs_cut(self) -> bool:
        """Extra length can hide a loss from the judge, and from the fitted slope too."""
        return self._shift > 0 and self.outcome == "no_regression"

    @property
    def outcome(self) -> Outcome:
        return self._finding[0]

    @cached_property
    def undetectable_loss(self) -> float:
        """A loss in win rate below this would be caught less than four times in five."""
        loss = _detectable(self.evidence.controlled, ALPHA)
        if self.cut:
            loss = min(loss, _detectable(self.cut.raw, CUT_ALPHA))
        return min(0.5, max(loss, FEWEST_LOST_ROWS / 2 / self.evidence.rows))

    @property
    def reason(self) -> str:
        if self.outcome != "no_regression":
            return self._finding[1]
        seen = self.undetectable_loss
        if seen >= 0.5:
            return f"{self._finding[1]} But these rows could not have shown a loss of any size. Add rows."
        words = f"{self._finding[1]} These rows could have missed a loss of up to {100 * seen:.0f} points"
        true = doubts.loss_behind(self.evidence.scored, seen)
        if true - seen < 0.01:
            return f"{words}."
        return f"{words} as the judge sees it, or up to {100 * true:.0f} allowing for the judge's noise."

    @cached_property
    def _finding(self) -> tuple[Outcome, str]:
        evidence = self.evidence
        controlled, answered = evidence.controlled, evidence.answered
        wins = f"On {evidence.rows:,} rows the candidate wins {controlled.value:.0%} against the baseline"
        length = f"Its answers are {evidence.length_ratio:.2f} times as long as the baseline's"
        if doubts.gives_one_reply(evidence.scored):
            return (
                "regression",
                "The candidate gave one fixed reply to every input, and the baseline did not.",
            )
        if controlled.upper(ALPHA) < 0.5:
            return "regression", f"{wins}, and at most {controlled.upper(ALPHA):.1%}: it is worse."
        if (controlled * answered).upper(ALPHA) < 0.5:
            return "needs_review", (
                f"{wins}. But it gave no answer in {1 - answered.value:.0%} of pairs where the baseline "
                "did, and with those counted as losses it is worse."
            )
        if self._shift < 0 and (evidence.raw * answered).upper(ALPHA) < 0.5:
            return "needs_review", (
                f"{wins}, but only with credit for being shorter. {length}, and without that credit it "
                f"wins {evidence.raw.value:.0%}, a clear loss. Read some answers to see what was dropped."
            )
        if self.cut and (self.cut.raw * self.cut.answered).upper(CUT_ALPHA) < 0.5:
            return "needs_review", (
                f"{wins}. {length}, and with both cut to equal length it wins {self.cut.raw.value:.0%}, "
                "a clear loss. Read some answers to see whether the extra words carry anything."
            )
        if doubts.mostly_one_reply(evidence.scored):
            return "needs_review", f"{wins}. But it gave the same reply to most inputs, unlike the baseline."
        return "no_regression", f"{wins}, which shows no loss."
