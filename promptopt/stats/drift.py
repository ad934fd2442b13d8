"""Whether a judge, or the inputs that it judges, changed since a reference was stored."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from promptopt.stats.proportions import sign_test

# Together 5%. The first is just enough for five lasting changes, with none undone, to count.
_CHANGE_ALPHA, _AGREEMENT_ALPHA = 0.032, 0.018
_INPUT_ALPHA = 0.001
# Scripts written without spaces are read two characters at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\W\d_]{3,}")


class Tally(NamedTuple):
    up: int
    down: int
    significant: bool


def lasting_changes(verdicts: Iterable[tuple[Hashable, Hashable, Hashable]]) -> Tally:
    """Of changed verdicts (reference, now, asked again): how many held, and how many went back.

    For an unchanged judge the reference and the new verdict are two like draws, so a third is as likely
    to match one as the other, however noisy the judge is. That makes the sign test exact.
    """
    changed = [(before, now, again) for before, now, again in verdicts if before != now]
    held = sum(again == now for _, now, again in changed)
    undone = sum(again == before for before, _, again in changed)
    return Tally(held, undone, sign_test(held, undone) <= _CHANGE_ALPHA)


def agreement_change(credits: Sequence[tuple[float, float]]) -> Tally:
    """Of anchors' (reference, present) agreement: how many rose, and how many fell."""
    rose = sum(now > before for before, now in credits)
    fell = sum(now < before for before, now in credits)
    return Tally(rose, fell, 2 * sign_test(max(rose, fell), min(rose, fell)) <= _AGREEMENT_ALPHA)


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
