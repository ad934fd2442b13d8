"""A prompt as the user's own sentences with edits laid over them. What no edit touches stays to the byte."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from promptopt.proposers.sentences import FULL_STOP, sentence_spans
from promptopt.records import Candidate
from promptopt.spec.texts import texts_of, with_texts

_NEWLINE, _NUMBER = re.compile(r"\r?\n"), re.compile(r"\d+")


class Place(NamedTuple):
    text: str
    sentence: int
    """The user's own sentence, or the one that an addition follows: -1 before the first."""
    addition: int = 0
    """Zero for the sentence itself. Additions after one sentence stand in this order."""


class Sentence(NamedTuple):
    gap: str
    """The space and the list marker before it."""
    words: str


@dataclass(frozen=True)
class Edit:
    """One sentence added, replaced or removed: the unit that is tested, kept and reported."""

    place: Place
    old: str
    new: str
    gap: str = " "
    introduction: "Edit | None" = None
    """A new heading or lead-in, which is kept with any of the sentences under it."""


def split(text: str, locked: Sequence[str] = ()) -> list[Sentence]:
    """The last has no words, and holds the space at the text's end."""
    spans = [*sentence_spans(text, locked), (len(text), len(text))]
    ends = [0, *(end for _, end in spans)]
    return [
        Sentence(text[after:start], text[start:end]) for after, (start, end) in zip(ends, spans, strict=False)
    ]


@dataclass(frozen=True)
class Draft:
    start: Candidate
    own: Mapping[str, Sequence[Sentence]]
    """The texts that may be edited, as the user wrote them."""
    edits: Mapping[Place, Edit] = field(default_factory=dict)

    @classmethod
    def of(cls, start: Candidate, names: Iterable[str], locked: Sequence[str] = ()) -> Self:
        texts = texts_of(start)
        return cls(start, {name: split(texts[name], locked) for name in names})

    def with_edits(self, edits: Iterable[Edit]) -> Self:
        laid = {**self.edits, **{edit.place: edit for edit in edits}}
        return replace(self, edits={at: edit for at, edit in laid.items() if edit.new != self.original(at)})

    def original(self, place: Place) -> str:
        return "" if place.addition else self.own[place.text][place.sentence].words

    def current(self, place: Place) -> str:
        return self.edits[place].new if place in self.edits else self.original(place)

    def sentences(self, name: str) -> dict[Place, Sentence]:
        """In order. A removed sentence is there with no words."""
        found = {Place(name, index): sentence for index, sentence in enumerate(self.own[name][:-1])}
        edits = [edit for edit in self.edits.values() if edit.place.text == name]
        for edit in [*(edit.introduction for edit in edits if edit.introduction), *edits]:
            found[edit.place] = Sentence(found.get(edit.place, edit).gap, edit.new)
        return dict(sorted(found.items()))

    def text(self, name: str) -> str:
        pieces: list[str] = []
        vacated, follows_addition, number = None, False, 0
        is_crlf = set(_NEWLINE.findall("".join(one.gap for one in self.own[name]))) == {"\r\n"}
        for place, (gap, words) in self.sentences(name).items():
            if vacated is not None:
                gap = _closed(vacated, gap, at_start=not pieces)
            vacated = None if words else gap
            if not words:
                continue
            if not pieces and place.addition:
                gap = gap.lstrip()
            elif pieces and "\n" not in gap and (place.addition or follows_addition):
                # Without a break, a sentence that lacks its full stop would run into the next.
                gap = gap if gap.isspace() and FULL_STOP.search(pieces[-1]) else f"\n{gap.lstrip()}"
            if place.addition and number:
                gap = _NUMBER.sub(str(number + 1), gap)
            number = int(found[0]) if (found := _NUMBER.search(gap)) else number
            pieces += (_NEWLINE.sub("\r\n", gap) if is_crlf else gap, words)
            follows_addition = bool(place.addition)
        return "".join(pieces) + self.own[name][-1].gap

    @cached_property
    def texts(self) -> dict[str, str]:
        return {name: self.text(name) for name in self.own}

    @cached_property
    def candidate(self) -> Candidate:
        return with_texts(self.start, self.texts) if self.edits else self.start


def _closed(vacated: str, own: str, *, at_start: bool) -> str:
    """The gap before a sentence that follows a removed one: the wider break, and the right list marker."""
    if "\n" not in own:
        return vacated
    breaks = [gap[: gap.rfind("\n") + 1] for gap in (vacated, own)]
    widest = breaks[0] if at_start else max(breaks, key=lambda lines: lines.count("\n"))
    return widest + own[len(breaks[1]) :]
