"""Sentences and literal parts of a prompt, in any language."""

from collections.abc import Sequence
from itertools import pairwise

import regex

Span = tuple[int, int]

LIST_MARKER = regex.compile(r"(?:[-*+•–—]|\d{1,3}[.)])[ \t]+")
_CLOSERS = r"""[\p{Pe}\p{Pf}"'*]*"""
FULL_STOP = regex.compile(rf"\p{{STerm}}{_CLOSERS}\Z")

_LITERAL = regex.compile(
    r"""
      (?P<fence>`{3,}|~{3,}) (?s:.*?) (?:(?P=fence)|\Z)
    | (?P<braces>\{ (?:"(?:[^"\\\n]|\\.)*+" | [^{}] | (?&braces))*+ \})
    | \[(?=\s*["{]) (?:"(?:[^"\\\n]|\\.)*+" | (?&braces) | [^\[\]{}])*+ \]
    | </?[\p{L}_][\w.-]*(?:[ ][^<>\n]*=[^<>\n]*)?/?>
    """,
    regex.VERBOSE,
)
_QUOTED = regex.compile(r'`[^`\n]+`|"[^"\n]+"|“[^“”\n]+”|«[^«»\n]+»|「[^「」\n]+」')
_GAP = regex.compile(
    rf"""
      (?<!\s)\s*\n\s*
    # A dot after one or two letters ends an abbreviation, as in "e.g.". Some write all in lower case.
    | (?<=\p{{L}}{{3}}[.!?]) (?<!\b(?:etc|approx|incl|excl|esp|resp|max|min)\.) [ \t]++ (?=\p{{Ll}})
    | (?<=[.!?]{_CLOSERS}) (?<!(?:^|\W)(?:\p{{L}}|\p{{Lu}}\p{{Ll}})\.) [ \t]++ (?=[^\p{{Ll}}\s])
    | (?<=(?![.!?])\p{{STerm}}{_CLOSERS}) [ \t]*+ (?=[^\s\p{{STerm}}\p{{Pe}}\p{{Pf}}])
    """,
    regex.VERBOSE,
)
_WRAPPED_LINE = regex.compile(r"(?<=[^\n]{50}[\w,])[ \t]*\r?\n[ \t]*(?=[\p{L}(])")


def literal_spans(text: str, locked: Sequence[str] = ()) -> list[Span]:
    """Where the text holds variables, JSON, code blocks, tags and locked clauses."""
    patterns = [_LITERAL, *(regex.compile(regex.escape(clause)) for clause in locked)]
    return [found.span() for pattern in patterns for found in pattern.finditer(text)]


def literals(text: str, locked: Sequence[str] = ()) -> list[str]:
    return [text[start:end] for start, end in literal_spans(text, locked)]


def prose(text: str, locked: Sequence[str] = ()) -> str:
    """The text with its literal parts blanked out."""
    characters = list(text)
    for start, end in literal_spans(text, locked):
        characters[start:end] = " " * (end - start)
    return "".join(characters)


def sentence_spans(text: str, locked: Sequence[str] = ()) -> list[Span]:
    """Sentences and lines, without space or list markers. None cuts a literal part or a quotation."""
    whole = [*literal_spans(text, locked), *(found.span() for found in _QUOTED.finditer(text))]
    inside = {position for start, end in whole for position in range(start + 1, end)}
    gaps = [
        gap.span()
        for gap in _GAP.finditer(text)
        if inside.isdisjoint(gap.span()) and not _continues(text, *gap.span())
    ]
    edges = [(0, len(text) - len(text.lstrip())), *gaps, (len(text.rstrip()), len(text))]
    spans = ((start, end) for (_, start), (end, _) in pairwise(edges) if start < end)
    return [
        (marker.end() if (marker := LIST_MARKER.match(text, start, end)) else start, end)
        for start, end in spans
    ]


def _continues(text: str, start: int, end: int) -> bool:
    """Whether this gap follows a list marker, lies inside a heading, or only wraps a long line."""
    line = text[text.rfind("\n", 0, start) + 1 : start].lstrip()
    if "\n" not in text[start:end]:
        return line.startswith("#") or LIST_MARKER.fullmatch(f"{line[:8]} ") is not None
    wrapped = _WRAPPED_LINE.match(text, start)
    return wrapped is not None and wrapped.end() == end and not line.startswith("#")
