"""The prompt that `compare` is given, as a candidate of the space."""

from collections.abc import Sequence
from pathlib import Path

from promptopt.errors import InputError
from promptopt.records import Candidate, Message
from promptopt.sources.locate import is_messages, locate_prompt
from promptopt.spec.braces import from_braces
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.task import Task
from promptopt.spec.template import fill, variables

PromptLike = str | Path | Sequence[Message]


def read_candidate(task: Task, baseline: Candidate, source: PromptLike, key: str | None) -> Candidate:
    """`source` is a list of messages, or a file that holds messages or one message's text."""
    name = str(source) if isinstance(source, str | Path) else "The candidate"
    if isinstance(source, str | Path):
        messages = _from_file(task, baseline, Path(source), key)
    elif is_messages(list(source)):
        messages = list(source)
    else:
        raise InputError(f"{name} must be a file's path, or messages that each have a `role` and `content`.")
    filled = [{"role": turn["role"], "content": fill(turn["content"], baseline.slots)} for turn in messages]
    kept = tuple(turn for turn in filled if turn["content"].strip())
    _check_variables(name, task, baseline, kept)
    return Candidate(kept, {}, {})


def _from_file(task: Task, baseline: Candidate, file: Path, key: str | None) -> list[Message]:
    """The file is read as the application would read it, where the space says how that is."""
    origin = task.space.origin
    if origin and key is None and Path(origin.to).name == file.name:
        key = origin.key
    prompt, _ = locate_prompt(file, key)
    if isinstance(prompt, str):
        return _with_text(baseline.messages, _as_template(task, prompt), origin.role if origin else None)
    messages = [turn | {"content": _as_template(task, turn["content"])} for turn in prompt]
    added = list(baseline.messages[-origin.appended :]) if origin and origin.appended else []
    return messages if set(_used(added)) & set(_used(messages)) else messages + added


def _as_template(task: Task, text: str) -> str:
    origin = task.space.origin
    is_ours = set(variables(text)) & set(task.columns)
    return text if is_ours or not origin else from_braces(text, origin.braces, task.columns)


def _with_text(baseline: Sequence[Message], text: str, role: str | None) -> list[Message]:
    roles = [role] if role else ["system", "developer"]
    at = next((index for index, turn in enumerate(baseline) if turn["role"] in roles), None)
    # An editor's last newline is no change to the prompt.
    if at is None or not baseline[at]["content"].endswith("\n"):
        text = text.rstrip("\r\n")
    if at is None:
        return [{"role": roles[0], "content": text}, *baseline]
    return [*baseline[:at], baseline[at] | {"content": text}, *baseline[at + 1 :]]


def _check_variables(name: str, task: Task, baseline: Candidate, messages: Sequence[Message]) -> None:
    used = _used(messages)
    columns = list(task.examples[0].values)
    if unknown := next((variable for variable in used if variable not in columns), None):
        hint = suggestion(unknown, columns, "columns")
        raise InputError(f"{name} uses {quoted(unknown)}, and the data has no such column. {hint}")
    if not used and (needed := _used(baseline.messages)):
        raise InputError(f"{name} never shows the model its input. Put {{{{{needed[0]}}}}} in a message.")
    histories = {turn["content"].strip() for turn in baseline.messages if turn["role"] == "placeholder"}
    for turn in messages:
        if turn["role"] == "placeholder" and turn["content"].strip() not in histories:
            raise InputError(f"{name} has the placeholder {quoted(turn['content'])}, and the space does not.")


def _used(messages: Sequence[Message]) -> list[str]:
    return variables(*(turn["content"] for turn in messages))
