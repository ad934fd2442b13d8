"""Every tuned number of the decision."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.05
    """The chance of confirming a finalist that is no better, over the main test and every further chance."""
    further_alpha: float = 0.0025
    """For each of three early looks, and for the cut in the middle. The main test has the rest."""
    regression_alpha: float = 0.035
    """For `compare`, which runs on every pull request and has the guards' false alarms too."""
    guard_alpha: float = 0.02
    """At which a guard is shown to be worse. Segments share it."""
    segment_doubt: float = 0.2
    """The same for a doubtful segment. Among many small segments some look bad by chance."""
    large_fall: float = 0.1
    """In the share of right answers, or of a metric's range. Half of it is large for failed answers."""
    large_segment_fall: float = 0.2
    """In win rate."""
    clear_shift: float = 1.7
    """Standard errors by which the answers must be longer or shorter. Just under the main test's."""
    much_longer: float = 1.25
    one_reply_shares: tuple[float, float] = (0.8, 0.3)
    """The finalist's commonest answer is suspect above the first, if the baseline's is below the second."""
    most_missing: float = 0.5
    few_pairs: int = 40
    """The smallest look, the smallest holdout of a clear leader, and a further control's first sample."""
    written_pairs: int = 24
    """How many of the pairs that were judged without their markup are also judged as written."""
    hopeless: float = 0.1
    """A finalist that is behind at this level is not worth more pairs."""

    @property
    def main_alpha(self) -> float:
        return self.alpha - (EARLY_LOOKS + 1) * self.further_alpha


@dataclass(frozen=True)
class PlanSettings:
    """These size the holdout. None can make a confirmation false."""

    share: float = 0.45
    """Of the pairs that the budget would pay for."""
    share_for_a_margin: float = 0.5
    enough_pairs: int = 300
    """To show ten true points through a noisy judge. Beyond them the share is halved."""
    most_pairs: int = 2000
    small_holdout: int = 16
    ample_search_rows: int = 75
    most_samples: int = 4
    noise: float = 0.42
    """Of a pair's score, until the search has measured it."""
    row_share: float = 0.25
    """Of the variance: what more samples of one row are assumed not to average out."""
    same_length: float = 0.03
    spare: float = 1.05
    """Room for second asks and retries."""


EARLY_LOOKS, FURTHER_CONTROLS = 3, 2
SETTINGS, PLAN = Settings(), PlanSettings()
