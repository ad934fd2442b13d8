"""Cutting two answers to the same length, so that neither looks like the one that was cut."""

import re
from dataclasses import replace

from promptopt.records import Answer
from promptopt.scorers.base import Case

_ENDING = " \t\r\n.,;:!?…。、，！？"
_BETWEEN_WORDS = re.compile(r"(?<=\S)(?=\s)|(?<=[^\W\d])(?=[^\w'’-])|(?<=[。、，！？])")
_REACH = 12


def as_seen(case: Case, answer: Answer, rival: Answer) -> tuple[Answer, Answer]:
    """Tool calls are never cut."""
    # Against an empty or broken-off answer, the cut would leave nothing of the other to check.
    if not (case.cut and all(side.text.strip() and not side.cut_off for side in (answer, rival))):
        return answer, rival
    ours, theirs = cut_to_equal_length(answer.text, rival.text)
    return replace(answer, text=ours), replace(rival, text=theirs)


def cut_to_equal_length(first: str, second: str) -> tuple[str, str]:
    """The shorter keeps all its words, the longer is cut to match, and both then trail off alike."""
    texts = first.strip(), second.strip()
    if len(texts[0]) == len(texts[1]):
        return texts
    shorter = min(texts, key=len)
    size = len(shorter.rstrip(_ENDING) or shorter)
    kept = [(text if text is shorter else _cut_near(text, size)).rstrip(_ENDING) + " ..." for text in texts]
    # More dots make up the last few characters, which a judge that counts would otherwise reward.
    width = max(map(len, kept))
    return kept[0].ljust(width, "."), kept[1].ljust(width, ".")


def _cut_near(text: str, size: int) -> str:
    """Cut at the nearest end of a word, since half of a number is a wrong number."""
    nearby = _BETWEEN_WORDS.finditer(text + " ", max(1, size - _REACH), size + _REACH)
    return text[: min((end.start() for end in nearby), key=lambda at: abs(at - size), default=size)]
