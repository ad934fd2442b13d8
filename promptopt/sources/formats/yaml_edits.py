"""Edits to YAML text. Each function offers drafts, the most natural first; the caller reads them back."""

import json
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

from promptopt.spec.documents import KeyPath

NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
ANCHOR = re.compile(r"(?:&\S+\s*)?")
COMMENT = re.compile(r"[ \t]+#.*")
BLOCK_STYLES = ("|", ">")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = '"' if NEEDS_ESCAPE.search(data) else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def block(value: Any, margin: int = 0) -> str:
    """A list or a mapping as whole lines."""
    lines = yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=sys.maxsize)
    return re.sub(r"(?m)^(?=.)", " " * margin, lines.removesuffix("...\n"))


def flow(value: Any) -> str:
    """Any value on one line."""
    if isinstance(value, float):
        # YAML 1.1 reads JSON's 1e-05 as text.
        return block(value).strip()
    return NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def with_value(text: str, key: KeyPath, value: Any) -> Iterator[str]:
    """Only the key's last step may be new."""
    root = yaml.compose(text, yaml.CBaseLoader)
    if root is None:
        before = text if text.endswith("\n") or not text else f"{text}\n"
        yield from (before + block(value), f"{before}{flow(value)}\n")
        return
    parent = _node_at(root, key[:-1]) if key else None
    node = _node_at(root, key)
    if node is not None:
        yield from _replaced(text, node, _column(parent), value)
    elif isinstance(parent, yaml.MappingNode):
        yield from _with_entry(text, parent, {key[-1]: value})


def with_items(text: str, key: KeyPath, replaced: slice, items: list[Any]) -> Iterator[str]:
    node = _node_at(yaml.compose(text, yaml.CBaseLoader), key)
    if not isinstance(node, yaml.SequenceNode) or node.flow_style:
        return
    first = node.value[0].start_mark.index
    dash = text.rfind("-", 0, first)
    line_start = text.rfind("\n", 0, dash) + 1
    ends = [line_start, *(_next_line(text, _end(text, item)) for item in node.value)]
    before, after = text[: ends[replaced.start]], text[ends[replaced.stop] :]
    gap = "\n" if before and not before.endswith("\n") else ""
    margin = dash - line_start
    yield before + gap + (block(items, margin) if items else "") + after
    yield before + gap + "".join(f"{' ' * margin}- {flow(item)}\n" for item in items) + after


def _node_at(node: yaml.Node | None, key: KeyPath) -> yaml.Node | None:
    for step in key:
        if isinstance(node, yaml.MappingNode):
            node = next((child for name, child in node.value if name.value == step), None)
        else:
            node = node.value[step] if isinstance(node, yaml.SequenceNode) else None
    return node


def _column(parent: yaml.Node | None) -> int:
    """Where the parent's keys or dashes stand."""
    if isinstance(parent, yaml.MappingNode) and parent.value:
        return int(parent.value[0][0].start_mark.column)
    return int(parent.start_mark.column) if parent else 0


def _end(text: str, node: yaml.Node) -> int:
    """The parser's own end takes in the blank lines and comments that follow a block."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return max(_end(text, part) for part in (last if isinstance(last, tuple) else [last]))
    end = int(node.end_mark.index)
    source = text[node.start_mark.index : end]
    if isinstance(node, yaml.ScalarNode) and node.style in BLOCK_STYLES:
        keeps_blank_lines = node.value.endswith("\n\n")
        kept = source.removesuffix("\n") if keeps_blank_lines else re.sub(r"\n\s*\Z", "", source)
        return end - len(source) + len(kept)
    return end


def _next_line(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)


def _replaced(text: str, node: yaml.Node, column: int, value: Any) -> Iterator[str]:
    start = node.start_mark.index + len(ANCHOR.match(text, node.start_mark.index)[0])  # type: ignore[index]
    end = _end(text, node)
    before, source, after = text[:start], text[start:end], text[end:]
    style = node.style if isinstance(node, yaml.ScalarNode) else None
    margin = column + 2
    if style in BLOCK_STYLES:
        found = COMMENT.search(source.partition("\n")[0])
        margin = len(own[1]) if (own := re.search(r"\n( +)\S", source)) else margin
    else:
        found = COMMENT.match(after)
        after = after[found.end() :] if found else after
    comment = found[0] if found else ""
    if before.endswith((":", "-")):
        before += " "
    if isinstance(value, list | dict) and value:
        lines = block(value, margin if before.strip() else 0).removesuffix("\n")
        opening = f"{before.rstrip()}{comment}\n" if before.strip() else before
        yield opening + lines + (after or "\n")
    for spelling in _spellings(value, style, margin, margin - column):
        first, newline, rest = spelling.partition("\n")
        yield before + first + comment + newline + rest + (after or newline)
    if not isinstance(node, yaml.ScalarNode):
        # A block list may stand at its key's own column, where nothing else can.
        yield f"{before.rstrip()} {flow(value)}{comment}{after}"


def _spellings(value: Any, style: str | None, margin: int, step: int) -> Iterator[str]:
    if isinstance(value, str) and not NEEDS_ESCAPE.search(value):
        if style == ">":
            wrap = textwrap.TextWrapper(100 - margin, break_long_words=False, break_on_hyphens=False)
            folded = "\n\n".join(map(wrap.fill, value.removesuffix("\n").split("\n")))
            yield _block_scalar(">", folded + value[len(value.rstrip("\n")) :], margin, step)
        if value.strip() and (style in BLOCK_STYLES or ("\n" in value and style != '"')):
            yield _block_scalar("|", value, margin, step)
        elif style == "'":
            yield "'" + value.replace("'", "''") + "'"
        elif not style and block([value]) == f"- {value}\n":
            yield value
    yield flow(value)


def _block_scalar(style: str, text: str, margin: int, step: int) -> str:
    indent = str(step) if text.lstrip("\n").startswith((" ", "\t")) else ""
    chomp = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
    lines = re.sub(r"(?m)^(?=.)", " " * margin, text.removesuffix("\n"))
    return f"{style}{indent}{chomp}\n{lines}"


def _with_entry(text: str, parent: yaml.MappingNode, entry: dict[Any, Any]) -> Iterator[str]:
    [(name, value)] = entry.items()
    line = f"{flow(name)}: {flow(value)}"
    if parent.flow_style:
        at = _end(text, parent.value[-1][1]) if parent.value else parent.end_mark.index - 1
        yield text[:at] + (", " if parent.value else "") + line + text[at:]
        return
    at = _next_line(text, _end(text, parent))
    before = text[:at] if text[:at].endswith("\n") else f"{text[:at]}\n"
    yield before + block(entry, _column(parent)) + text[at:]
    yield f"{before}{' ' * _column(parent)}{line}\n{text[at:]}"
