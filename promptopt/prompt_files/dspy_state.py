"""A winner as the state that a DSPy program saves and loads. It needs no DSPy."""

import copy
import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from promptopt.errors import InputError
from promptopt.records import Message, digest
from promptopt.results import Prompt, Result

MESSAGES = "promptopt_messages"
"""The key of the one demo that holds a whole prompt. DSPy's own adapters pass over such a demo."""

_HEADING = re.compile(r"# DSPy predictor (?P<name>.+): [\w, ]+ -> [\w, ]+ \((?P<fingerprint>\w+)\)(?:\n|\Z)")

State = dict[str, Any]


def predictor_message(name: str, fields: str, state: State) -> Message:
    """A predictor as one message of a search space, under a heading that the writer leaves alone."""
    heading = f"# DSPy predictor {name}: {fields} ({_fingerprint(state)})"
    return {"role": "system", "content": f"{heading}\n{state['signature']['instructions']}"}


def predictor_instructions(messages: Sequence[Message]) -> dict[str, str]:
    """Each predictor's instructions. Empty unless the messages stand for a DSPy program."""
    texts = {found["name"]: found.string[found.end() :].rstrip() for found in _headings(messages)}
    # DSPy tidies instructions at every save and load. After two rounds that changes nothing more.
    return {name: inspect.cleandoc(inspect.cleandoc(text)) for name, text in texts.items()}


def is_program(result: Result) -> bool:
    """Whether `Optimizer` made this run."""
    return bool(predictor_instructions(result.baseline.messages))


def dspy_state(result: Result, existing: State | None) -> State:
    """The state to save: `existing`, the content of the file so far, with only the prompt changed."""
    winner = result.winner or result.baseline
    if predictor_instructions(result.baseline.messages):
        return _program_state(winner, existing)
    return _prompt_state(winner, result.baseline, existing)


def _headings(messages: Sequence[Message]) -> list[re.Match[str]]:
    return [found for message in messages if (found := _HEADING.match(message["content"]))]


def _fingerprint(state: State) -> str:
    """What shapes a predictor's messages besides its instructions."""
    return digest(state.get("demos"), state["signature"].get("fields"))[:8]


def _predictors(state: State) -> dict[str, State]:
    """A bare Predict saves its state flat, and a module saves one state for each predictor."""

    def is_predictor(value: Any) -> bool:
        signature = value.get("signature") if isinstance(value, Mapping) else None
        return isinstance(signature, Mapping) and "instructions" in signature

    named = {"self": state} if is_predictor(state) or not isinstance(state, Mapping) else state
    found = {name: value for name, value in named.items() if is_predictor(value)}
    if not found:
        raise InputError("This file is not saved DSPy state. Write it with program.save(FILE) first.")
    return found


def _program_state(winner: Prompt, existing: State | None) -> State:
    if existing is None:
        raise InputError(
            "This run tuned a DSPy program, and export changes the instructions in its saved state. "
            "Write that file with program.save(FILE) first."
        )
    state = copy.deepcopy(existing)
    predictors, instructions = _predictors(state), predictor_instructions(winner.messages)
    for found in _headings(winner.messages):
        name = found["name"]
        if name not in predictors or _fingerprint(predictors[name]) != found["fingerprint"]:
            raise InputError(
                f"The file has no predictor {name!r} with the fields and demos that were evaluated. "
                "Save the program that was given to compile, and export into that file."
            )
        predictors[name]["signature"]["instructions"] = instructions[name]
    return state


def _prompt_state(winner: Prompt, baseline: Prompt, existing: State | None) -> State:
    system, turns = _system_and_turns(winner.messages)
    if winner.settings or turns != _system_and_turns(baseline.messages)[1]:
        raise InputError(
            "The search changed more than the system text, and DSPy's adapters would leave the rest out. "
            "Export the messages to a YAML or JSON file instead."
        )
    if any(turn["role"] == "system" for turn in turns):
        raise InputError("DSPy sends one system message, the first. Export to a YAML or JSON file instead.")
    state = copy.deepcopy(existing) if existing is not None else _empty_state()
    predictor, *others = _predictors(state).values()
    if others:
        raise InputError(
            "The file holds several predictors, and this run tuned one prompt. "
            "Tune the whole program with promptopt.Optimizer."
        )
    demos = [demo for demo in predictor.get("demos", []) if MESSAGES not in demo]
    predictor["demos"] = [*demos, {MESSAGES: winner.messages}]
    predictor["signature"]["instructions"] = inspect.cleandoc(system)
    return state


def _system_and_turns(messages: list[Message]) -> tuple[str, list[Message]]:
    if messages and messages[0]["role"] == "system":
        return messages[0]["content"], messages[1:]
    return "", messages


def _empty_state() -> State:
    return {
        "traces": [],
        "train": [],
        "demos": [],
        "signature": {"instructions": "", "fields": []},
        "lm": None,
        "metadata": {"dependency_versions": {}},
    }
