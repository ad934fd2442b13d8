"""The files that ship with promptopt."""

from pathlib import Path

from promptopt.errors import InputError
from promptopt.spec.names import quoted, suggestion

_PACKAGE = Path(__file__).resolve().parents[1]
_EXAMPLE_PREFIX = "example:"


def example_space() -> Path:
    """A wheel holds a copy of the checkout's `search_spaces` and `anchors`."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / "search_spaces" / "example.yaml"


def space_file(given: str | Path) -> Path:
    """`example:NAME` stands for a space that ships with promptopt."""
    name = str(given).removeprefix(_EXAMPLE_PREFIX)
    if name == str(given):
        return Path(given)
    shipped = {path.stem: path for path in sorted(example_space().parent.glob("*.yaml"))}
    if name not in shipped:
        raise InputError(f"There is no example {quoted(name)}. {suggestion(name, shipped, 'examples')}")
    return shipped[name]
