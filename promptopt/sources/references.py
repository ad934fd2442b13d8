"""A space's references to the user's files, replaced by what those files hold."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.sources.file import PromptFile, Reader
from promptopt.sources.locate import Written, prompt_in, texts_in, tools_in
from promptopt.sources.parts import messages_from
from promptopt.sources.settings import FIELDS, read_settings, with_settings
from promptopt.spec.braces import braces_of
from promptopt.spec.documents import KeyPath, key_path, value_at
from promptopt.spec.mistakes import Mistake, mistakes_in
from promptopt.spec.redaction import redact_settings
from promptopt.spec.space import REGISTRY_PREFIX, Braces, Reference, SettingsSource, Source, Space, Turn
from promptopt.spec.template import variables
from promptopt.spec.tools import with_descriptions


class Unresolved(Exception):
    def __init__(self, *mistakes: Mistake) -> None:
        self.mistakes = mistakes


def read_prompt(address: str, key: str | None, read: Reader) -> tuple[Written, Braces | None]:
    """The prompt in a file or in the registry, and its braces if its format says them."""
    if not address.startswith(REGISTRY_PREFIX):
        file = PromptFile(Path(address), read)
        return prompt_in(file, key), file.format.braces
    if key:
        raise InputError("A key does not apply to the registry. Leave it out.")
    from promptopt.sources.registry import load_prompt

    return load_prompt(address), None


class References:
    """`place` turns a path in the space into an absolute one."""

    def __init__(self, place: Callable[[str | Path], Path], read: Reader) -> None:
        self._place, self._read = place, read

    def resolved(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a space with its prompts and settings written in."""
        fields, sources = dict(fields), list[Source]()
        if "prompt" in fields:
            fields["prompt"] = self._turns(fields["prompt"], None, sources)
        if isinstance(named := fields.get("prompts"), Mapping):
            fields["prompts"] = {name: self._turns(items, name, sources) for name, items in named.items()}
        if sources:
            if "origin" in fields:
                raise Unresolved(
                    Mistake(("origin",), "is not needed, as the prompt names its file. Remove it.")
                )
            fields["sources"] = sources
        for name in ("target", "baseline"):
            if isinstance(model := fields.get(name), Mapping) and "settings" in model:
                fields[name], fields["settings_source"] = self._model(model, name)
        return fields

    def completed(self, space: Space) -> Space:
        """With its tools read, and each slot put where a file has one of its options."""
        target = space.target
        if target.tools_file and not target.tools:
            path = self._place(target.tools_file)
            _, tools = tools_in(PromptFile(path, self._read), target.tools_key)
            target = target.model_copy(update={"tools": tools, "tools_file": path})
            space = space.model_copy(update={"target": target})
        if space.sources or target.tools_file:
            for name in space.slots:
                space = space if name in variables(*space.templates) else _with_slot(space, name)
        return space

    def _turns(self, items: Any, name: str | None, sources: list[Source]) -> Any:
        items = [items] if isinstance(items, Mapping) and "file" in items else items
        if not isinstance(items, list):
            return items
        turns: list[Any] = []
        spans = []
        for index, item in enumerate(items):
            if isinstance(item, Mapping) and "file" in item:
                source, own = self._messages(item, ("prompts", name, index) if name else ("prompt", index))
                spans.append((source, len(turns), len(turns) + len(own)))
                turns += own
            else:
                turns.append(item)
        roles = [
            turn.get("role") if isinstance(turn, Mapping) else getattr(turn, "role", "") for turn in turns
        ]
        for source, start, end in spans:
            if source.role is None:
                position = {"preceded": start, "appended": len(turns) - end}
            else:
                position = {
                    "nth": (roles[end:] if source.role == "user" else roles[:start]).count(source.role)
                }
            sources.append(source.model_copy(update={"prompt": name, **position}))
        return turns

    def _messages(self, item: Mapping[str, Any], key: KeyPath) -> tuple[Source, list[Turn]]:
        try:
            given = Reference.model_validate(item)
            address = given.file if given.file.startswith(REGISTRY_PREFIX) else str(self._place(given.file))
            written, usual = read_prompt(address, given.key, self._read)
            if given.role and not isinstance(written, str):
                raise Unresolved(Mistake((*key, "role"), "is for one text, and the file holds messages."))
            source = Source(
                to=address,
                key=given.key,
                role=(given.role or "system") if isinstance(written, str) else None,
                braces=given.braces or braces_of(texts_in(written), (), usual or "double"),
                variables=given.variables,
            )
            messages: list[Message] = messages_from(written, source)
            if given.history:
                messages.insert(-1, {"role": "placeholder", "content": f"{{{{{given.history}}}}}"})
            return source, [Turn.of(message) for message in messages]
        except ValidationError as error:
            raise Unresolved(*mistakes_in(error, key, Reference)) from None

    def _model(self, fields: Mapping[str, Any], name: str) -> tuple[dict[str, Any], SettingsSource]:
        """What the space states outranks what the file holds."""
        stated = {key: value for key, value in fields.items() if key != "settings"}
        given = {"file": fields["settings"]} if isinstance(fields["settings"], str) else fields["settings"]
        try:
            source = SettingsSource.model_validate(given)
        except ValidationError as error:
            raise Unresolved(*mistakes_in(error, (name, "settings"), SettingsSource)) from None
        file = PromptFile(self._place(source.file), self._read)
        if not isinstance(value_at(file.document, key_path(file.document, source.key)), dict):
            raise Unresolved(
                Mistake((name, "settings"), f"names no mapping in {file.path}. Check its `key`.")
            )
        read = read_settings(file, source)
        if "model" not in read | stated and "function" not in stated:
            raise Unresolved(Mistake((name, "model"), f"is missing, and {file.path} names none. Add it."))
        params = stated.get("params") or {}
        if not isinstance(params, Mapping):
            raise Unresolved(Mistake((name, "params"), "must hold `name: value` pairs."))
        overridden = [*(key for key in FIELDS if key in stated), *params]
        followed = {key: value for key, value in read.items() if key not in overridden}
        known = {"file": str(file.path), "read": redact_settings(read), "overridden": overridden}
        return with_settings(stated, followed), source.model_copy(update=known)


def _with_slot(space: Space, name: str) -> Space:
    """The application's file holds plain text. The option that it has now becomes the baseline's."""
    options = space.slots[name]
    found = [option for option in options if option and sum(t.count(option) for t in space.templates) == 1]
    if not found:
        return space
    current = max(found, key=len)

    def slotted(text: str) -> str:
        return text.replace(current, f"{{{{{name}}}}}")

    def turns(prompt: list[Turn]) -> list[Turn]:
        return [turn.model_copy(update={"content": slotted(turn.content)}) for turn in prompt]

    tools = list(with_descriptions(space.target.tools, lambda _, text: slotted(text)))
    return space.model_copy(
        update={
            "prompt": turns(space.prompt),
            "prompts": {key: turns(prompt) for key, prompt in space.prompts.items()},
            "target": space.target.model_copy(update={"tools": tools}),
            "slots": space.slots | {name: [current, *(option for option in options if option != current)]},
        }
    )
