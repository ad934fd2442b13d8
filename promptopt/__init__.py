"""Finds a prompt that is really better for its cost, or says that it found none."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from promptopt.errors import CheckTripped as CheckTripped
    from promptopt.errors import InputError as InputError
    from promptopt.errors import PromptoptError as PromptoptError
    from promptopt.integrations.dspy_adapter import VerbatimAdapter as VerbatimAdapter
    from promptopt.integrations.dspy_metric import JudgeMetric as JudgeMetric
    from promptopt.integrations.dspy_optimizer import Optimizer as Optimizer
    from promptopt.results import Result as Result
    from promptopt.spec.space import Space as Space
    from promptopt.spec.template import render as render
    from promptopt.stats.length import length_controlled as length_controlled
    from promptopt.workflows.audit import audit as audit
    from promptopt.workflows.audit import audit_async as audit_async
    from promptopt.workflows.compare import CompareResult as CompareResult
    from promptopt.workflows.compare import compare as compare
    from promptopt.workflows.compare import compare_async as compare_async
    from promptopt.workflows.dry_run import Forecast as Forecast
    from promptopt.workflows.dry_run import dry_run as dry_run
    from promptopt.workflows.export import Exported as Exported
    from promptopt.workflows.export import export as export
    from promptopt.workflows.gate import Gate as Gate
    from promptopt.workflows.gate import GateResult as GateResult
    from promptopt.workflows.init import init as init
    from promptopt.workflows.review import review as review
    from promptopt.workflows.review import review_async as review_async
    from promptopt.workflows.search import search as search
    from promptopt.workflows.search import search_async as search_async
    from promptopt.workflows.searching.progress import Progress as Progress
    from promptopt.workflows.ui import ui as ui

# Loaded on first use, so that a program pays only for the libraries behind what it calls.
_HOMES = {
    "CheckTripped": "errors",
    "InputError": "errors",
    "PromptoptError": "errors",
    "JudgeMetric": "integrations.dspy_metric",
    "Optimizer": "integrations.dspy_optimizer",
    "VerbatimAdapter": "integrations.dspy_adapter",
    "Result": "results",
    "Gate": "workflows.gate",
    "GateResult": "workflows.gate",
    "audit": "workflows.audit",
    "audit_async": "workflows.audit",
    "Space": "spec.space",
    "Forecast": "workflows.dry_run",
    "Progress": "workflows.searching.progress",
    "dry_run": "workflows.dry_run",
    "review": "workflows.review",
    "review_async": "workflows.review",
    "Exported": "workflows.export",
    "export": "workflows.export",
    "init": "workflows.init",
    "ui": "workflows.ui",
    "search": "workflows.search",
    "search_async": "workflows.search",
    "render": "spec.template",
    "length_controlled": "stats.length",
    "CompareResult": "workflows.compare",
    "compare": "workflows.compare",
    "compare_async": "workflows.compare",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'promptopt' has no attribute {name!r}")
    return getattr(import_module(f"promptopt.{_HOMES[name]}"), name)
