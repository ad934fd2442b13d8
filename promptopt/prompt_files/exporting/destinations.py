"""Where a winner can go: a key in a file, or the MLflow prompt registry."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.sources import locate as prompts
from promptopt.sources.formats import ConfigFile
from promptopt.spec.documents import KeyPath, dotted, key_path, known_part, value_at
from promptopt.spec.names import nearest, quoted
from promptopt.spec.space import Origin

TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".prompt", ".tmpl", ".j2", ".jinja", ".jinja2")


class FileDestination:
    def __init__(self, path: Path, key: str | None, origin: Origin | None, *, with_settings: bool) -> None:
        self.file = ConfigFile(path)
        self.text_only = self.file.format == "text"
        document = self.file.document
        same_file = origin is not None and Path(origin.to).resolve() == path.resolve()
        origin_key = key_path(document, origin.key) if origin else None
        if key is None and origin_key and (same_file or value_at(document, origin_key) is not None):
            key = dotted(origin_key)
        self.key: KeyPath = prompts.prompt_path(document, path, key)
        if not self.key and not document and (with_settings or self.file.format == "toml"):
            self.key = () if self.text_only else (prompts.MESSAGES,)
        self.existing = value_at(document, self.key)
        self.like_origin = self.key == origin_key
        self.is_origin = same_file and self.like_origin
        self.name = f"{path} at {quoted(dotted(self.key))}" if self.key else str(path)

    def check_replaceable(self, holds_prompt: bool) -> None:
        """Nothing but a prompt is ever overwritten."""
        path, existing = self.file.path, self.existing
        if existing in (None, "", [], {}) or holds_prompt:
            return
        if self.text_only and not self.is_origin and path.suffix.lower() not in TEXT_SUFFIXES:
            raise InputError(
                f"{path} is not YAML, JSON, TOML or a prompt's text, and an export would replace all of it. "
                "Export to a .txt file, and have the application read that."
            )
        if not isinstance(existing, str) and not prompts.is_messages(existing):
            raise InputError(
                f"{self.name} holds something other than a text or messages, which would be lost."
                + (prompts.likely_keys(existing, self.key) or " Give another --key.")
            )

    def notes(self, value: prompts.Prompt) -> list[str]:
        if isinstance(self.existing, str) and self.existing and not isinstance(value, str):
            return [f"{self.name} held a text and now holds messages. For one message's text, give --role."]
        known, parent = known_part(self.file.document, self.key)
        if known == self.key or not isinstance(parent, dict) or not parent:
            return []
        close = nearest(str(self.key[len(known)]), parent)
        return [
            f"{quoted(dotted(self.key))} is a new key." + (f" Did you mean {quoted(close)}?" if close else "")
        ]

    def write(self, value: prompts.Prompt, settings: Mapping[str, Any]) -> tuple[str, list[str]]:
        """`settings` are by key. Returns where it went, and the diff."""
        self.file.update(self.key, value)
        for key, setting in settings.items():
            path = key_path(self.file.document, key)
            if not path or self.key[: len(path)] == path or (self.key and path[: len(self.key)] == self.key):
                raise InputError(f"--setting names {quoted(key)}, which holds the prompt. Give another key.")
            self.file.replace(path, setting)
        self.file.save()
        return str(self.file.path), self.file.diff()

    def holds(self, key: str) -> Any:
        return value_at(self.file.document, key_path(self.file.document, key))


class RegistryDestination:
    text_only = False

    def __init__(self, uri: str, alias: str | None, origin: Origin | None) -> None:
        from promptopt.sources.registry import load_prompt

        self.name, self.alias = uri, alias
        self.is_origin = self.like_origin = origin is not None and _prompt_name(origin.to) == _prompt_name(
            uri
        )
        # A numbered version never changes, so it cannot show that someone has moved on.
        live = origin.to if origin and self.is_origin else uri
        try:
            self.existing: Any = load_prompt(re.sub(r"(?<!:)/\d+$", "", live))
        except InputError:
            self.existing = None

    def write(self, value: prompts.Prompt) -> tuple[str, list[str]]:
        from promptopt.sources.registry import register_prompt

        version = register_prompt(self.name, value, self.alias)
        diff = difflib.unified_diff(_lines(self.existing or []), _lines(value), lineterm="")
        return version, list(diff)[2:]


def _prompt_name(uri: str) -> str:
    return re.sub(r"(?<!:)[/@][^/@]*$", "", uri)


def _lines(prompt: prompts.Prompt) -> list[str]:
    if isinstance(prompt, str):
        return prompt.split("\n")
    return [line for turn in prompt for line in (f"[{turn['role']}]", *turn["content"].split("\n"))]
