"""Logged chat messages of the common layouts, as messages in OpenAI's."""

import json
from typing import Any

from promptopt.records import Message

INSTRUCTION_ROLES = ("system", "developer")
ROLES = {
    **{role: role for role in (*INSTRUCTION_ROLES, "user", "assistant", "tool", "function")},
    **{"human": "user", "gpt": "assistant", "ai": "assistant", "model": "assistant", "bot": "assistant"},
}
LISTS = ("messages", "conversations", "conversation", "contents", "chat", "input", "inputs", "prompt")
"""The keys under which logs keep a conversation."""
SENT_FIELDS = ("name", "tool_calls", "tool_call_id", "function_call", "reasoning_content", "cache_control")
"""A log's own fields, such as a timestamp, are left out: providers reject what they do not know."""


class _Unreadable(Exception):
    """Not a chat message, or one with an image or a file."""


def turns_in(cell: str) -> list[Message] | None:
    """A cell's chat messages; None unless it holds a list of them, all of text or tool use."""
    try:
        turns = json.loads(cell.strip() or "[]")
        if isinstance(turns, dict):
            turns = next((turns[name] for name in LISTS if isinstance(turns.get(name), list)), None)
        return _joined([m for turn in turns for m in _messages(turn)]) if isinstance(turns, list) else None
    except (_Unreadable, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _messages(turn: dict[str, Any]) -> list[Message]:
    # LangChain keeps a message's fields under `data` or `kwargs`.
    turn = turn | (turn.get("data") or turn.get("kwargs") or {})
    if turn.get("type") == "reasoning":
        return []
    if used := _tool_use(turn):
        return [used]
    role = ROLES[str(turn.get("role") or turn.get("from") or turn.get("type")).strip().lower()]
    content = next((turn[name] for name in ("content", "value", "parts", "text") if turn.get(name)), "")
    parts = content if isinstance(content, list) else [content]
    parts = [part for part in parts if isinstance(part, str) or part.get("type") != "thinking"]
    uses = [None if isinstance(part, str) else _tool_use(part) for part in parts]
    texts = [_text(part) for part, use in zip(parts, uses, strict=True) if use is None]
    own = {"role": role, "content": "\n".join(texts), **{f: turn[f] for f in SENT_FIELDS if turn.get(f)}}
    if "tool_calls" in own:
        own["tool_calls"] = [
            c if "function" in c else _call(c["id"], c["name"], c["args"]) for c in own["tool_calls"]
        ]
    tool_turns = [use for use in uses if use]
    said = [own] if texts or not tool_turns else []
    return [*said, *tool_turns] if role == "assistant" else [*tool_turns, *said]


def _text(part: str | dict[str, Any]) -> str:
    text = part if isinstance(part, str) else part.get("text")
    if not isinstance(text, str):
        raise _Unreadable
    return text


def _tool_use(part: dict[str, Any]) -> Message | None:
    """From Anthropic's blocks, the Responses API's items and Gemini's parts."""
    kind = part.get("type")
    if kind in ("tool_use", "function_call"):
        call = _call(
            part.get("call_id") or part["id"], part["name"], part.get("input", part.get("arguments"))
        )
    elif asked := part.get("functionCall"):
        call = _call(asked.get("id") or asked["name"], asked["name"], asked.get("args"))
    elif kind in ("tool_result", "function_call_output"):
        result = part.get("content") or part.get("output") or ""
        text = "\n".join(map(_text, result if isinstance(result, list) else [result]))
        return {"role": "tool", "tool_call_id": part.get("tool_use_id") or part["call_id"], "content": text}
    elif given := part.get("functionResponse"):
        text = json.dumps(given.get("response"), ensure_ascii=False)
        return {"role": "tool", "tool_call_id": given.get("id") or given["name"], "content": text}
    else:
        return None
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _call(identifier: str, name: str, arguments: Any) -> dict[str, Any]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, ensure_ascii=False)
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": text}}


def _joined(messages: list[Message]) -> list[Message]:
    """Calls that were made together are one message, which their results follow."""
    joined: list[Message] = []
    for turn in messages:
        if joined and joined[-1]["role"] == "assistant" and "tool_calls" in turn and not turn["content"]:
            joined[-1] = joined[-1] | {"tool_calls": [*joined[-1].get("tool_calls", ()), *turn["tool_calls"]]}
        else:
            joined.append(turn)
    return joined
