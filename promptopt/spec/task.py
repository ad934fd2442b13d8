"""A space together with its rows and anchors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from promptopt.records import Anchor, Example
from promptopt.spec.space import Space
from promptopt.spec.template import fill, variables


def input_columns(space: Space) -> list[str]:
    """The data columns that some prompt of the space uses."""
    options = (option for slot in space.slots.values() for option in slot)
    used = variables(*(turn.content for turn in space.prompt), *options)
    return [name for name in used if name not in space.slots]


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

    @cached_property
    def by_id(self) -> dict[str, Example]:
        return {example.id: example for example in self.examples}

    @cached_property
    def columns(self) -> list[str]:
        return input_columns(self.space)

    def shown_input(self, row: Mapping[str, str]) -> str:
        """A row as the judge and a reviewer see it, with no trace of any prompt."""
        if self.space.judge.input is not None:
            return fill(self.space.judge.input, row)
        if len(self.columns) == 1:
            return row[self.columns[0]]
        return "\n\n".join(f"{name}: {row[name]}" for name in self.columns or row)
