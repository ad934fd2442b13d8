"""A page served on loopback, for as long as its owner keeps it open."""

import socket
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Self

from promptopt.errors import InputError, PromptoptError

LOOPBACK = "127.0.0.1"


@dataclass
class Page:
    """Use it in a `with` block, or call `close`."""

    url: str
    notes: list[str] = field(default_factory=list)
    """What the user should be told. Closing may add more."""
    is_up: Callable[[], bool] | None = None
    """None when the server is someone else's."""
    cleanup: ExitStack = field(default_factory=ExitStack, repr=False)

    def wait(self) -> None:
        """Block while our server runs."""
        if self.is_up:
            while self.is_up():
                time.sleep(0.5)
            raise PromptoptError("The server stopped.")

    def close(self) -> None:
        self.cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def claim_port(port: int | None) -> int:
    """The given port if it is free, or else with none given, any free one."""
    try:
        with socket.create_server((LOOPBACK, port or 0)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError):
        raise InputError(
            f"Port {port} is not free. Give another --port, or none to have one chosen."
        ) from None
