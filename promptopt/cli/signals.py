"""Ending a command in good order, however it is told to stop."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

# Windows has no SIGHUP.
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Treat `kill` and a closed terminal as Ctrl-C. A signal that `nohup` ignores stays ignored."""
    before = {stop: handler for stop in _STOPS if (handler := signal.getsignal(stop)) != signal.SIG_IGN}

    def interrupt(*_: object) -> None:
        # A closing terminal and its shell each send one, and the second must not cut the clean-up short.
        for stop in before:
            signal.signal(stop, lambda *_: None)
        raise KeyboardInterrupt

    for stop in before:
        signal.signal(stop, interrupt)
    try:
        yield
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
