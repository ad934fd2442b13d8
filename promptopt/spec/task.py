"""A space together with its rows and anchors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from promptopt.records import Anchor, Example, digest
from promptopt.spec.space import Space
from promptopt.spec.template import VARIABLE, fill, message_variables, variables
from promptopt.spec.texts import texts_of
from promptopt.spec.tools import descriptions
from promptopt.spec.variants import Variants


def input_columns(space: Space) -> list[str]:
    """The data columns that some prompt of the space uses."""
    options = (option for slot in space.slots.values() for option in slot)
    in_messages = message_variables(*(turn.message for turn in space.turns))
    used = dict.fromkeys([*in_messages, *variables(*descriptions(space.target.tools).values(), *options)])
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
        return list(self.inputs) or input_columns(self.space)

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
