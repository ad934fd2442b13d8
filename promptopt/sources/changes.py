"""What a winner changes besides its messages, and where each change goes."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from promptopt.errors import InputError
from promptopt.results import Prompt, Result
from promptopt.sources.destinations import Destination, Files, Finder, left_out, messages_of, prompt_names
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import TOOLS, is_tools, place_name, tools_in
from promptopt.sources.settings import named_as, places_in, read_settings, sent, source_near
from promptopt.spec.documents import KeyPath, dotted, key_path, value_at
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.places import sources_of
from promptopt.spec.redaction import HIDDEN, redact_settings
from promptopt.spec.space import UNNAMED_MODEL, Space


class Change(NamedTuple):
    file: PromptFile
    key: KeyPath
    value: Any


class Missing(NamedTuple):
    """Something that the search changed, and that has no place."""

    what: str
    fix: str
    option: str | None = None
    """The value of --setting that would give it one."""


def request_of(space: Space | None, prompt: Prompt) -> dict[str, Any]:
    """What a prompt sends besides its messages, by the request's own names. None is unset."""
    fields = space.target.model_dump(mode="json") if space else {}
    return sent(fields | prompt.settings) | {TOOLS: prompt.tools or None}


@dataclass
class Changes:
    """The settings and the tools of one export. `keys` are the places that the user gave for them."""

    space: Space | None
    baseline: Prompt
    winner: Prompt
    files: Files
    keys: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.old, self.new = request_of(self.space, self.baseline), request_of(self.space, self.winner)
        self.changed = [name for name in self.new | self.old if self.new.get(name) != self.old.get(name)]
        for name in self.keys:
            if name not in self.changed:
                hint = suggestion(name, self.changed, "changed settings")
                raise InputError(f"The search did not change {quoted(name)}. {hint}")

    def placed(self, places: list[Destination], *, is_whole: bool) -> dict[str, Change]:
        """With `is_whole`, a new file gets all that was tested, whether it changed or not."""
        tested = [name for name, value in self.new.items() if value is not None and value != UNNAMED_MODEL]
        kept = [name for name in tested if name != "api_base"] if is_whole and not self.keys else []
        changes = {}
        for name in dict.fromkeys([*kept, *self.changed]):
            if self.is_secret(name):
                if name in self.keys:
                    raise InputError(f"{quoted(name)} holds a secret, which is not stored. Set it by hand.")
            elif place := self._place(name, places, is_whole):
                (file, key), value = place, self.new.get(name)
                if name == "model":
                    value = named_as(value or "", self.old["model"] or "", value_at(file.document, key))
                changes[name] = Change(file, key, value)
        return changes

    def missing(self, places: list[Destination], placed: Mapping[str, Change]) -> Iterator[Missing]:
        for prompt in prompt_names(self.winner):
            parts = [place.part for place in places if place.part.source.prompt == prompt]
            if roles := left_out(parts, messages_of(self.baseline, prompt), messages_of(self.winner, prompt)):
                what = "worked examples" if "assistant" in roles else f"the {' and '.join(roles)} message"
                of = f" of {quoted(prompt)}" if prompt else ""
                yield Missing(what + of, "export all the messages to a new key or file, with no --role")
        first = places[0]
        for name in (name for name in self.changed if name not in placed):
            value = json.dumps(redact_settings({name: self.new.get(name)})[name], ensure_ascii=False)
            what = "the tools' descriptions" if name == TOOLS else f"{name} (to {value})"
            if first.file and first.key and not self.is_secret(name) and self.new.get(name) is not None:
                option = f"{name}={dotted((*first.key[:-1], name))}"
                yield Missing(what, f"add --setting {name}=KEY", option)
            else:
                yield Missing(what, "set it in your application")

    def edited(self, places: list[Destination]) -> Iterator[str]:
        """The space's files that no longer hold the settings or the tools that were tested."""
        if not (self.space and any(place.is_own for place in places)):
            return
        target, source = self.space.target, self.space.settings_source
        if source:
            now = redact_settings(read_settings(self.files.at(source.file), source))
            for name in now | source.read:
                if now.get(name) not in (source.read.get(name), self.new.get(name)):
                    yield f"{source.file} no longer holds the {quoted(name)} that the winner was tested with"
        if target.tools_file:
            key, tools = tools_in(self.files.at(target.tools_file), target.tools_key)
            if redact_settings(tools) not in redact_settings(
                [target.tools, self.old[TOOLS], self.new[TOOLS]]
            ):
                yield f"{place_name(target.tools_file, key)} no longer holds the tools that were tested"

    def is_secret(self, name: str) -> bool:
        return name != TOOLS and HIDDEN in str(redact_settings({name: self.new.get(name)}))

    def _place(
        self, name: str, places: list[Destination], is_whole: bool
    ) -> tuple[PromptFile, KeyPath] | None:
        file, prompt = places[0].file, places[0].key
        if name in self.keys:
            if file is None or not file.has_keys:
                raise InputError(f"{places[0].name} is plain text, which has no key for a setting.")
            return file, _beside(file, self.keys[name], places)
        if file and is_whole:
            return file, (name,)
        if name == TOOLS:
            return self._tools_place(file, prompt, is_own=places[0].is_own)
        source = self.space.settings_source if self.space and places[0].is_own else None
        if source and name not in source.overridden:
            # The next search reads this mapping, so a new setting belongs there too.
            file = self.files.at(source.file)
            found = places_in(file, source.key)
            beside = next((key[:-1] for other, key in found.items() if other != "model"), None)
            new = (*(key_path(file.document, source.key) if beside is None else beside), name)
            is_read = name != "api_base" and file.format.name != "python"
            return (file, found.get(name, new)) if is_read or name in found else None
        if file and (near := source_near(file, prompt, self.old["model"] or "")):
            held = read_settings(file, near)
            if name in held and held[name] in (self.old.get(name), self.new.get(name)):
                return file, places_in(file, near.key)[name]
        return None

    def _tools_place(
        self, file: PromptFile | None, prompt: KeyPath, *, is_own: bool
    ) -> tuple[PromptFile, KeyPath] | None:
        target = self.space.target if self.space else None
        if file and not (is_own and target and target.tools_file):
            for key in ((*prompt[:depth], TOOLS) for depth in reversed(range(len(prompt)))):
                tools = value_at(file.document, key)
                if is_tools(tools) and tools in (self.old[TOOLS], self.new[TOOLS]):
                    return file, key
        if is_own and target and target.tools_file:
            own = self.files.at(target.tools_file)
            return own, tools_in(own, target.tools_key)[0]
        return None


def _beside(file: PromptFile, key: str, places: list[Destination]) -> KeyPath:
    path = key_path(file.document, key)
    for prompt in (place.key for place in places if place.file is file):
        if not path or prompt[: len(path)] == path or (prompt and path[: len(prompt)] == prompt):
            raise InputError(f"--setting names {quoted(key)}, which holds the prompt. Give another key.")
    return path


def export_options(result: Result, space: Space) -> list[str]:
    """The options with which `promptopt export` writes all that this winner changes."""
    winner, sources, files = result.winner or result.baseline, sources_of(space), Files()
    changes = Changes(space, result.baseline, winner, files)
    is_taken = Path("prompt.yaml").exists()
    elsewhere = ["--to", f"prompt-{winner.id[:6]}.yaml" if is_taken else "prompt.yaml"]
    elsewhere += ["--partial"] if any(map(changes.is_secret, changes.changed)) else []
    if not sources:
        return elsewhere
    try:
        places = Finder(result.baseline, winner, sources, files).own()
        options = [one.option for one in changes.missing(places, changes.placed(places, is_whole=False))]
    except InputError:
        return []
    if not all(options):
        return elsewhere
    return [word for option in options for word in ("--setting", str(option))]
