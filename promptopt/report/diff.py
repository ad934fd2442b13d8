"""Prompts as lines of text, and the difference between two, a sentence at a time."""

import difflib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from promptopt.records import Answer, ToolCall
from promptopt.results import Prompt
from promptopt.spec.redaction import redact, redact_settings
from promptopt.spec.texts import messages_of
from promptopt.spec.tools import descriptions

_SENTENCE_END = re.compile(r"(?<=\D[.!?؟]) +|(?<=[。！？])(?=.)")
_WORD = re.compile(r"\s*(?:[\u3040-\u9fff]|[^\s\u3040-\u9fff]+)|\s+")
_NOT_SENT = ("price", "family")
SETTINGS = "settings"
LONGEST_UNCHANGED = 240
LEAST_LIKENESS = 0.4
"""Below it, marking words would only speckle two different sentences."""


class DiffLine(NamedTuple):
    sign: str
    """A space, "+", "-", or "@" for the name of the text that the next lines are in."""
    parts: list[tuple[str, bool]]
    """Runs of text, each with whether it is what changed in the line."""

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.parts)

    def __str__(self) -> str:
        return f"@@ {self.text} @@" if self.sign == "@" else self.sign + self.text


def _texts(prompt: Prompt) -> Iterator[tuple[str, str]]:
    for name, message in messages_of(prompt).items():
        calls = [ToolCall.of(call) for call in message.get("tool_calls", ())]
        # Without its number, a turn stays the same turn when worked examples go before it.
        yield re.sub(r"\.\d+$", "", name), Answer(message["content"], tool_calls=calls).shown
    yield from descriptions(prompt.tools).items()
    sent = {name: value for name, value in prompt.settings.items() if name not in _NOT_SENT}
    if settings := redact_settings(sent):
        lines = (f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items())
        yield SETTINGS, "\n".join(lines)


def prompt_text(prompt: Prompt) -> str:
    return redact("\n".join(f"[{name}]\n{text}" for name, text in _texts(prompt)))


def _sentences(prompt: Prompt) -> list[tuple[str, str]]:
    lines = ((name, line) for name, text in _texts(prompt) for line in redact(text).splitlines())
    return [(name, sentence) for name, line in lines for sentence in _SENTENCE_END.split(line)]


def prompt_diff(before: Prompt, after: Prompt) -> list[DiffLine]:
    """Each change with a sentence on either side."""
    old, new = _sentences(before), _sentences(after)
    diff = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(1):
        heading = None
        changed = {name for kind, a, b, c, d in group if kind != "equal" for name, _ in old[a:b] + new[c:d]}
        for kind, a, b, c, d in group:
            for name, line in _lines(kind == "equal", old[a:b], new[c:d]):
                if name in changed:
                    diff += [line] if name == heading else [DiffLine("@", [(name, False)]), line]
                    heading = name
    return diff


def _lines(same: bool, old: list[tuple[str, str]], new: list[tuple[str, str]]) -> list[tuple[str, DiffLine]]:
    if same:
        return [(name, DiffLine(" ", [(_folded(text), False)])) for name, text in old]
    removed = [(name, DiffLine("-", [(text, False)])) for name, text in old]
    added = [(name, DiffLine("+", [(text, False)])) for name, text in new]
    for place, ((was_in, was), (now_in, now)) in enumerate(zip(old, new, strict=False)):
        if marked := _marked(was, now):
            removed[place], added[place] = (was_in, marked[0]), (now_in, marked[1])
    return sorted(removed + added, key=lambda line: [name for name, _ in new + old].index(line[0]))


def _marked(before: str, after: str) -> tuple[DiffLine, DiffLine] | None:
    old, new = _WORD.findall(before), _WORD.findall(after)
    matcher = difflib.SequenceMatcher(None, old, new)
    if matcher.ratio() < LEAST_LIKENESS:
        return None

    def run(words: list[str], kind: str) -> tuple[str, bool]:
        return (_folded("".join(words)), False) if kind == "equal" else ("".join(words), True)

    edits = matcher.get_opcodes()
    return (
        DiffLine("-", [run(old[start:end], kind) for kind, start, end, _, _ in edits]),
        DiffLine("+", [run(new[start:end], kind) for kind, _, _, start, end in edits]),
    )


def _folded(text: str) -> str:
    keep = LONGEST_UNCHANGED // 3
    return text if len(text) <= LONGEST_UNCHANGED else f"{text[:keep]} […] {text[-keep:]}"
