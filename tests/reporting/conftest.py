import os
import random
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import promptopt
from promptopt.records import Comparison
from promptopt.results import (
    Confusion,
    EditExample,
    EditResult,
    FailureKind,
    Holdout,
    MetricResult,
    OptionEffect,
    Prompt,
    Result,
    Spend,
    Trial,
    Writing,
)
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder, StoredPair
from promptopt.store.layout import runs_folder
from promptopt.tracking import mlflow_module
from tests.reporting.labelling import Person

SPACE = {
    "name": "support",
    "target": {"model": "openai/gpt-4o-mini"},
    "judge": {"model": "anthropic/claude-haiku", "rubric": ["Is right."]},
    "prompt": [{"role": "system", "content": "Help. {{style}}"}, {"role": "user", "content": "{{question}}"}],
    "slots": {"style": ["Be kind.", "Be exact."]},
}
AUDIT = {
    "anchors": {
        "n": 50,
        "sources": {"constructed": 50},
        "agreement": 0.82,
        "agreement_interval": [0.69, 0.9],
        "agreement_n": 50,
        "labeller_agreement": None,
        "labeller_agreement_interval": None,
        "labeller_agreement_n": 0,
    },
    "blind_spot": None,
    "drift": {"detected": False},
    "verdict": ["The judge agrees with 82% of 50 constructed anchors."],
    "disagreements": [{"id": "7", "input": "=1+1", "label": "a", "judge": "b"}],
}


def prompt(style, **settings):
    messages = [{"role": "system", "content": f"Help. {style}"}, {"role": "user", "content": "{{question}}"}]
    return Prompt(id=f"id-{style[-20:]}", slots={"style": style}, messages=messages, settings=settings)


def estimate(objective, cost=1.1):
    rates = {"raw_win_rate": objective + 0.03, "win_rate": objective + 0.01, "objective": objective}
    spread = {"interval": (objective - 0.08, objective + 0.08), "flip_rate": 0.2, "first_position_rate": 0.6}
    return {**rates, **spread, "length_ratio": 1.2, "cost_ratio": cost}


def trials(count):
    """Best first, in an order that is neither that of their numbers nor that of their costs."""
    rng = random.Random(count)
    return [
        Trial(
            number=number,
            prompt=prompt(f"Style {number}."),
            pairs=rng.choice((4, 8, 40)),
            **estimate(0.66 - 0.3 * rank / count, cost=rng.uniform(0.6, 1.6)),
        )
        for rank, number in enumerate(rng.sample(range(count), count))
    ]


def pair(row, score, answer=None, baseline_answer=None, phase="holdout", sample=0, **columns):
    answer = f"Finalist's answer {row}." if answer is None else answer
    baseline_answer = f"Base answer {row}." if baseline_answer is None else baseline_answer
    comparison = Comparison(
        "winner",
        f"row{row}",
        "judge" if answer != baseline_answer else "identical",
        score,
        sample,
        len(answer),
        len(baseline_answer),
        reason="It is closer.",
        answer=answer,
        baseline_answer=baseline_answer,
    )
    return StoredPair(phase, f"Question {row}?", {"question": f"Question {row}?", **columns}, comparison)


def metric(label="billing"):
    confusions = [Confusion(expected=label, answer="refund", baseline=9, winner=2)]
    figures = {"baseline": 0.7, "winner": 0.85, "interval": (0.06, 0.24), "n": 40}
    return MetricResult(name="accuracy", is_share=True, confusions=confusions, **figures)


def writing(text="", count=2):
    example = EditExample(input=f"Where is it?{text}", before=f"Soon.{text}", after=f"Which order?{text}")
    measured = {"rows": 12, "wins": 7, "losses": 1, "share": 0.15, "effect": 0.08, "example": example}
    kept = EditResult(text="system", old="", new=f"Ask for the order.{text}", kept=True, why="", **measured)
    left_out = EditResult(text="system", old=f"Help.{text}", new="", kept=False, why=f"It did harm.{text}")
    return Writing(
        rewrites=3,
        rows_graded=60,
        edits=[kept] * count + [left_out] * count,
        untested=[f"Rule {number} stays.{text}" for number in range(300)],
        remaining=[FailureKind(reason=f"It guesses dates.{text}", rows=4, input=f"When?{text}")],
    )


def make_run(name="first", *, pairs=None, space=None, **changes):
    tried = changes.pop("trials", None) or trials(6)
    fields = {
        "name": "support",
        "decision": "confirmed",
        "reason": "It beat the baseline on rows that the search never saw.",
        "winner": tried[0].prompt,
        "baseline": prompt("Be kind."),
        "holdout": Holdout(n=40, pairs=40, strict_bound=0.56, saving_per_thousand=1.25, **estimate(0.66)),
        "spent": Spend(calls=900, usd=0.42),
        "trials": tried,
        "effects": [
            OptionEffect(slot="style", option="$5 or $^", effect=0.1, interval=(0.04, 0.16), pairs=40)
        ],
        "audit": AUDIT,
    }
    folder = RunFolder(runs_folder() / name)
    folder.save_run(f"run-{name}", Space.model_validate(SPACE | (space or {})))
    folder.save_pairs([pair(row, float(row % 4 > 0)) for row in range(40)] if pairs is None else pairs)
    folder.save_result(Result(**(fields | changes)))
    folder.mark_latest()
    return folder


@pytest.fixture
def made():
    """Builders of a finished run and of its parts."""
    return sys.modules[__name__]


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("store"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        mlflow_module()
        return Path("runs/mlflow.db").resolve()


@pytest.fixture
def store(empty_store):
    """A client of this test's own MLflow store."""
    shutil.copy(empty_store, runs_folder())
    return mlflow_module().MlflowClient()


@pytest.fixture
def launch():
    """`launch("ui")` starts a command that serves a page, and gives its process and the link it prints."""
    with ExitStack() as stack:

        def start(*words):
            command = [sys.executable, "-m", "promptopt", *words, "--no-browser"]
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process, next(line for line in process.stdout if "http://" in line).split()[-1]

        yield start


@pytest.fixture
def sit(monkeypatch):
    with ExitStack() as stack:

        def start(*source, **options):
            person = Person(stack.enter_context(promptopt.review(*source, **options)))
            stack.callback(person.web.close)
            return person

        yield start
        # Closing updates MLflow, which is slow to start and has a test of its own.
        monkeypatch.setattr("sys.executable", "absent")
