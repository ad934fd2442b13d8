"""The files that ship with promptopt."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


def example_space() -> Path:
    """A wheel holds a copy of the checkout's `search_spaces` and `anchors`."""
    in_wheel = _PACKAGE / "bundled"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / "search_spaces" / "example.yaml"
