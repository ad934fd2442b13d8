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

_MARK = "dspy-"
_FORMAT_1_HEADING = re.compile(r"# DSPy predictor (.+): [\w, ]+ -> [\w, ]+ \((\w+)\)(?:\n|\Z)")

State = dict[str, Any]


def predictor_prompt(state: State) -> list[Message]:
    """A predictor as a named prompt. The message's `name` records its fields and demos."""
    instructions = state["signature"]["instructions"]
    return [{"role": "system", "name": _MARK + _fingerprint(state), "content": instructions}]


def instructions_in(messages: Sequence[Message]) -> str:
    # DSPy tidies instructions at every save and load. After two rounds that changes nothing more.
    return inspect.cleandoc(inspect.cleandoc("".join(message["content"] for message in messages).rstrip()))


def is_program(result: Result) -> bool:
    """Whether `Optimizer` made this run."""
    return bool(_predictor_prompts(result.baseline))


def dspy_state(result: Result, existing: State | None) -> State:
    """The state to save: `existing`, the content of the file so far, with only the prompt changed."""
    winner = result.winner or result.baseline
    if is_program(result):
        return _program_state(winner, existing)
    return _prompt_state(winner, result.baseline, existing)


def _predictor_prompts(prompt: Prompt) -> dict[str, Message]:
    named = {name: turn for name, turns in prompt.prompts.items() for turn in turns}
    for turn in prompt.messages:
        if heading := _FORMAT_1_HEADING.match(turn["content"]):
            named[heading[1]] = {"name": _MARK + heading[2], "content": turn["content"][heading.end() :]}
    return {name: turn for name, turn in named.items() if turn.get("name", "").startswith(_MARK)}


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
    predictors = _predictors(state)
    for name, message in _predictor_prompts(winner).items():
        if name not in predictors or _MARK + _fingerprint(predictors[name]) != message["name"]:
            raise InputError(
                f"The file has no predictor {name!r} with the fields and demos that were evaluated. "
                "Save the program that was given to compile, and export into that file."
            )
        predictors[name]["signature"]["instructions"] = instructions_in([message])
    return state


def _prompt_state(winner: Prompt, baseline: Prompt, existing: State | None) -> State:
    system, turns = _system_and_turns(winner.messages)
    if winner.settings or winner.tools or winner.prompts or turns != _system_and_turns(baseline.messages)[1]:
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
