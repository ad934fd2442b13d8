"""Every tuned number of the decision."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    alpha: float = 0.05
    """The chance of confirming a finalist that is no better, over the main test and every further chance."""
    further_alpha: float = 0.002
    """For each of three early looks and two further length controls. The main test has the rest."""
    guard_alpha: float = 0.02
    """At which a guard is shown to be worse. Segments share it."""
    segment_doubt: float = 0.2
    """The same for a doubtful segment. Among many small segments some look bad by chance."""
    large_fall: float = 0.1
    """In the share of right answers, or of a metric's range. Half of it is large for failed answers."""
    large_segment_fall: float = 0.2
    """In win rate."""
    clear_shift: float = 2.0
    """Standard errors by which the answers must be longer or shorter to need a control."""
    steepest_slope: float = 2.0
    """About 30 points for half the length. A fitted taste that may be steeper is not relied on."""
    much_longer: float = 1.25
    one_reply_shares: tuple[float, float] = (0.8, 0.3)
    """The finalist's commonest answer is suspect above the first, if the baseline's is below the second."""
    most_missing: float = 0.5
    few_pairs: int = 40
    """The smallest look, the smallest holdout of a clear leader, and the sample that is judged as written."""

    @property
    def main_alpha(self) -> float:
        return self.alpha - (EARLY_LOOKS + FURTHER_CONTROLS) * self.further_alpha


EARLY_LOOKS, FURTHER_CONTROLS = 3, 2
SETTINGS = Settings()
