"""Why an attempt failed, in the terms that decide what to do next."""

from collections.abc import Mapping
from typing import Literal

Kind = Literal[
    "throttled",  # slow down, then try again
    "overloaded",  # slow down, and give up sooner: it may be an outage
    "timeout",  # try again, with fewer calls in flight if it keeps happening
    "transient",  # try again
    "empty",  # no content at all: a fault the first time, and the model's answer the second
    "reworded",  # the request has been changed to suit the model: try again at once
    "overflow",  # this request is too long for the model
    "filtered",  # this request is against the provider's content policy
    "rejected",  # this request is wrong in some other way
    "denied",  # fatal, unless the same key has been working
    "fatal",  # no request can succeed
]


class Failure(Exception):
    def __init__(
        self,
        kind: Kind,
        cause: str,
        *,
        maybe_billed: bool = False,
        tokens: tuple[int, int] = (0, 0),
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.maybe_billed = maybe_billed
        """The provider may have done the work, though no count of it reached us."""
        self.tokens = tokens
        """Input and output tokens, when the provider billed for the attempt and said so."""
        self.headers = headers or {}
