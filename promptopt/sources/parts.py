"""The part of a prompt that one place in a file holds. Reading and writing it are two sides of one rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptopt.records import Message
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import Written, is_messages, is_prompt, prompt_path, texts_in
from promptopt.spec.braces import ENGINES, braces_of, from_braces, to_braces
from promptopt.spec.documents import dotted, value_at
from promptopt.spec.places import held_by
from promptopt.spec.space import Braces, Source
from promptopt.spec.template import ENGINE, message_variables

Messages = Sequence[Message]
PLAIN_BRACES: tuple[Braces, ...] = ("double", "format", "single")


def messages_from(written: Written, source: Source) -> list[Message]:
    """A file's text or messages, in our form."""
    turns = [{"role": source.role or "system", "content": written}] if isinstance(written, str) else written
    engine = {ENGINE: source.braces} if source.braces in ENGINES else {}
    return [
        turn
        if turn["role"] == "placeholder" or ENGINE in turn
        else turn | {"content": from_braces(text, source.braces, source.variables), **engine}
        for turn, text in zip(turns, texts_in(turns), strict=True)
    ]


@dataclass(frozen=True)
class Part:
    source: Source
    existing: Any
    """What is at that place now."""
    is_like_source: bool = False
    """The place is one of the space's own, or the same key in a copy of its file."""

    def held(self, messages: Messages) -> list[int]:
        positions = held_by(self.source, messages)
        if self.is_like_source and self._is_list and all(t["role"] != "placeholder" for t in self.existing):
            # The application puts in the earlier turns by itself.
            return [at for at in positions if messages[at]["role"] != "placeholder"]
        return positions

    def written(self, messages: Messages) -> Written:
        """This part of the messages, in the file's form."""
        turns = [self._in_its_braces(messages[at]) for at in self.held(messages)]
        # A message that the search deleted is an empty text.
        return turns if self.source.role is None else turns[0]["content"] if turns else ""

    def holds(self, messages: Messages) -> bool:
        """Whether the place has these messages now, space around their texts aside."""
        existing = self.existing
        if self.source.role and self._is_list:
            existing = "".join(texts_in([existing[at] for at in held_by(self.source, existing)]))
        return bool(_bare(existing) == _bare(self.written(messages)))

    def value_for(self, messages: Messages) -> Written:
        """The place's new value. One role's text goes into its own message, where there are several."""
        part = self.written(messages)
        if not (isinstance(part, str) and self._is_list):
            return part
        return self._with_message(self.existing, {"role": self.source.role, "content": part})

    def read_into(self, messages: Messages) -> list[Message]:
        """The messages, with what the place holds now instead of this part."""
        own = messages_from(self.existing, self.source)
        if isinstance(self.existing, str):
            return self._with_message(messages, own[0])
        before, after = messages[: self.source.preceded], messages[len(messages) - self.source.appended :]
        if set(message_variables(*after)) & set(message_variables(*own)):
            after = []
        held = self.held(messages)
        history = [messages[at] for at in held_by(self.source, messages) if at not in held]
        return [*before, *own[:-1], *history, own[-1], *after]

    @property
    def _is_list(self) -> bool:
        return bool(self.existing) and is_messages(self.existing)

    def _with_message(self, messages: Messages, turn: Message) -> list[Message]:
        held = held_by(self.source, messages)
        at = held[0] if held else len(messages) if turn["role"] == "user" else 0
        kept = {name: value for name, value in messages[at].items() if name != ENGINE} if held else {}
        return [*messages[:at], *([kept | turn] if turn["content"] else []), *messages[at + len(held) :]]

    def _in_its_braces(self, turn: Message) -> Message:
        if self.source.braces in ENGINES:
            turn = {name: value for name, value in turn.items() if name != ENGINE}
        if not turn["content"] and "tool_calls" in turn:
            return turn | {"content": None}
        as_it_is = ENGINE in turn or turn["role"] == "placeholder"
        return turn if as_it_is else turn | {"content": to_braces(turn["content"], self.source.braces)}


def _bare(value: Any) -> Any:
    if is_messages(value):
        turns = zip(value, texts_in(value), strict=True)
        return [(turn["role"], text.strip()) for turn, text in turns if text.strip()]
    return value.strip() if isinstance(value, str) else value


def is_same_file(source: Source, file: PromptFile) -> bool:
    return Path(source.to).resolve() == file.path.resolve()


def sources_like(file: PromptFile, key: str | None, sources: Sequence[Source]) -> list[Source]:
    """The space's places that this file has: it is their file, or has a prompt at the same key."""

    def is_like(source: Source) -> bool:
        if source.key and not file.has_keys:
            return False
        path = prompt_path(file, source.key)
        if key is not None and path != prompt_path(file, key):
            return False
        is_telling = bool(source.key) or len(sources) == 1
        return is_same_file(source, file) or (is_telling and is_prompt(value_at(file.document, path)))

    return [source for source in sources if is_like(source)]


def part_at(
    file: PromptFile, key: str | None, source: Source, versions: Iterable[Messages], *, is_like: bool
) -> Part:
    """Works out the role and the braces of a place from what it holds, and else from the space's `source`.

    `versions` are the prompts that it might hold: the baseline, and a winner.
    """
    path = prompt_path(file, key)
    existing = value_at(file.document, path)
    if is_like and is_same_file(source, file):
        return Part(source, existing, True)
    place = {"to": str(file.path), "key": dotted(path) or None, "prompt": source.prompt}
    return part_for(existing, place, source, list(versions), file.format.braces, is_like=is_like)


def part_for(
    existing: Any,
    place: dict[str, Any],
    source: Source,
    versions: list[Messages],
    braces: Braces | None,
    *,
    is_like: bool,
) -> Part:
    turns = [turn for messages in versions for turn in messages]
    texts = texts_in(existing) if is_prompt(existing) else []
    # A new place keeps a Jinja message's `template`, which `render` needs.
    usual = "double" if source.braces in ENGINES and not texts else source.braces
    place = place | {"braces": braces_of(texts, message_variables(*turns), braces or usual)}
    found = source.model_copy(update=place) if is_like else Source(**place)
    if isinstance(existing, str) and existing.strip():
        roles = dict.fromkeys(turn["role"] for turn in turns if turn["role"] not in ("placeholder", "tool"))
        for role in (found.role, *roles) if found.role else roles:
            for kind in (found.braces, *PLAIN_BRACES):
                part = Part(found.model_copy(update={"role": role, "braces": kind}), existing, is_like)
                if any(map(part.holds, versions)):
                    return part
    return Part(found, existing, is_like)
