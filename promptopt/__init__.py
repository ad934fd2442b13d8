"""Finds a prompt that is really better for its cost, or says that it found none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptopt.errors import CheckTripped as CheckTripped
    from promptopt.errors import InputError as InputError
    from promptopt.errors import PromptoptError as PromptoptError
    from promptopt.results import Result as Result
    from promptopt.spec.space import Space as Space
    from promptopt.stats.length import length_controlled as length_controlled

# Loaded on first use, so that a program pays only for the libraries behind what it calls.
_HOMES = {
    "CheckTripped": "errors",
    "InputError": "errors",
    "PromptoptError": "errors",
    "Result": "results",
    "Space": "spec.space",
    "length_controlled": "stats.length",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'promptopt' has no attribute {name!r}")
    return getattr(import_module(f"promptopt.{_HOMES[name]}"), name)
