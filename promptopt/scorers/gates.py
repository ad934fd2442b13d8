"""The free checks that every answer must pass, in a search and in production."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from promptopt.errors import InputError
from promptopt.records import EMPTY, REFUSED, Answer
from promptopt.scorers.formats import json_checker
from promptopt.scorers.language import known_language, other_language
from promptopt.spec.space import Gates

GateName = Literal["refused", "empty", "cut_off", "format", "language", "rude", "model_down"]

_VISIBLE = re.compile(r"[^\s\x00-\x1f\u200b-\u200f\u2060\ufeff]")


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an answer did not pass."""

    gate: GateName
    detail: str

    def __str__(self) -> str:
        return f"{self.gate}: {self.detail}"


class FreeGates:
    def __init__(self, gates: Gates, json_schema: Mapping[str, Any] | None = None) -> None:
        wants_json = gates.format == "json" or json_schema is not None
        self._json_fault = json_checker(json_schema) if wants_json else None
        self._language = known_language(gates.language) if gates.language else None
        try:
            self._pattern = re.compile(gates.pattern) if gates.pattern else None
        except re.error as error:
            raise InputError(f"pattern: {gates.pattern!r} is not a regular expression: {error}") from None

    def failures(self, answer: Answer) -> list[Reason]:
        if answer.refusal:
            return [Reason("refused", f"{REFUSED} ({answer.refusal})")]
        text = answer.text
        reasons = [Reason("cut_off", "it was cut off at the token limit")] if answer.cut_off else []
        # The other gates are about text, and a tool call is a whole answer without any.
        if answer.tool_calls:
            return reasons
        if not _VISIBLE.search(text):
            return [Reason("empty", EMPTY), *reasons]
        if self._json_fault and (fault := self._json_fault(text)):
            reasons.append(Reason("format", fault))
        if self._pattern and not self._pattern.search(text):
            reasons.append(Reason("format", f"it does not contain the pattern {self._pattern.pattern}"))
        if self._language and (found := other_language(text, self._language)):
            reasons.append(
                Reason("language", f"it is not in {self._language} (the likeliest language is {found})")
            )
        return reasons
