"""Token counts from the length of a text, for when no provider has counted."""

import json
from collections.abc import Iterable

from promptopt.models.request import Reply, Request
from promptopt.records import Message

_BYTES_A_TOKEN = 4


def tokens_in(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_A_TOKEN)


def estimate_tokens(messages: Iterable[Message]) -> int:
    return sum(
        tokens_in(f"{turn.get('content') or ''}{turn.get('tool_calls') or ''}") + 4 for turn in messages
    )


def input_tokens(request: Request) -> int:
    parts = filter(None, (request.tools, request.model.reply_schema))
    return estimate_tokens(request.messages) + sum(tokens_in(json.dumps(part, default=str)) for part in parts)


def output_tokens(reply: Reply) -> int:
    return tokens_in(reply.text) + sum(tokens_in(str(call)) for call in reply.tool_calls)


def most_input_tokens(request: Request) -> int:
    """A token is at least one byte. The margin is for the chat template, and a preamble about tools."""
    model = request.model
    has_preamble = model.params or request.tools or model.reply_schema
    margin = 512 + len(json.dumps(model.params, default=str)) if has_preamble else 64
    return input_tokens(request) * _BYTES_A_TOKEN + margin


def fewest_input_tokens(request: Request) -> float:
    """What any tokenizer would make of the text at the least: about one a word."""
    text = " ".join(str(turn.get("content") or "") for turn in request.messages)
    return 0.9 * min(len(text.split()), len(text) / _BYTES_A_TOKEN)
