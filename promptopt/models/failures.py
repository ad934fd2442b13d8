"""Why an attempt failed, in the terms that decide what to do next."""

from collections.abc import Mapping
from typing import Literal

from promptopt.errors import CallFailed
from promptopt.models.request import Reply

TOO_LONG = "the request is longer than the model's context"
FILTERED = "the provider's content filter refused it"

Kind = Literal[
    "throttled",  # slow down, then try again
    "overloaded",  # slow down, and give up sooner: it may be an outage
    "timeout",  # try again, with fewer calls in flight if it keeps happening
    "transient",  # try again
    "empty",  # no content at all: a fault the first time, and the model's answer the second
    "reworded",  # the request has been changed to suit the model: try again at once
    "output_spent",  # the output limit was reached before any answer
    "overflow",  # this request is too long for the model
    "filtered",  # this request is against the provider's content policy
    "prompt_cut",  # it is too long, and the server answered a part of it
    "rejected",  # this request is wrong in some other way
    "denied",  # fatal, unless the same key has been working
    "fatal",  # no request can succeed
]


class PromptCut(CallFailed):
    """The server read only a part of the request."""


class Failure(Exception):
    def __init__(
        self,
        kind: Kind,
        cause: str,
        *,
        maybe_billed: bool = False,
        timed_out: bool = False,
        used: Reply | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(cause)
        self.kind = kind
        self.timed_out = timed_out or kind == "timeout"
        """Here or at a gateway, perhaps because the reply was so long."""
        self.maybe_billed = maybe_billed or self.timed_out
        """The provider may have done the work."""
        self.used = used or Reply("")
        """The provider's count of that work, if it sent one."""
        self.headers = headers or {}
