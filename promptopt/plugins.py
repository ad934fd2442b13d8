"""Finding a package's implementations, so that a new one is a new file and no list."""

import functools
import pkgutil
from importlib import import_module
from typing import Any


@functools.cache
def members(package: str, name: str) -> tuple[Any, ...]:
    """What the package's modules hold under this name."""
    found = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
    modules = (import_module(module.name) for module in found)
    return tuple(getattr(module, name) for module in modules if hasattr(module, name))
