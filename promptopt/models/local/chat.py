"""Turns chat messages into a model's tokens."""

import re
from collections.abc import Sequence
from typing import NoReturn

from jinja2 import Template, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from promptopt.models.local.checkpoint import Checkpoint
from promptopt.records import Message

Tokens = tuple[str, ...]


class Chat:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._tokenizer = checkpoint.tokenizer
        settings = checkpoint.document("tokenizer_config.json")
        self._named_tokens = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and value
        }
        self._template = self._compile(settings.get("chat_template"))
        added = self._tokenizer.get_added_tokens_decoder().values()
        special = [re.escape(token.content) for token in added if token.special]
        self._special = re.compile("|".join(special) or "(?!)")

    def tokens(self, messages: Sequence[Message]) -> Tokens:
        """The prompt for the next reply. A model with no chat template gets the texts as paragraphs."""
        turns = [self._turn(message) for message in messages]
        if self._template is None:
            return self._encode("\n\n".join(turn["content"] for turn in turns), add_special_tokens=True)
        try:
            text = self._template.render(messages=turns, add_generation_prompt=True, **self._named_tokens)
        except TemplateError as error:
            raise self._checkpoint.problem(f"its chat template refused the messages: {error}") from error
        return self._encode(text)

    def first_tokens(self, word: str) -> set[int]:
        """The ids with which a reply of this word may start."""
        spellings = (space + form for space in ("", " ") for form in (word, word.capitalize()))
        return {self._tokenizer.encode(text, add_special_tokens=False).ids[0] for text in spellings}

    def _turn(self, message: Message) -> Message:
        # A zero-width space keeps a marker such as <|im_end|> in someone's text from ending the turn.
        content = self._special.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", message["content"])
        return {"role": "system" if message["role"] == "developer" else message["role"], "content": content}

    def _encode(self, text: str, add_special_tokens: bool = False) -> Tokens:
        # The tokenizer rejects half of an emoji, which JSON can hold.
        valid = text.encode(errors="replace").decode()
        ids = self._tokenizer.encode(valid, add_special_tokens=add_special_tokens).ids
        return tuple(self._checkpoint.vocabulary[index] for index in ids)

    def _compile(self, source: str | list[dict[str, str]] | None) -> Template | None:
        file = self._checkpoint.folder / "chat_template.jinja"
        if file.exists():
            source = file.read_text(encoding="utf-8")
        if isinstance(source, list):
            source = {entry["name"]: entry["template"] for entry in source}.get("default")
        if source is None:
            return None
        # The template is code from the model's publisher.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            return sandbox.from_string(source, {"raise_exception": _refuse})
        except TemplateError as error:
            raise self._checkpoint.problem(f"its chat template is unreadable: {error}") from error


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)
