"""The descriptions inside tools' definitions, which are the part of them that can be tuned."""

from collections.abc import Callable, Iterable
from typing import Any

from promptopt.records import Tool

_LAYOUT_KEYS = ("function", "parameters", "properties")


def name_of(tool: Tool) -> str | None:
    function = tool.get("function")
    return function.get("name") if isinstance(function, dict) else None


def with_descriptions(tools: Iterable[Tool], change: Callable[[str, str], str]) -> tuple[Tool, ...]:
    """`change` gets each description's name, such as tools.lookup.order_id, and its text."""

    def walk(value: Any, name: str, in_properties: bool = False) -> Any:
        if isinstance(value, list):
            return [walk(item, f"{name}.{index}") for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        walked = {}
        for key, item in value.items():
            if key == "description" and isinstance(item, str):
                walked[key] = change(name, item)
            elif key in _LAYOUT_KEYS and not in_properties:
                walked[key] = walk(item, name, key == "properties")
            else:
                walked[key] = walk(item, f"{name}.{key}")
        return walked

    return tuple(walk(tool, f"tools.{name_of(tool)}") for tool in tools)


def descriptions(tools: Iterable[Tool]) -> dict[str, str]:
    found: dict[str, str] = {}
    with_descriptions(tools, found.setdefault)
    return found
