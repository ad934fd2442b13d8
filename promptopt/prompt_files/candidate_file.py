"""The prompt that `compare` is given, as a candidate of the space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.records import Candidate, Message
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import (
    MESSAGES,
    PROMPTS,
    TOOLS,
    is_messages,
    is_prompt,
    is_tools,
    prompt_in,
    prompt_path,
)
from promptopt.sources.parts import is_same_file, part_at, sources_like
from promptopt.sources.settings import read_settings, source_near
from promptopt.spec.documents import KeyPath, dotted, value_at
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.places import sources_of
from promptopt.spec.space import Source, Space
from promptopt.spec.task import Task
from promptopt.spec.template import fill, message_variables, nested_value, template_problem
from promptopt.spec.text import read_text
from promptopt.spec.tools import name_of, with_descriptions
from promptopt.spec.variants import Variants, target_for

PromptLike = str | Path | Sequence[Message] | Mapping[str, Any]


@dataclass(frozen=True)
class Given:
    """A prompt with its tools, and the settings that its file holds."""

    candidate: Candidate
    settings: Mapping[str, Any] = field(default_factory=dict)


def read_candidate(space: Space, given: PromptLike, key: str | None) -> Given:
    """Whatever `given` leaves out is as in the baseline."""
    baseline = Variants(space).baseline
    if isinstance(given, str | Path):
        file = PromptFile(Path(given), read_text)
        if any(is_same_file(source, file) for source in sources_like(file, key, space.sources)):
            raise InputError(
                f"The space reads its baseline from {given}, so that would be compared with itself. "
                "To test it against a git revision, give --against REF in place of --candidate."
            )
        return from_file(space, file, key)
    fields: dict[Any, Any] = dict(given) if isinstance(given, Mapping) else {MESSAGES: list(given)}
    tools, messages = fields.pop(TOOLS, None), fields.pop(MESSAGES, None)
    named = fields.pop(PROMPTS, fields)
    if not all(
        is_prompt(one) and is_messages(one)
        for one in ([] if messages is None else [messages]) + [*named.values()]
    ):
        raise InputError(
            "The candidate must be a file's path, or messages that each have a `role` and `content`."
        )
    prompts = {None: messages, **named} if messages else named
    return Given(_changed(baseline, "The candidate", prompts, tools))


def from_file(space: Space, file: PromptFile, key: str | None) -> Given:
    """The file is read as the application would read it, where the space says how that is."""
    baseline, sources = Variants(space).baseline, sources_of(space)
    tools = _tools_at(file, prompt_path(file, key))
    prompts: dict[str | None, Any] = dict([(None, baseline.messages), *baseline.prompts.items()])
    like = sources_like(file, key, sources)
    places = [(source.key, source) for source in like] or _places(file, key, space, has_tools=bool(tools))
    path: KeyPath = ()
    for at, source in places:
        written, before = prompt_in(file, at), prompts[source.prompt]
        if isinstance(written, str):
            # A text file stands for the message that the space's own file does.
            source = source.model_copy(update={"role": source.role or _instruction_role(before)})
        part = part_at(file, at, source, [before], is_like=bool(like) or isinstance(written, str))
        ends_in_newline = any(before[index]["content"].endswith("\n") for index in part.held(before))
        if isinstance(written, str) and not ends_in_newline:
            # An editor's last newline is no change to the prompt.
            part = replace(part, existing=written.rstrip("\n"))
        elif not (like or isinstance(written, str)):
            part = replace(part, source=part.source.model_copy(update={"appended": source.appended}))
        prompts[source.prompt], path = part.read_into(before), prompt_path(file, at)
    for depth in reversed(range(len(path))) if baseline.tools else ():
        tools = tools or _tools_at(file, path[:depth])
    near = source_near(file, path, target_for(space.target, baseline).model)
    settings = read_settings(file, near) if near else {}
    return Given(_changed(baseline, str(file.path), prompts, tools), settings)


def _tools_at(file: PromptFile, path: KeyPath) -> Any:
    value = value_at(file.document, path)
    tools: Any = value.get(TOOLS) if isinstance(value, dict) else value
    return tools if is_tools(tools) and all(map(name_of, tools)) else None


def _instruction_role(messages: Sequence[Message]) -> str:
    return next((turn["role"] for turn in messages if turn["role"] in ("system", "developer")), "system")


def _places(
    file: PromptFile, key: str | None, space: Space, *, has_tools: bool
) -> list[tuple[str | None, Source]]:
    """The keys of a file that is not like the space's own, each with the space's place for that prompt."""

    def source(name: str | None) -> Source:
        found = next((one for one in sources_of(space) if one.prompt == name), None)
        return (found or Source(to="", prompt=name)).model_copy(update={"to": ""})

    path = prompt_path(file, key)
    value = value_at(file.document, path)
    if not space.prompts:
        return [] if has_tools and not is_prompt(value) else [(key, source(None))]
    if is_prompt(value) and len(space.prompts) == 1:
        return [(key, source(*space.prompts))]
    if isinstance(value, dict) and PROMPTS in value:
        path, value = (*path, PROMPTS), value[PROMPTS]
    names = [name for name in space.prompts if isinstance(value, dict) and name in value]
    if not names:
        raise InputError(
            f"{file.path} must hold each prompt under its name, such as {quoted(next(iter(space.prompts)))}."
        )
    return [(dotted((*path, name)), source(name)) for name in names]


def _changed(
    baseline: Candidate, name: str, prompts: Mapping[Any, Sequence[Message]], tools: Any
) -> Candidate:
    def filled(messages: Sequence[Message]) -> tuple[Message, ...]:
        turns = (turn | {"content": fill(turn.get("content") or "", baseline.slots)} for turn in messages)
        return tuple(
            turn
            for turn in turns
            if turn["content"].strip() or "tool_calls" in turn or turn["role"] == "tool"
        )

    for prompt, messages in prompts.items():
        if messages and prompt not in (baseline.prompts or [None]):
            hint = suggestion(str(prompt), baseline.prompts, "prompts")
            raise InputError(f"{name} must hold the prompts that the space has, by name. {hint}")
    if tools is not None and not (
        isinstance(tools, list) and all(isinstance(t, dict) and name_of(t) for t in tools)
    ):
        raise InputError(f"{name}: `tools` must be a list of tools in OpenAI's layout.")
    return replace(
        baseline,
        messages=filled(prompts.get(None, baseline.messages)),
        prompts={prompt: filled(prompts.get(prompt, old)) for prompt, old in baseline.prompts.items()},
        tools=with_descriptions(
            baseline.tools if tools is None else tools, lambda _, t: fill(t, baseline.slots)
        ),
    )


def check_fits(task: Task, candidate: Candidate, name: str) -> None:
    """Refuses a prompt that the task's rows cannot fill."""
    messages = [*candidate.messages, *(turn for turns in candidate.prompts.values() for turn in turns)]
    if problem := next(filter(None, map(template_problem, messages)), None):
        raise InputError(f"{name} {problem}.")
    used, columns = message_variables(*messages), list(task.examples[0].values)
    for variable in (variable for variable in used if variable not in columns):
        if any(nested_value(row.values, variable) is None for row in task.examples):
            hint = suggestion(variable, columns, "columns")
            raise InputError(f"{name} uses {quoted(variable)}, and the data has no such column. {hint}")
    if task.columns and not used and not (task.space.target.function or task.target_function):
        raise InputError(
            f"{name} never shows the model its input. Put {{{{{task.columns[0]}}}}} in a message."
        )
    histories = {turn.content.strip() for turn in task.space.turns if turn.role == "placeholder"}
    for turn in messages:
        if turn["role"] == "placeholder" and turn["content"].strip() not in histories:
            raise InputError(f"{name} has the placeholder {quoted(turn['content'])}, and the space does not.")
