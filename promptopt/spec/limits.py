"""How large an input may be. Each limit is far above real use, and is checked before the memory is spent."""

from pathlib import Path
from typing import Any

from promptopt.errors import InputError

MEGABYTE = 1_000_000
TABLE_BYTES = 250 * MEGABYTE
"""On disk, and again once unpacked."""
WHOLE_JSON_BYTES = 50 * MEGABYTE
"""A JSON table is parsed in one piece."""
DOCUMENT_BYTES = 2 * MEGABYTE
"""A space, a prompt or a config file."""
DOCUMENT_VALUES = 200_000
ROWS = 500_000
COLUMNS = 2_000
CELLS = 5_000_000
CELL_CHARACTERS = 1_000_000
LINES = 5_000_000
"""Empty ones included."""
LINE_CHARACTERS = 5_000_000
DEPTH = 50


def past_limit(where: object, limit: int, unit: str, fix: str = "Use a sample of the rows.") -> InputError:
    return InputError(f"{where} is past the limit of {limit:,} {unit}. {fix}")


def too_deep(where: object) -> InputError:
    return past_limit(where, DEPTH, "levels of nesting", "Flatten it.")


def check_file(path: Path, limit: int, fix: str = "Use a sample of the rows.") -> None:
    # A pipe or a device has no size, and might never end.
    if not path.is_file():
        state = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {state}. Check the path.")
    if path.stat().st_size > limit:
        raise past_limit(path, limit // MEGABYTE, "MB", fix)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEPTH + 1):
        held = (item.values() if isinstance(item, dict) else item for item in level if _is_nested(item))
        level = [child for children in held for child in children]
        if not level:
            return False
    return True


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)
