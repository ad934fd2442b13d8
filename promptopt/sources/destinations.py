"""Where a winner's messages go: places in files, or the MLflow prompt registry."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.results import Prompt
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import MESSAGES, PROMPTS, is_prompt, place_name, prompt_path
from promptopt.sources.parts import Messages, Part, is_same_file, part_at, part_for, sources_like
from promptopt.spec.documents import KeyPath, dotted, value_at
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.space import REGISTRY_PREFIX, Braces, Source


class Files(dict[Path, PromptFile]):
    """Each file is opened once, so that several edits to it add up."""

    def at(self, path: str | Path) -> PromptFile:
        whole = Path(path).expanduser().resolve()
        if whole not in self:
            self[whole] = PromptFile(Path(path).expanduser())
        return self[whole]


@dataclass(frozen=True)
class Destination:
    part: Part
    file: PromptFile | None
    """None for the registry."""
    key: KeyPath = ()
    is_own: bool = False
    """The baseline was read from here."""

    @property
    def name(self) -> str:
        return place_name(self.file.path, self.key) if self.file else self.part.source.to

    def messages(self, prompt: Prompt) -> Messages:
        return messages_of(prompt, self.part.source.prompt)

    def holds(self, prompt: Prompt) -> bool:
        return self.part.holds(self.messages(prompt))


def prompt_names(prompt: Prompt) -> list[str | None]:
    """None stands for the one prompt of a space that has no `prompts`."""
    return [*prompt.prompts] or [None]


def messages_of(prompt: Prompt, name: str | None) -> Messages:
    return prompt.prompts.get(name, []) if name else prompt.messages


def left_out(parts: list[Part], baseline: Messages, winner: Messages) -> list[str]:
    """The roles of the changed messages that none of these parts holds."""

    def others(messages: Messages) -> list[Any]:
        held = {at for part in parts for at in part.held(messages)}
        return [turn for index, turn in enumerate(messages) if index not in held]

    before, after = others(baseline), others(winner)
    changed = [turn for turn in (*after, *before) if before.count(turn) != after.count(turn)]
    return list(dict.fromkeys(turn["role"] for turn in changed))


@dataclass(frozen=True)
class Finder:
    baseline: Prompt
    winner: Prompt
    sources: list[Source]
    files: Files

    def own(self) -> list[Destination]:
        return [
            self._in_registry(source.to, source)
            if source.to.startswith(REGISTRY_PREFIX)
            else self._in_file(self.files.at(source.to), source.key, source, is_like=True)
            for source in self.sources
        ]

    def at(self, to: str, key: str | None, *, with_more: bool) -> list[Destination]:
        """`with_more` leaves room in a new file for tools and settings."""
        names = prompt_names(self.winner)
        if to.startswith(REGISTRY_PREFIX):
            if len(names) > 1:
                raise InputError("A name in the registry holds one prompt. Export these to a file.")
            same = (source for source in self.sources if _prompt_name(source.to) == _prompt_name(to))
            return [self._in_registry(to, next(same, None) or Source(to="", prompt=names[0]))]
        file = self.files.at(to)
        if like := sources_like(file, key, self.sources):
            return [self._in_file(file, source.key, source, is_like=True) for source in like]
        if len(names) > 1 and file.format.name in ("text", "markdown"):
            raise InputError(
                f"{to} holds one prompt, and this run has several. Export to YAML, JSON or TOML."
            )
        keys = (self._key_for(file, key, name, with_more) for name in names)
        return [self._in_file(file, at, self._source_of(name)) for name, at in zip(names, keys, strict=True)]

    def as_asked(self, place: Destination, role: str | None, braces: Braces | None) -> Destination:
        """With the role and the braces that the user gave. A text file takes the one message that changed."""
        before, after = place.messages(self.baseline), place.messages(self.winner)
        roles = list(dict.fromkeys(turn["role"] for turn in (*after, *before)))

        def part(**changes: Any) -> Part:
            return replace(place.part, source=place.part.source.model_copy(update=changes))

        is_text = place.file is not None and (
            not place.file.has_keys
            or (place.file.format.name == "markdown" and isinstance(place.part.existing, str))
        )
        if is_text and not (role or place.part.source.role):
            role = next((one for one in roles if not left_out([part(role=one)], before, after)), None)
            if role is None:
                raise InputError(
                    f"{place.name} can hold one text, and the search changed several messages. Export them "
                    "to a YAML, JSON or TOML file, or write each to its own file with --role and --partial."
                )
        if role is not None and role not in roles:
            raise InputError(f"The prompt has no {quoted(role)} message. {suggestion(role, roles, 'roles')}")
        given = {"role": role, "braces": braces}
        return replace(place, part=part(**{name: value for name, value in given.items() if value}))

    def _source_of(self, name: str | None) -> Source:
        return next((one for one in self.sources if one.prompt == name), None) or Source(to="", prompt=name)

    def _key_for(self, file: PromptFile, key: str | None, name: str | None, with_more: bool) -> str | None:
        if name is None or file.format.name in ("text", "markdown"):
            needs_key = (
                file.has_keys and file.is_new and (with_more or file.format.name in ("toml", "python"))
            )
            return key or (MESSAGES if needs_key and file.format.name != "markdown" else None)
        path = prompt_path(file, key)
        if key and len(self.winner.prompts) == 1 and is_prompt(value_at(file.document, path)):
            return key
        is_at_top = key or is_prompt(value_at(file.document, prompt_path(file, name)))
        return dotted((*path, name) if is_at_top else (PROMPTS, name))

    def _in_file(
        self, file: PromptFile, key: str | None, source: Source, is_like: bool = False
    ) -> Destination:
        versions = (messages_of(prompt, source.prompt) for prompt in (self.baseline, self.winner))
        part = part_at(file, key, source, versions, is_like=is_like)
        return Destination(part, file, prompt_path(file, key), is_like and is_same_file(source, file))

    def _in_registry(self, uri: str, source: Source) -> Destination:
        from promptopt.sources.registry import load_prompt

        is_own = bool(source.to)
        try:
            # A numbered version never changes, so it cannot show that someone has moved on.
            existing = load_prompt(re.sub(r"(?<!:)/\d+$", "", source.to or uri))
        except InputError:
            existing = None
        if is_own:
            return Destination(Part(source.model_copy(update={"to": uri}), existing, True), None, (), True)
        versions = [messages_of(prompt, source.prompt) for prompt in (self.baseline, self.winner)]
        place = {"to": uri, "prompt": source.prompt}
        return Destination(part_for(existing, place, source, versions, None, is_like=False), None)


def _prompt_name(uri: str) -> str:
    return re.sub(r"(?<!:)[/@][^/@]*$", "", uri)
