from pathlib import Path

import pytest

from promptopt.results import Prompt, Result, Spend
from promptopt.spec.space import Space
from promptopt.spec.variants import Variants
from promptopt.store.folder import RunFolder


@pytest.fixture
def fields():
    """A valid space, with changes."""

    def build(**changes):
        return {
            "name": "support",
            "target": {"model": "openai/gpt-4o-mini"},
            "judge": {"model": "anthropic/claude-haiku-4-5", "rubric": ["Is right."]},
            "prompt": [
                {"role": "system", "content": "Be kind."},
                {"role": "user", "content": "{{question}}"},
            ],
            **changes,
        }

    return build


@pytest.fixture
def write():
    """Write a file's exact bytes."""

    def to_file(name, content, encoding="utf-8"):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return to_file


@pytest.fixture
def finish(fields):
    """Store a finished run whose winner is the given (role, text) pairs, or has the fields `winner`."""

    def run(*turns, space=None, decision="confirmed", settings=None, winner=None, **changes):
        space = space or Space.model_validate(fields(**changes))
        messages = [{"role": role, "content": text} for role, text in turns]
        winner = {"messages": messages, "settings": settings or {}} if turns else winner
        result = Result(
            name=space.name,
            decision=decision,
            reason="Within noise.",
            winner=Prompt(**{"id": "w", "slots": {}, **winner}) if winner else None,
            baseline=Prompt.of(Variants(space).baseline),
            spent=Spend(),
        )
        folder = RunFolder(Path("runs/one").resolve())
        folder.save_run("one", space)
        folder.save_result(result)
        folder.mark_latest()
        return result

    return run
