"""A space together with its rows and anchors."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from promptopt.records import Anchor, Example, digest
from promptopt.spec.consistency import row_templates
from promptopt.spec.space import Space
from promptopt.spec.template import VARIABLE, fill, message_variables, variables
from promptopt.spec.texts import texts_of
from promptopt.spec.tools import descriptions
from promptopt.spec.variants import Variants

_LABEL_KEYS = ("expected", "reference")
_ID = re.compile(r"(?=.*\d)[\w:.+-]+", re.ASCII)


def input_columns(space: Space) -> list[str]:
    """The data columns that some prompt of the space uses."""
    options = (option for slot in space.slots.values() for option in slot)
    in_messages = message_variables(*(turn.message for turn in space.turns))
    used = dict.fromkeys([*in_messages, *variables(*descriptions(space.target.tools).values(), *options)])
    return [name for name in used if name not in space.slots]


def _are_ids(cells: Sequence[str]) -> bool:
    """They would make copies of one input look like independent rows."""
    return len(set(cells)) == len(cells) and all(map(_ID.fullmatch, cells))


@dataclass(frozen=True)
class Task:
    space: Space
    """With absolute paths."""
    examples: tuple[Example, ...]
    """Distinct rows, sorted by id."""
    anchors: tuple[Anchor, ...] = ()
    path: Path | None = None
    """The space's file."""
    notes: tuple[str, ...] = ()
    """What a user should know about how the files were read."""
    target_function: Any = None
    """What `target.function` names or a program gave, once loaded: a function, or a `Target`."""
    metric_function: Callable[..., Any] | None = None
    code: str | None = None
    """A fingerprint of the code that the space names."""
    inputs: tuple[str, ...] = ()
    """The columns that the target reads, for one that takes them apart from its prompts."""

    @cached_property
    def by_id(self) -> dict[str, Example]:
        return {example.id: example for example in self.examples}

    @cached_property
    def columns(self) -> list[str]:
        """Those that make a row's input."""
        used = list(self.inputs) or input_columns(self.space)
        if self.inputs or not (self.space.prompts or self.space.target.function):
            return used
        rows = [example.values for example in self.examples]
        if used and 2 * len({tuple(row[name] for name in used) for row in rows}) > len(rows):
            return used
        # The prompts do not tell the rows apart, so the function must take its input from the row itself.
        labels = variables(
            *(text for key, text in row_templates(self.space).items() if key[1] in _LABEL_KEYS)
        )
        others = [
            name for name in rows[0] if name not in labels and not _are_ids([row[name] for row in rows])
        ]
        return list(dict.fromkeys([*used, *others]))

    @cached_property
    def instructions(self) -> str:
        """The baseline's prompt, which alone says what the task is. Variables stay in place."""
        texts = texts_of(Variants(self.space).baseline).items()
        said = {name: text for name, text in texts if not VARIABLE.fullmatch(text.strip())}
        return "\n\n".join(f"[{name}]\n{text}" for name, text in said.items())

    def input_key(self, example: Example) -> str:
        """Names what the target is shown, whatever its case, its spacing or the row's other columns."""
        shown = [" ".join(example.values[column].casefold().split()) for column in sorted(self.columns)]
        return digest(shown or example.id)

    @cached_property
    def by_input(self) -> dict[str, list[Example]]:
        """In the order of their keys."""
        groups: dict[str, list[Example]] = {}
        for example in self.examples:
            groups.setdefault(self.input_key(example), []).append(example)
        return dict(sorted(groups.items()))

    @cached_property
    def independent(self) -> list[Example]:
        """One row for each input. Copies get the same answers, so a test must not count them twice."""
        return [group[0] for group in self.by_input.values()]

    def shown_input(self, row: Mapping[str, str]) -> str:
        """A row as the judge and a reviewer see it, with no trace of any prompt."""
        if self.space.judge and self.space.judge.input is not None:
            return fill(self.space.judge.input, row)
        if len(self.columns) == 1:
            return row[self.columns[0]]
        return "\n\n".join(f"{name}: {row[name]}" for name in self.columns or row)
