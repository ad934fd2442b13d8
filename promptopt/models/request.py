"""What goes to a model and what comes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from promptopt.records import Message, Tool, ToolCall
from promptopt.spec.space import Model

Purpose = Literal["target", "judge", "writer", "audit", "gate"]


@dataclass(frozen=True, slots=True)
class Request:
    model: Model
    messages: Sequence[Message]
    purpose: Purpose
    sample: int = 0
    """Requests that differ only here are cached apart."""
    options: tuple[str, ...] = ()
    """For a local model: weigh these replies by token probability instead of writing one."""
    tools: Sequence[Tool] = ()


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """The visible text, without reasoning."""
    input_tokens: int = 0
    output_tokens: int = 0
    """Reasoning tokens included."""
    cut_off: bool = False
    refusal: str | None = None
    """Set when the provider will never answer this request: a content filter, too long a context."""
    version: str = ""
    """The model and version that the provider reported."""
    probabilities: Mapping[str, float] | None = None
    """For `Request.options`; they sum to 1, and `text` is the likeliest."""
    tool_calls: Sequence[ToolCall] = ()
    context: Any = None
    """What a target function's answer rests on."""
    cache_read_tokens: int = 0
    """The part of `input_tokens` that the provider read from its prompt cache."""
    cache_write_tokens: int = 0
    reported_usd: float = 0.0
    """The cost, where the provider states it."""
    run: str = field(default="", compare=False)
    """The run that paid for it. The client fills this in, and `time`."""
    time: float = field(default=0.0, compare=False)

    def __post_init__(self) -> None:
        # The cache gives calls back as plain lists.
        object.__setattr__(self, "tool_calls", tuple(map(ToolCall.of, self.tool_calls)))

    @property
    def has_content(self) -> bool:
        return bool(self.text or self.tool_calls)


Transport = Callable[[Request], Awaitable[Reply]]
"""Makes one attempt at one call."""
