"""Checks across the keys of a search space."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from promptopt.spec.code import is_reference
from promptopt.spec.documents import KeyPath
from promptopt.spec.expected import expected_calls, expected_fields
from promptopt.spec.mistakes import Mistake
from promptopt.spec.names import listed, nearest, quoted
from promptopt.spec.space import Check, Model, Space
from promptopt.spec.template import VARIABLE, fill, template_problem, variables
from promptopt.spec.tools import name_of
from promptopt.spec.variants import EXAMPLES

VARIABLE_FIELDS = ("temperature", "max_tokens")
NOT_PARAMETERS = ("messages", "stream", *Model.model_fields)


def inconsistencies(space: Space) -> Iterator[Mistake]:
    for check in (_prompts, _functions, _slots, _turns, _models, _varied, _answer_rules, _locked):
        yield from check(space)
    if space.holdout is not None and space.holdout > 1 and space.holdout % 1:
        yield Mistake(("holdout",), "must be a whole number of rows, or a share below 1.")


def row_templates(space: Space) -> dict[KeyPath, str]:
    """The texts outside the prompt that are filled from a data row."""
    texts: dict[KeyPath, str | None] = {}
    if judge := space.judge:
        texts = {
            **{("judge", "must", index): text for index, text in enumerate(judge.must)},
            **{("judge", "rubric", index): text for index, text in enumerate(judge.rubric)},
            ("judge", "input"): judge.input,
            ("judge", "reference"): judge.reference,
        }
    texts |= {
        ("metric", "expected"): space.metric.expected if space.metric else None,
        ("check", "expected"): space.check.expected if space.check else None,
        ("examples", "answer"): space.examples.answer if space.examples else None,
    }
    return {key: text for key, text in texts.items() if text}


def models_in(space: Space) -> dict[KeyPath, Model]:
    named = {"target": space.target, "baseline": space.baseline, "judge": space.judge}
    found: dict[KeyPath, Model] = {(key,): model for key, model in named.items() if model}
    found.update({("models", index): model for index, model in enumerate(space.models)})
    if space.writer and space.writer.model:
        found["writer", "model"] = space.writer.model
    return found


def checks_in(space: Space) -> dict[str, Check]:
    named = {"check": space.check, "metric": space.metric.as_check if space.metric else None}
    return {key: check for key, check in named.items() if check}


def expectation_problem(check: Check, expected: str) -> str | None:
    if check.kind == "pattern":
        return _pattern_problem(expected)
    if check.kind == "number" and not re.search(r"\d", expected):
        return f"must hold a number, not {quoted(expected)}."
    if check.kind == "json_schema":
        try:
            return _schema_problem(json.loads(expected))
        except (ValueError, RecursionError):
            return "must be a JSON Schema, written as JSON."
    if check.kind == "json_fields" and expected_fields(expected) is None:
        return f'must be a JSON object, such as {{"status": "open"}}, not {quoted(expected)}.'
    if check.kind == "tool_call" and expected_calls(expected) is None:
        return f'must be a name or {{"name": …, "arguments": {{…}}}}, not {quoted(expected)}.'
    return None


def _prompts(space: Space) -> Iterator[Mistake]:
    if space.prompt and space.prompts:
        yield Mistake(("prompts",), "takes the place of `prompt`. Keep one of them.")
    if not space.turns:
        yield Mistake(("prompt",), "is missing. Give the chat messages, each with a `role` and a `content`.")
    for index, tool in enumerate(space.target.tools):
        if not name_of(tool):
            layout = '{"type": "function", "function": {"name": …, "description": …, "parameters": …}}'
            yield Mistake(("target", "tools", index), f"must be in OpenAI's layout: {layout}.")


def _functions(space: Space) -> Iterator[Mistake]:
    for key, section in (("target", space.target), ("metric", space.metric)):
        if section and section.function and not is_reference(section.function):
            yield Mistake((key, "function"), 'must name a file and a function in it, such as "app.py:run".')


def _slots(space: Space) -> Iterator[Mistake]:
    used = variables(*space.templates)
    for name, options in space.slots.items():
        if name == EXAMPLES or name.startswith("target.") or variables(f"{{{{{name}}}}}") != [name]:
            yield Mistake(("slots", name), "cannot be a slot's name. Use letters, digits and `_`.")
        elif name not in used:
            close = nearest(name, (other for other in used if other not in space.slots))
            fix = (
                f"The prompt has {quoted(close)}"
                if close
                else f"Add {{{{{name}}}}} to it, or remove the slot"
            )
            yield Mistake(("slots", name), f"is not used in the prompt. {fix}.")
        for index, option in enumerate(options):
            if inner := [other for other in variables(option) if other in space.slots]:
                problem = f"uses the slot {listed(inner)}. An option may use data columns only."
                yield Mistake(("slots", name, index), problem)
    for key, text in row_templates(space).items():
        if inner := [name for name in variables(text) if name in space.slots]:
            yield Mistake(key, f"uses the slot {listed(inner)}. It may use data columns only.")


def _turns(space: Space) -> Iterator[Mistake]:
    for name, turns in space.named_prompts.items():
        key = ("prompts", name) if space.prompts else ("prompt",)
        for index, turn in enumerate(turns):
            if problem := template_problem(turn.message):
                yield Mistake((*key, index), f"{problem}.")
            column = VARIABLE.fullmatch(turn.content.strip())
            if turn.role == "placeholder" and (not column or column[1] in space.slots):
                problem = 'must name one data column, such as "{{history}}", since the role is placeholder.'
                yield Mistake((*key, index, "content"), problem)
    if space.turns and not any(text.strip() for text in _baseline_texts(space)):
        yield Mistake(("prompt",), "is empty with the first option of every slot. Give it some text.")
    if space.examples and all(turn.role != "user" for turn in space.prompt):
        yield Mistake(("examples",), "needs a user message in `prompt`, to show each example's input.")


def _models(space: Space) -> Iterator[Mistake]:
    for key, model in models_in(space).items():
        if model.api_base is not None and not re.match(r"(?i)https?://\S+$", model.api_base):
            yield Mistake((*key, "api_base"), "must be a URL, such as http://localhost:8000/v1.")
        for name in model.params:
            if name in NOT_PARAMETERS:
                fix = f"Set it beside `{key[0]}.model`." if name in Model.model_fields else "Remove it."
                yield Mistake((*key, "params", name), f"is not a request parameter. {fix}")


def _varied(space: Space) -> Iterator[Mistake]:
    for name, values in space.vary.items():
        if name in VARIABLE_FIELDS:
            for index, value in enumerate(values):
                try:
                    Model.model_validate({"model": "any", name: value}, strict=True)
                except ValidationError as error:
                    rule = error.errors()[0]["msg"].replace("Input should", "must")
                    yield Mistake(("vary", name, index), f"{rule}, not {quoted(value)}.")
        elif name in NOT_PARAMETERS:
            yield Mistake(("vary", name), "is not a request parameter. List other models under `models`.")
        elif (close := nearest(name, VARIABLE_FIELDS)) and abs(len(close) - len(name)) < 3:
            yield Mistake(("vary", name), f"is not a request parameter. Did you mean `{close}`?")


def _answer_rules(space: Space) -> Iterator[Mistake]:
    gates = space.gates
    if gates.pattern is not None and (problem := _pattern_problem(gates.pattern)):
        yield Mistake(("gates", "pattern"), problem)
    if gates.language is not None and not re.fullmatch("[a-z]{2}", gates.language):
        yield Mistake(("gates", "language"), "must be a code of two small letters, such as en or ru.")
    if space.target.json_schema is not None and (problem := _schema_problem(space.target.json_schema)):
        yield Mistake(("target", "json_schema"), problem)
    for key, check in checks_in(space).items():
        if not variables(check.expected) and (problem := expectation_problem(check, check.expected)):
            yield Mistake((key, "expected"), problem)


def _locked(space: Space) -> Iterator[Mistake]:
    texts = _baseline_texts(space)
    for index, clause in enumerate(space.writer.locked if space.writer else ()):
        if not any(clause in text for text in texts):
            problem = "is not in the baseline prompt. Copy the clause word for word."
            yield Mistake(("writer", "locked", index), problem)
            continue
        for name, options in space.slots.items():
            for number, option in enumerate(options):
                if not any(clause in text for text in _baseline_texts(space, {name: option})):
                    yield Mistake(("slots", name, number), f"drops the locked clause {quoted(clause)}.")


def _baseline_texts(space: Space, changes: dict[str, str] | None = None) -> list[str]:
    first = {name: options[0] for name, options in space.slots.items()} | (changes or {})
    return [fill(text, first) for text in space.templates]


def _pattern_problem(pattern: str) -> str | None:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        return f"is not a valid regular expression: {error}."
    return None


def _schema_problem(schema: Any) -> str | None:
    from jsonschema import SchemaError, validators

    if not isinstance(schema, dict):
        return 'must be a JSON Schema, such as {"type": "object"}.'
    try:
        validators.validator_for(schema).check_schema(schema)
    except SchemaError as error:
        return f"is not a valid JSON Schema at {quoted(error.json_path)}: {error.message[:200]}."
    return None
