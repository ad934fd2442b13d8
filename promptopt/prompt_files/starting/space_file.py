"""A new search space, as a short file with comments."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from promptopt.sources.formats.yaml_edits import block
from promptopt.spec.code import split_reference
from promptopt.spec.space import LOCAL_PREFIX, REGISTRY_PREFIX, TRACES_PREFIX

COMMENTS = {
    "data": "One input a row. Paths are relative to this file.",
    "prompt": "The baseline is read from your file each time. {{name}} is a data column.",
    "target": "The model that your application calls, with the same settings.",
    "metric": "How an answer is scored.",
    "judge": "It compares answers by the rubric. Say there what a better answer is for you.",
    "writer": "A model edits the prompt. To keep clauses as they are: {locked: [Never promise a refund.]}",
    "budget": "The search stops at whichever comes first.",
}


def space_text(fields: Mapping[str, Any], folder: Path) -> str:
    """With its paths relative to `folder`."""
    sections = []
    for name, value in fields.items():
        entry = {name: _relative(value, name, folder)}
        if name in ("prompt", "budget"):
            text = yaml.safe_dump(
                entry, default_flow_style=None, sort_keys=False, allow_unicode=True, width=1000
            )
        else:
            text = block(entry)
        sections.append(f"# {COMMENTS[name]}\n{text}" if name in COMMENTS else text)
    return "\n".join(sections)


def _relative(value: Any, key: str, folder: Path) -> Any:
    if isinstance(value, list):
        return [_relative(item, "", folder) for item in value]
    if isinstance(value, dict) and key not in ("params", "json_schema"):
        return {name: _relative(item, name, folder) for name, item in value.items()}
    if not isinstance(value, str | Path) or str(value).startswith((REGISTRY_PREFIX, TRACES_PREFIX)):
        return value
    if key in ("data", "path", "file", "tools", "anchors"):
        return Path(os.path.relpath(Path(value).absolute(), folder)).as_posix()
    if key == "function":
        file, function = split_reference(str(value))
        return f"{_relative(file, 'file', folder)}:{function}"
    name = str(value).removeprefix(LOCAL_PREFIX)
    is_folder = key == "model" and name != value and Path(name).is_dir()
    return f"{LOCAL_PREFIX}./{_relative(name, 'file', folder)}" if is_folder else value
