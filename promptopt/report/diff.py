"""Prompts as lines of text, and the difference between two."""

import difflib
import json

from promptopt.results import Prompt
from promptopt.spec.redaction import redact_settings


def prompt_lines(prompt: Prompt) -> list[str]:
    lines = []
    for message in prompt.messages:
        lines += [f"[{message['role']}]", *message["content"].replace("\r\n", "\n").split("\n")]
    if prompt.settings:
        lines.append("[settings]")
        for name, value in redact_settings(prompt.settings).items():
            lines.append(f"{name}: {json.dumps(value, ensure_ascii=False)}")
    return lines


def prompt_diff(before: Prompt, after: Prompt) -> list[str]:
    """Unified diff lines with no file header. Each starts with "@@", "+", "-" or a space."""
    return list(difflib.unified_diff(prompt_lines(before), prompt_lines(after), lineterm=""))[2:]
