"""Notices when an edit carries a row, or a person's details, into the prompt.

What several rows say is the domain's: a product, an error code. What one or two say is theirs.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import regex

from promptopt.stats.overlap import UNSPACED, words

COPIED_WORDS = 6
"""This many words in a row are a copy. Two characters of a script without spaces make a word."""
WHOLE_INPUT_WORDS = 4
COMMON_ROWS = 3
CHARACTERS_READ = 20_000

_UNSPACED = regex.compile(f"[{UNSPACED}]")
_CONTACT = regex.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|\d(?:[ ().-]{0,2}\d){6,}")
_IDENTIFIER = regex.compile(r"\d{4,}|\b(?=\w*\d\d)[A-Za-z]\w+")
_NAME = r"\p{Lu}\p{Ll}\w*"
_INSIDE_SENTENCE = regex.compile(rf"(?<=(?:[\w,]|\b\p{{Lu}}\p{{Ll}}{{1,2}}\.)[ (]+){_NAME}")
_INTRODUCED = regex.compile(
    r"\b(?i:name is|name:|i am|i['’]m|mrs?\.?|ms\.?|dr\.?|dear|regards,?|sincerely,?|signed,?|customer)"
    rf"\s+({_NAME}(?: {_NAME})?)"
)
_PERSONAL_COLUMN = regex.compile(
    r"(?i)(?:(?:customer|user|client|patient|sender|contact|first|last|full|sur)[ _.]?)?name"
    r"|customer|client|patient|sender|author|.*(?:e-?mail|phone|address)"
)
_SHORT_CELL_WORDS = 4

Phrase = tuple[str, ...]


class RowText:
    """What the rows say and the user's own prompt does not."""

    def __init__(
        self,
        rows: Sequence[Mapping[str, str]],
        inputs: Collection[str],
        labels: Collection[str],
        own_text: str,
    ) -> None:
        """`inputs` are the columns that the target reads, and `labels` the right answers, which are free."""
        free = "\n".join([own_text, *labels])
        self._own_phrases, free_words = set(_phrases(free)), set(_folded(free))
        self._inputs = [
            [_folded(row[name][:CHARACTERS_READ]) for name in inputs if name in row] for row in rows
        ]
        texts = ["\n".join(cell[:CHARACTERS_READ] for cell in row.values()) for row in rows]
        uses = Counter(word for text in texts for word in set(_folded(text)))
        everything = "\n".join(texts)
        lower_case = {word.casefold() for word in words(everything) if word.islower()}
        proper = {word.casefold() for word in _INSIDE_SENTENCE.findall(everything)} - lower_case
        proper |= set(_IDENTIFIER.findall(everything.casefold()))
        cells = (cell for row in rows for name, cell in row.items() if _PERSONAL_COLUMN.fullmatch(name))
        people = [*_INTRODUCED.findall(everything), *(c for c in cells if len(words(c)) <= _SHORT_CELL_WORDS)]
        named = {word for person in people for word in _folded(person) if len(word) > 2} - lower_case
        self._details = ({word for word in proper if uses[word] < COMMON_ROWS} | named) - free_words
        self._contacts = _contacts(everything) - _contacts(own_text)

    def copies_text(self, text: str) -> bool:
        folded = _folded(text)
        phrases, joined = set(_phrases(text)) - self._own_phrases, _joined(folded)
        holders: Counter[Phrase] = Counter()
        for cells in self._inputs:
            holders.update(
                {cell for cell in cells if len(cell) >= WHOLE_INPUT_WORDS and _joined(cell) in joined}
            )
            row = _joined([word for cell in cells for word in cell])
            holders.update(phrase for phrase in phrases if _joined(phrase) in row)
        return any(count < COMMON_ROWS for count in holders.values())

    def copies_details(self, text: str) -> bool:
        """A name, an address or a number that identifies someone or something in a row."""
        marked = (word.casefold() for word in words(text) if not (word.islower() and word.isalpha()))
        return not self._details.isdisjoint(marked) or not self._contacts.isdisjoint(_contacts(text))


def _folded(text: str) -> Phrase:
    return tuple(words(text.casefold()))


def _joined(phrase: Sequence[str]) -> str:
    return f" {' '.join(phrase)} "


def _contacts(text: str) -> set[str]:
    return {"".join(_folded(found)) for found in _CONTACT.findall(text)}


def _phrases(text: str) -> Iterator[Phrase]:
    folded = _folded(text)
    for start, word in enumerate(folded):
        size = COPIED_WORDS * (2 if _UNSPACED.match(word) else 1)
        if start + size <= len(folded):
            yield folded[start : start + size]
