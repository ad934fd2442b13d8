"""Cuts a prompt into slots. No model takes part, so the baseline always renders as it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby

from promptopt.proposers.sentences import FULL_STOP, LIST_MARKER, literals, prose, sentence_spans, words
from promptopt.records import Message
from promptopt.spec.space import Space
from promptopt.spec.template import VARIABLE, fill, variables

MOST_PARTS = 8
"""Each further slot spreads the same evidence over more options."""
_INSTRUCTING_ROLES = ("system", "developer")


@dataclass(frozen=True, slots=True)
class Slot:
    """A place that the writer fills. Its options keep the list marker and spacing around their text."""

    name: str
    before: str = ""
    after: str = ""
    is_addition: bool = False
    """Empty in the baseline: it holds new instructions."""
    deletable: bool = False
    place: str = ""
    """The first line of an addition's message, where several messages take additions."""

    def option(self, text: str) -> str:
        return f"{self.before}{text}{self.after}"

    def text(self, option: str) -> str:
        return option.removeprefix(self.before).removesuffix(self.after).strip()


@dataclass(frozen=True, slots=True)
class Layout:
    prompt: list[Message]
    options: dict[str, list[str]]
    writable: list[Slot]


@dataclass(frozen=True, slots=True)
class _Part:
    """Sentences that follow each other in one message."""

    message: int
    sentences: tuple[tuple[int, int], ...]

    @property
    def start(self) -> int:
        return self.sentences[0][0]

    @property
    def end(self) -> int:
        return self.sentences[-1][1]


def lay_out(space: Space) -> Layout:
    return _Cutter(space).layout()


def _exportable(space: Space) -> list[int]:
    """The messages whose change `export` could put back where the prompt came from."""
    origin = space.origin
    if origin is None:
        return list(range(len(space.prompt)))
    held = space.prompt[: len(space.prompt) - origin.appended]
    return [
        index
        for index, turn in enumerate(held)
        if origin.role in (None, turn.role)
        and not ((lone := VARIABLE.fullmatch(turn.content.strip())) and lone[1] not in space.slots)
    ]


class _Cutter:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._locked = space.writer.locked if space.writer else []
        self._texts = [turn.content for turn in space.prompt]
        roles = [turn.role for turn in space.prompt]
        free = _exportable(space)
        instructing = [index for index in free if roles[index] in _INSTRUCTING_ROLES]
        # Earlier user and assistant turns are worked examples, which must go on matching each other.
        asking = [index for index in free if roles[index] == "user" and "user" not in roles[index + 1 :]]
        self._extended = instructing or asking
        self._sentences = {
            index: sentence_spans(self._texts[index], self._locked) for index in sorted(instructing + asking)
        }
        self._taken = {*space.slots, *variables(*self._texts, *map("".join, space.slots.values()))}

    def layout(self) -> Layout:
        options = {name: list(texts) for name, texts in self._space.slots.items()}
        writable = list(self._users_slots())
        prompt = [turn.message for turn in self._space.prompt]
        parts = self._parts()
        for index in self._sentences:
            text = self._texts[index]
            places = [self._place_of(part) for part in parts if part.message == index]
            if index in self._extended:
                places.append(self._place_of_addition(index, [(start, end) for start, end, _ in places]))
            template, position = "", 0
            for start, end, slot in sorted(places, key=lambda place: place[:2]):
                template += text[position:start] + "{{" + slot.name + "}}"
                position = end
                options[slot.name] = [text[start:end]]
                writable.append(slot)
            prompt[index]["content"] = template + text[position:]
        return Layout(prompt, options, writable)

    def _users_slots(self) -> Iterator[Slot]:
        """Those that stand alone. A word inside a sentence cannot be rewritten as an instruction."""
        blank = dict.fromkeys(self._space.slots, "")
        lines = (self._texts[i][start:end] for i, spans in self._sentences.items() for start, end in spans)
        for name in variables(*(line for line in lines if not fill(line, blank).strip())):
            baseline = self._space.slots[name][0]
            if self._is_instruction(baseline.strip()):
                before, _, after = baseline.partition(baseline.strip())
                yield Slot(name, before, after, deletable=self._is_deletable(baseline))

    def _parts(self) -> list[_Part]:
        """The longest run of instructions is halved until there are enough parts."""
        parts = [part for index in self._sentences for part in self._runs(index)]
        parts = sorted(parts, key=lambda part: part.start - part.end)[:MOST_PARTS]
        while len(parts) < MOST_PARTS and (divisible := [part for part in parts if part.sentences[1:]]):
            longest = max(divisible, key=lambda part: part.end - part.start)
            parts.remove(longest)
            parts += self._halves(longest)
        return sorted(parts, key=lambda part: (part.message, part.start))

    def _runs(self, index: int) -> Iterator[_Part]:
        text = self._texts[index]
        for editable, run in groupby(self._sentences[index], lambda s: self._is_instruction(text[slice(*s)])):
            if editable:
                yield _Part(index, tuple(run))

    def _halves(self, part: _Part) -> list[_Part]:
        text, sentences = self._texts[part.message], part.sentences

        def merit(cut: int) -> tuple[int, int]:
            end, start = sentences[cut - 1][1], sentences[cut][0]
            return min(text.count("\n", end, start), 2), -abs(2 * start - part.start - part.end)

        cut = max(range(1, len(sentences)), key=merit)
        return [_Part(part.message, sentences[:cut]), _Part(part.message, sentences[cut:])]

    def _is_instruction(self, sentence: str) -> bool:
        """Not a heading, a label such as "Question: {{question}}", or a sentence around a user's slot."""
        if sentence.startswith("#") or self._space.slots.keys() & variables(sentence):
            return False
        is_whole = FULL_STOP.search(sentence) or LIST_MARKER.match(sentence)
        return len(words(prose(sentence, self._locked))) >= (1 if is_whole else 3)

    def _is_deletable(self, text: str) -> bool:
        introduces = text.rstrip().endswith((":", "："))
        return not introduces and not literals(text, self._locked)

    def _place_of(self, part: _Part) -> tuple[int, int, Slot]:
        """A part takes its spacing with it, so that deleting it leaves no hole."""
        text = self._texts[part.message]
        body = text[part.start : part.end]
        head, tail = text[: part.start], text[part.end :]
        indent = head[len(head.rstrip(" \t")) :]
        starts_line = head.removesuffix(indent)[-1:] in ("", "\n")
        gap = tail[: len(tail) - len(tail.lstrip())] if tail.strip() else ""
        marker = found[0] if (found := LIST_MARKER.match(body)) and "\n" not in body else ""
        if "\n" not in gap and tail.strip():
            start, after = part.start + len(marker), gap
        elif starts_line:
            breaks = gap[: gap.rfind("\n") + 1]
            starts_paragraph = head[: -len(indent) or None].replace("\r", "")[-2:] in ("", "\n\n")
            start = part.start - len(indent)
            after = breaks if starts_paragraph else breaks[: breaks.find("\n") + 1]
        else:
            start, after = part.start, ""
        before = text[start : part.start + len(marker)]
        # With its every part deleted, a user turn that holds no data would be gone.
        is_needed = self._space.prompt[part.message].role == "user" and not variables(text)
        slot = Slot(
            self._new_name("part"), before, after, deletable=self._is_deletable(body) and not is_needed
        )
        return start, part.end + len(after), slot

    def _place_of_addition(self, index: int, taken: Sequence[tuple[int, int]]) -> tuple[int, int, Slot]:
        """After the instructions and before the data, where it parts no label from its variable."""
        text, name = self._texts[index], self._new_name("added")
        end = self._end_of_instructions(index)
        place = text.strip().partition("\n")[0] if self._extended[1:] else ""
        if end is None:
            return 0, 0, Slot(name, after="\n\n", is_addition=True, place=place)
        position = next((after for before, after in taken if before < end < after), end)
        line_break = text[end:position]
        slot = Slot(name, before="" if line_break else "\n", after=line_break, is_addition=True, place=place)
        return position, position, slot

    def _end_of_instructions(self, index: int) -> int | None:
        text = self._texts[index]
        data = [found.start() for found in VARIABLE.finditer(text) if found[1] not in self._space.slots]
        if not data or FULL_STOP.search(text.rstrip()):
            return len(text.rstrip()) or None
        closed_lines = (
            end
            for start, end in self._sentences[index]
            if end <= data[0]
            and text.startswith(("\n", "\r\n"), end)
            and (FULL_STOP.search(text[start:end]) or text[start] == "#")
        )
        return max(closed_lines, default=None)

    def _new_name(self, stem: str) -> str:
        name = next(name for number in count(1) if (name := f"{stem}_{number}") not in self._taken)
        self._taken.add(name)
        return name
