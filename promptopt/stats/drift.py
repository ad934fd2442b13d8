"""Whether a judge, or the inputs that it judges, changed since a reference was stored."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptopt.stats.proportions import sign_test

# Together they bound false alarms at 5%.
_CHANGE_ALPHA, _AGREEMENT_ALPHA = 0.035, 0.015
_FEWEST_CHANGES = 4
_INPUT_ALPHA = 0.001
# Scripts written without spaces are read two characters at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\W\d_]{3,}")


class OddOnes(NamedTuple):
    """Among three verdicts on each anchor, how often each one stood against the other two.

    From an unchanged judge the three are like draws, so each is as likely to be the odd one, however
    noisy the judge. A changed judge makes it the reference's.
    """

    reference: int
    now: int
    again: int

    @classmethod
    def among(cls, verdicts: Sequence[Sequence[object]]) -> "OddOnes":
        """From each anchor's verdict in the reference, now, and when asked again."""
        return cls(
            sum(before != now == again for before, now, again in verdicts),
            sum(now != before == again for before, now, again in verdicts),
            sum(again != before == now for before, now, again in verdicts),
        )

    @property
    def suspicious(self) -> bool:
        """Known from the changed anchors alone. Without it, the others need not be asked again."""
        return self.reference >= _FEWEST_CHANGES and self.reference > self.now

    @property
    def significant(self) -> bool:
        return self.suspicious and sign_test(self.reference, self.now + self.again, 2) <= _CHANGE_ALPHA


def agreement_moved(credits: Sequence[Sequence[float]]) -> bool:
    """A two-sided sign test on each anchor's agreement, in the reference and now."""
    rose = sum(now > before for before, now in credits)
    fell = sum(now < before for before, now in credits)
    return 2 * sign_test(max(rose, fell), min(rose, fell)) <= _AGREEMENT_ALPHA


def shifted(before: Sequence[float], now: Sequence[float], at_least: float) -> bool:
    """Whether a trait of the inputs moved by a margin that matters, and beyond chance."""
    if abs(fmean(now) - fmean(before)) < at_least:
        return False
    from scipy.stats import mannwhitneyu

    return bool(mannwhitneyu(before, now).pvalue < _INPUT_ALPHA)


def novelty(texts: Sequence[str], known: Sequence[str]) -> list[float]:
    """Each text's share of words that no known text has. A known text does not vouch for itself."""
    words = {text: set(_WORD.findall(text.lower())) for text in (*texts, *known)}
    own = set(known)
    uses = Counter(word for text in own for word in words[text])
    return [
        sum(uses[word] <= (text in own) for word in words[text]) / max(len(words[text]), 1) for text in texts
    ]
