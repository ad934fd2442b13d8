"""Why the last search in a run's folder ended with no decision."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from promptopt.files import write_atomically
from promptopt.results import FORMAT_VERSION, Record
from promptopt.spec.redaction import redact
from promptopt.store.folder import RunFolder

STOPPED = "stopped.json"


class Stop(Record):
    format_version: int = FORMAT_VERSION
    reason: str = "It was interrupted."
    failed: bool = False
    """False for Ctrl-C or a signal."""
    audit: dict[str, Any] | None = None


def last_stop(folder: RunFolder) -> Stop | None:
    try:
        return Stop.model_validate_json((folder.path / STOPPED).read_bytes())
    except (OSError, ValueError):
        # A search that is killed outright leaves no word.
        return None if folder.finished else Stop()


@contextmanager
def recording_stops(folder: RunFolder, audit: Callable[[], dict[str, Any] | None]) -> Iterator[None]:
    (folder.path / STOPPED).unlink(missing_ok=True)
    try:
        yield
    except BaseException as error:
        why = {"reason": redact(str(error)), "failed": True} if isinstance(error, Exception) else {}
        # A full disk may be why the search stopped, and its own message says so.
        with suppress(OSError):
            stop = Stop.model_validate({"audit": audit(), **why})
            write_atomically(folder.path / STOPPED, stop.model_dump_json(indent=1) + "\n")
        raise
