"""What goes to a model and what comes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from promptopt.records import Message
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


Transport = Callable[[Request], Awaitable[Reply]]
"""Makes one attempt at one call."""
