"""YAML, read so that an unquoted `no` or `007` keeps its spelling until its use is known."""

import re
from typing import Any

import yaml

from promptopt.errors import InputError
from promptopt.spec import limits
from promptopt.spec.names import quoted

NULLS = ("", "~", "null", "Null", "NULL")
NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,30}|(?=\.[0-9]))(\.[0-9]*)?([eE][-+]?[0-9]+)?")
QUOTE_IT = "Put quotes around a text that starts with a brace or holds `: `."


class Unquoted(str):
    """A scalar that may be text, a number, a truth value or null."""


def compose(text: str, where: object) -> yaml.Node | None:
    """The document's nodes, each with its place in the text."""
    try:
        _check_size(text, where)
        return yaml.compose(text, yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, where) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise InputError(f"{where}, line {line}: a control character is not allowed. Delete it.") from None


def value_of(node: yaml.Node | None, where: object) -> Any:
    if node is None:
        return None
    if isinstance(node, yaml.ScalarNode):
        if node.tag.startswith("!"):
            # Such as `!include a.txt`, whose text is not the value.
            return {node.tag: node.value}
        return node.value if node.style else Unquoted(node.value)
    if isinstance(node, yaml.SequenceNode):
        return [value_of(item, where) for item in node.value]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, child in node.value:
        line = f"{where}, line {key.start_mark.line + 1}"
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{line}: YAML reads these braces as a mapping. {QUOTE_IT}")
        if key.value in own:
            raise InputError(f"{line}: {quoted(key.value)} is set twice. Keep one.")
        value = value_of(child, where)
        parents = value if isinstance(value, list) else [value]
        if key.value == "<<" and all(isinstance(parent, dict) for parent in parents):
            for parent in parents:
                merged = parent | merged
        else:
            own[key.value] = value
    return merged | own


def typed(value: Any) -> Any:
    """Unquoted scalars as JSON would have them. `no` and `007` stay text."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if value in NULLS:
        return None
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if number := NUMBER.fullmatch(value):
        return float(value) if any(number.groups()) else int(value)
    return str(value)


def line_of(node: yaml.Node, path: tuple[str | int, ...]) -> int:
    """The line of a key, or of its nearest parent that is in the text."""
    line = node.start_mark.line
    for step in path:
        if isinstance(node, yaml.MappingNode):
            entries = {key.value: (key, child) for key, child in node.value}
        else:
            items = node.value if isinstance(node, yaml.SequenceNode) else []
            entries = {index: (item, item) for index, item in enumerate(items)}
        if step not in entries:
            break
        start, node = entries[step]
        line = start.start_mark.line
    return int(line) + 1


def _check_size(text: str, where: object) -> None:
    """Measure the document as if its aliases were written out, without writing them out."""
    named: dict[str | None, tuple[int, int, int]] = {}
    open_nodes: list[tuple[str | None, int, int]] = []
    deepest = [0]
    values = characters = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, values, characters))
            deepest.append(0)
            # An alias to a node that is still open never ends.
            named[event.anchor] = (0, 0, limits.DEPTH + 1)
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_nodes.pop()
            height = deepest.pop() + 1
            named[anchor] = (values - values_before, characters - characters_before, height)
            deepest[-1] = max(deepest[-1], height)
        elif isinstance(event, yaml.ScalarEvent | yaml.AliasEvent):
            if isinstance(event, yaml.ScalarEvent):
                named[event.anchor] = (1, len(event.value), 0)
            more_values, more_characters, height = named.get(event.anchor, (0, 0, 0))
            values, characters = values + more_values, characters + more_characters
            deepest[-1] = max(deepest[-1], height)
        if len(open_nodes) + deepest[-1] > limits.DEPTH:
            raise limits.too_deep(where)
        if values > limits.DOCUMENT_VALUES:
            raise limits.past_limit(where, limits.DOCUMENT_VALUES, "values", "Aliases count in full.")
        if characters > limits.DOCUMENT_BYTES:
            raise limits.past_limit(where, limits.DOCUMENT_BYTES, "characters", "Aliases count in full.")


def _syntax_error(error: yaml.MarkedYAMLError, text: str, where: object) -> InputError:
    """The line itself is left out, as a config file may hold a secret."""
    if "nesting depth" in str(error.problem):
        return limits.too_deep(where)
    number = error.problem_mark.line if error.problem_mark else 0
    previous, line, *_ = ["", *text.split("\n"), "", ""][number:]
    if re.match(r" *\t", line):
        fix = "Indent with spaces, not tabs."
    elif "\xa0" in previous + line:
        fix = "Replace the no-break space here, or on the line before, with an ordinary one."
    elif line.startswith("```"):
        fix = "Delete the code fence."
    elif "escape" in str(error.problem) or "hexdecimal" in str(error.problem):
        fix = "Put single quotes around a text with a backslash."
    elif "another document" in str(error.problem):
        fix = "Keep one YAML document in the file."
    else:
        fix = f"Check the indentation and the quotes. {QUOTE_IT}"
    problem = str(error.problem).removeprefix("but ")
    return InputError(f"{where}, line {number + 1}: not valid YAML ({problem}). {fix}")
