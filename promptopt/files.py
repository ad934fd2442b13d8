"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace the file when the block ends. Links and permissions are kept."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def rewrite(path: Path, content: bytes) -> None:
    """For a user's file, which keeps its owner and its hard links. Only writing in place keeps those."""
    if not path.exists():
        write_atomically(path, content)
        return
    status = path.stat()
    if status.st_nlink == 1:
        with suppress(PermissionError), replacing(path) as stream:
            if hasattr(os, "fchown"):
                os.fchown(stream.fileno(), status.st_uid, status.st_gid)
            stream.write(content)
            return
    with path.open("r+b") as stream:
        stream.write(content)
        stream.truncate()


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as stream:
        stream.write(content.encode() if isinstance(content, str) else content)
