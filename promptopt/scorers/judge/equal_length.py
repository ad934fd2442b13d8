"""Two answers as the judge sees them: at equal length, or without their markup."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from promptopt.records import Answer, Control
from promptopt.scorers.base import Case
from promptopt.scorers.judge.plain_form import in_plain_form

_ENDING = " \t\r\n.,;:!?…。、，！？"
_BETWEEN_WORDS = re.compile(r"(?<=\S)(?=\s)|(?<=[^\W\d])(?=[^\w'’-])|(?<=[。、，！？])")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])(?=.)|\n")
_REACH = 12
_GAP = " .. "


def without_markup(case: Case, answer: Answer, rival: Answer) -> tuple[Answer, Answer]:
    ours, theirs = in_plain_form(answer.text, rival.text) if case.plain else (answer.text, rival.text)
    return replace(answer, text=ours), replace(rival, text=theirs)


def as_seen(case: Case, answer: Answer, rival: Answer) -> tuple[Answer, Answer]:
    """Under the case's length control. Tool calls are never changed."""
    equalise = _EQUALISERS.get(case.control)
    # Against an empty or broken-off answer, the cut would leave nothing of the other to check.
    if not (equalise and all(side.text.strip() and not side.cut_off for side in (answer, rival))):
        return answer, rival
    ours, theirs = equalise(answer.text, rival.text)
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


def pad_to_equal_length(first: str, second: str) -> tuple[str, str]:
    """The first repeats itself until it is as long. The second is never padded: a judge may dislike that."""
    first, second = first.strip(), second.strip()
    return cut_to_equal_length(" ".join([first] * math.ceil((len(second) + 1) / (len(first) + 1))), second)


def cut_the_middle(first: str, second: str) -> tuple[str, str]:
    """The longer keeps its opening and its last sentence, or its last half if that is more."""
    size = min(len(first.strip()), len(second.strip()))

    def fitted(text: str) -> str:
        if len(text) == size:
            return text
        last_sentence = _BETWEEN_SENTENCES.split(text)[-1]
        room = min(max(len(last_sentence), size // 2), size * 7 // 8)
        words = (gap.end() for gap in _BETWEEN_WORDS.finditer(text, len(text) - room - 1))
        start = next((at for at in words if at < len(text) - room + _REACH), len(text) - room)
        ending = text[start:].strip()
        opening = text[: max(size - len(ending) - len(_GAP), 0)]
        # Half of a number is a wrong number.
        opening = opening.rpartition(" ")[0] or opening
        return f"{opening} ".ljust(size - len(ending) - 1, ".") + f" {ending}"

    return fitted(first.strip()), fitted(second.strip())


_EQUALISERS: dict[Control | None, Callable[[str, str], tuple[str, str]]] = {
    "equal_length": cut_to_equal_length,
    "keep_end": cut_the_middle,
    "padded": pad_to_equal_length,
}
