"""Finds a prompt that is really better for its cost, or says that it found none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptopt.auditing.api import audit as audit
    from promptopt.auditing.api import audit_async as audit_async
    from promptopt.budget.forecast import Forecast as Forecast
    from promptopt.budget.forecast import dry_run as dry_run
    from promptopt.comparing.api import compare as compare
    from promptopt.comparing.api import compare_async as compare_async
    from promptopt.comparing.result import CompareResult as CompareResult
    from promptopt.errors import CheckTripped as CheckTripped
    from promptopt.errors import InputError as InputError
    from promptopt.errors import PromptoptError as PromptoptError
    from promptopt.gate import Gate as Gate
    from promptopt.gate import GateResult as GateResult
    from promptopt.integrations.dspy.adapter import VerbatimAdapter as VerbatimAdapter
    from promptopt.integrations.dspy.metric import JudgeMetric as JudgeMetric
    from promptopt.integrations.dspy.optimizer import Optimizer as Optimizer
    from promptopt.prompt_files.export import Exported as Exported
    from promptopt.prompt_files.export import export as export
    from promptopt.prompt_files.init import init as init
    from promptopt.records import Answer as Answer
    from promptopt.records import ToolCall as ToolCall
    from promptopt.results import Result as Result
    from promptopt.reviewing.api import review as review
    from promptopt.reviewing.api import review_async as review_async
    from promptopt.searching.api import search as search
    from promptopt.searching.api import search_async as search_async
    from promptopt.searching.progress import Progress as Progress
    from promptopt.spec.space import Space as Space
    from promptopt.spec.template import render as render
    from promptopt.stats.length import length_controlled as length_controlled
    from promptopt.tracking.ui import ui as ui

# Loaded on first use, so that a program pays only for the libraries behind what it calls.
_HOMES = {
    "CheckTripped": "errors",
    "InputError": "errors",
    "PromptoptError": "errors",
    "JudgeMetric": "integrations.dspy.metric",
    "Optimizer": "integrations.dspy.optimizer",
    "VerbatimAdapter": "integrations.dspy.adapter",
    "Answer": "records",
    "ToolCall": "records",
    "Result": "results",
    "Gate": "gate",
    "GateResult": "gate",
    "audit": "auditing.api",
    "audit_async": "auditing.api",
    "Space": "spec.space",
    "Forecast": "budget.forecast",
    "Progress": "searching.progress",
    "dry_run": "budget.forecast",
    "review": "reviewing.api",
    "review_async": "reviewing.api",
    "Exported": "prompt_files.export",
    "export": "prompt_files.export",
    "init": "prompt_files.init",
    "ui": "tracking.ui",
    "search": "searching.api",
    "search_async": "searching.api",
    "render": "spec.template",
    "length_controlled": "stats.length",
    "CompareResult": "comparing.result",
    "compare": "comparing.api",
    "compare_async": "comparing.api",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'promptopt' has no attribute {name!r}")
    return getattr(import_module(f"promptopt.{_HOMES[name]}"), name)
