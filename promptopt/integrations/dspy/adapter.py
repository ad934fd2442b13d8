"""Runs exported DSPy state with the very messages that were evaluated."""

import inspect
from typing import Any

from promptopt.errors import InputError
from promptopt.integrations.dspy.library import dspy
from promptopt.prompt_files.dspy_state import MESSAGES
from promptopt.spec.template import render, variables


class VerbatimAdapter(dspy.Adapter):
    """Sends the exported prompt with no wording of DSPy's, and takes the whole reply as the one output."""

    def format(self, signature: Any, demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Any:
        messages = next((demo[MESSAGES] for demo in demos if MESSAGES in demo), None)
        if messages is None or len(signature.output_fields) != 1:
            raise InputError("VerbatimAdapter needs a predictor with one output, loaded from an export.")
        system = messages[0]["content"] if messages[0]["role"] == "system" else ""
        if inspect.cleandoc(inspect.cleandoc(system)) != inspect.cleandoc(signature.instructions):
            raise InputError("The instructions have changed since the export. Use one of DSPy's adapters.")
        if absent := [name for name in variables(*(m["content"] for m in messages)) if name not in inputs]:
            raise InputError(f"The prompt uses {absent[0]!r}. Make it an input field of the predictor.")
        turns = render(messages, {name: str(value) for name, value in inputs.items()})
        return dspy.adapters.Prompt(
            system=turns.pop(0)["content"] if turns[0]["role"] == "system" else None,
            messages=[getattr(dspy.lm15.Message, turn["role"])(turn["content"]) for turn in turns],
        )

    def parse(self, signature: Any, completion: str) -> dict[str, Any]:
        return dict.fromkeys(signature.output_fields, completion)
