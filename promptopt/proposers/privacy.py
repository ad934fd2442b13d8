"""Notices when a rewrite carries something over from the data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median

import regex

from promptopt.proposers.sentences import UNSPACED, words

COPIED_WORDS = 5
"""This many words in a row are a copy. Two characters of a script without spaces make a word."""
_SHORT_CELL_WORDS = 4
_RARE_CELL_SHARE = 0.05
_NOT_NAMES = ("english", "markdown", "json", "python", "javascript", "latex")

_UNSPACED = regex.compile(f"[{UNSPACED}]")
_IDENTIFIER = regex.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d{4,}|\b(?=\w*\d\d)[A-Za-z]\w+")
_CAPITALISED = regex.compile(r"\b\p{Lu}\p{Ll}\w*")
_INSIDE_SENTENCE = regex.compile(r"""(?<=(?:[\w,]|\b\p{Lu}\p{Ll}{1,2}\.)[ (]+)\p{Lu}\p{Ll}\w*""")

Phrase = tuple[str, ...]


class RowText:
    """What the rows say and the user's own prompt does not."""

    def __init__(self, rows: Sequence[Mapping[str, str]], own_text: str) -> None:
        self._cells = list({cell for row in rows for cell in row.values()})
        self._own_phrases = set(_phrases(own_text))
        self._own_words = {*_folded(own_text), *_NOT_NAMES}
        self._own_identifiers = set(_IDENTIFIER.findall(own_text.casefold()))
        self._short_cells = {cell for cell in _rare_short_cells(rows) if not _holds(_folded(own_text), cell)}
        text = "\n".join(self._cells)
        self._identifiers = set(_IDENTIFIER.findall(text.casefold()))
        self._words = set(_folded(text))
        lower_case = {word.casefold() for word in words(text) if word.islower()}
        lone = (word for cell in self._cells if _is_name(cell) for word in _CAPITALISED.findall(cell))
        self._names = {word.casefold() for word in (*_INSIDE_SENTENCE.findall(text), *lone)} - lower_case

    def copies_text(self, rewrite: str) -> bool:
        phrases = set(_phrases(rewrite)) - self._own_phrases
        possible = {phrase for phrase in phrases if self._words.issuperset(phrase)}
        return bool(possible) and any(not possible.isdisjoint(_phrases(cell)) for cell in self._cells)

    def copies_name(self, rewrite: str) -> bool:
        """A name, an address or a number that identifies someone or something in a row."""
        folded = _folded(rewrite)
        identifiers = set(_IDENTIFIER.findall(rewrite.casefold())) - self._own_identifiers
        proper = {word.casefold() for word in _INSIDE_SENTENCE.findall(rewrite)} - self._own_words
        capitalised = {word.casefold() for word in _CAPITALISED.findall(rewrite)} - self._own_words
        return bool(
            identifiers & self._identifiers
            or proper & self._words
            or capitalised & self._names
            or any(_is_form_of(word, name) for word in proper for name in self._names)
            or any(_holds(folded, cell) for cell in self._short_cells)
        )


def _folded(text: str) -> Phrase:
    return tuple(words(text.casefold()))


def _phrases(text: str) -> Iterator[Phrase]:
    folded = _folded(text)
    for start, word in enumerate(folded):
        size = COPIED_WORDS * (2 if _UNSPACED.match(word) else 1)
        if start + size <= len(folded):
            yield folded[start : start + size]


def _holds(text: Phrase, phrase: Phrase) -> bool:
    return f" {' '.join(phrase)} " in f" {' '.join(text)} "


def _is_name(cell: str) -> bool:
    return cell.istitle() and len(words(cell)) <= _SHORT_CELL_WORDS


def _is_form_of(word: str, name: str) -> bool:
    """Names take endings in many languages: Анна, Анне."""
    stem = max(3, len(word) - 2, len(name) - 2)
    return word[:stem] == name[:stem]


def _rare_short_cells(rows: Iterable[Mapping[str, str]]) -> Iterator[Phrase]:
    """Values from columns such as a name or a city. A frequent value is a label, and free to use."""
    columns: dict[str, list[Phrase]] = defaultdict(list)
    for row in rows:
        for name, text in row.items():
            columns[name].append(_folded(text))
    for cells in columns.values():
        if median(map(len, cells)) <= _SHORT_CELL_WORDS:
            rare = max(2, _RARE_CELL_SHARE * len(cells))
            for cell, times in Counter(cells).items():
                if times <= rare and len("".join(cell).encode()) >= 3 and not "".join(cell).isdigit():
                    yield cell
