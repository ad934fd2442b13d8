"""The part of a prompt that one destination holds, and what that leaves out."""

from dataclasses import dataclass
from typing import Any

from promptopt.errors import InputError
from promptopt.records import Message
from promptopt.results import Prompt
from promptopt.sources import locate as prompts
from promptopt.spec.braces import single_names, single_style, to_braces
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.space import Braces, Origin, TargetModel
from promptopt.spec.template import variables

BRACES: tuple[Braces, ...] = ("double", "format", "single")
SENT_SETTINGS = ("model", "api_base", "temperature", "max_tokens")
"""The target's fields that change a request. Its prices and rate limits do not."""


@dataclass(frozen=True)
class Part:
    role: str | None
    """One message's text, or else all the messages."""
    braces: Braces
    appended: int = 0
    holds_placeholder: bool = True
    """False when the application puts in the earlier turns by itself."""

    def of(self, prompt: Prompt) -> prompts.Prompt:
        """As the destination writes it."""
        held = [prompt.messages[index] for index in self._held(prompt.messages)]
        written = [turn | {"content": to_braces(turn["content"], self.braces)} for turn in held]
        if self.role is None:
            return written
        # A message that the search deleted is an empty text.
        return written[0]["content"] if written else ""

    def left_out(self, baseline: Prompt, winner: Prompt) -> list[str]:
        """The roles of the changed messages that this part does not hold."""
        before, after = (self._others(prompt.messages) for prompt in (baseline, winner))
        changed = [turn for turn in (*after, *before) if before.count(turn) != after.count(turn)]
        return list(dict.fromkeys(turn["role"] for turn in changed))

    def is_in(self, existing: Any, prompt: Prompt) -> bool:
        """Whether a destination holds this prompt, space around its texts aside."""
        if self.role and existing and prompts.is_messages(existing):
            existing = "".join(existing[index]["content"] for index in self._held(existing))
        return _bare(existing) == _bare(self.of(prompt))

    def within(self, existing: Any, prompt: Prompt) -> prompts.Prompt:
        """The new value. One role's text goes into its own message, where the destination has several."""
        part = self.of(prompt)
        if not (isinstance(part, str) and existing and prompts.is_messages(existing)):
            return part
        messages = list(existing)
        held = self._held(messages)
        at = held[0] if held else len(messages) if self.role == "user" else 0
        messages[at : at + len(held)] = [{"role": self.role, "content": part}] if part else []
        return messages

    def _held(self, messages: list[Message]) -> list[int]:
        if self.role is None:
            own_turns = enumerate(messages[: len(messages) - self.appended])
            return [at for at, turn in own_turns if self.holds_placeholder or turn["role"] != "placeholder"]
        own = [index for index, turn in enumerate(messages) if turn["role"] == self.role]
        # Earlier user turns are worked examples.
        return own[-1:] if self.role == "user" else own[:1]

    def _others(self, messages: list[Message]) -> list[Message]:
        held = self._held(messages)
        return [turn for index, turn in enumerate(messages) if index not in held]


def _bare(value: Any) -> Any:
    if prompts.is_messages(value):
        return [(turn["role"], turn["content"].strip()) for turn in value if turn["content"].strip()]
    return value.strip() if isinstance(value, str) else value


def role_held(existing: Any, baseline: Prompt, winner: Prompt) -> str | None:
    """The role whose text a destination now holds."""
    roles = dict.fromkeys(turn["role"] for turn in baseline.messages)
    parts = (Part(role, braces) for role in roles for braces in BRACES)
    if not isinstance(existing, str) or not existing.strip():
        return None
    return next((p.role for p in parts if p.is_in(existing, baseline) or p.is_in(existing, winner)), None)


def only_changed_role(baseline: Prompt, winner: Prompt, where: object) -> str:
    for turn in (*winner.messages, *baseline.messages):
        if not Part(turn["role"], "double").left_out(baseline, winner):
            return turn["role"]
    raise InputError(
        f"{where} can hold one text, and the search changed several messages. Export them to a "
        "YAML, JSON or TOML file, or write each to its own file with --role and --partial."
    )


def check_role(role: str, baseline: Prompt, winner: Prompt) -> None:
    roles = dict.fromkeys(turn["role"] for turn in (*baseline.messages, *winner.messages))
    if role not in roles:
        raise InputError(f"The prompt has no {quoted(role)} message. {suggestion(role, roles, 'roles')}")


def braces_held(existing: Any, winner: Prompt, origin: Origin | None) -> Braces:
    """How the application writes variables: as the destination does now, or else as the origin did."""
    usual = origin.braces if origin else "double"
    messages = existing if prompts.is_messages(existing) else [{"content": existing}]
    texts = [turn["content"] for turn in messages if isinstance(turn["content"], str)]
    names = set(variables(*(turn["content"] for turn in winner.messages)))
    if names.intersection(variables(*texts)):
        return "double"
    return single_style(texts) if usual == "double" and names.intersection(single_names(texts)) else usual


def changed_settings(winner: Prompt, target: TargetModel | None) -> dict[str, Any]:
    """What the winner sends that the baseline did not, by the request's own names. None is unset."""
    before = target.model_dump(mode="json") if target else {}
    old, new = (_sent(fields) for fields in (before, before | winner.settings))
    return {name: new.get(name) for name in new | old if new.get(name) != old.get(name)}


def _sent(fields: dict[str, Any]) -> dict[str, Any]:
    return {**{name: fields.get(name) for name in SENT_SETTINGS}, **fields.get("params", {})}
