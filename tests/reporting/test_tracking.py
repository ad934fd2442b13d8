import json
import socket
import time
from pathlib import Path

import pytest

from promptopt.report import write_report
from promptopt.spec.space import Space
from promptopt.tracking import Tracker, log_audit, mlflow_module


def track(folder):
    with Tracker(folder, folder.run_id, folder.space()) as tracker:
        return tracker.finish(folder.result())


def runs_of(store, kind, experiment="support"):
    found = store.get_experiment_by_name(experiment).experiment_id
    return store.search_runs(
        [found], f"tags.`promptopt.kind` = '{kind}'", order_by=["metrics.objective DESC"]
    )


def table(store, run, name):
    document = json.loads(Path(store.download_artifacts(run.info.run_id, name)).read_text())
    return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]


def test_a_search_is_a_parent_with_a_child_for_each_candidate(made):
    secret = made.prompt("Long. " * 2000, api_base="https://me:hunter2hunter2@llm.test")
    trials = [*made.trials(5), made.trials(9)[-1].model_copy(update={"prompt": secret})]
    pairs = [made.pair(row, 1.0, "=A1", phase="search") for row in range(5001)] + [made.pair(0, 0.0)]
    folder = made.make_run(trials=trials, pairs=pairs)
    write_report(folder, folder.result())
    assert track(folder) is None

    store = mlflow_module().MlflowClient()
    (parent,) = runs_of(store, "search")
    assert (parent.info.status, parent.data.tags["decision"]) == ("FINISHED", "confirmed")
    assert parent.data.metrics["anchors.agreement"] == 0.82
    assert {file.path for file in store.list_artifacts(parent.info.run_id)} == {
        *("report.html", "report.md", "pairs.json", "disagreements.json", "audit.png"),
        *("option_effects.png", "quality_against_cost.png", "better_or_longer.png"),
    }
    rows = table(store, parent, "pairs.json")
    assert (len(rows), rows[0]["phase"], rows[1]["answer"]) == (5000, "holdout", "=A1")
    assert "at most 5,000 pairs" in parent.data.tags["mlflow.note.content"]

    children = runs_of(store, "trial")
    assert {child.data.tags["mlflow.parentRunId"] for child in children} == {parent.info.run_id}
    for child, trial in zip(children, trials, strict=True):
        assert child.data.params["slot.style"][:30] == trial.prompt.slots["style"][:30]
        assert child.data.params["prompt"].startswith("[system]\nHelp.")
        for name in (
            *("pairs", "raw_win_rate", "win_rate", "length_ratio", "cost_ratio"),
            *("objective", "flip_rate", "first_position_rate"),
        ):
            assert child.data.metrics[name] == pytest.approx(getattr(trial, name), abs=1e-4)
    whole = Path(store.download_artifacts(children[-1].info.run_id, "prompt.txt")).read_text()
    assert whole.count("Long.") == 2000
    assert "hunter2" not in whole
    assert [path.name for path in Path().iterdir()] == ["runs"]


def test_a_resumed_search_adds_no_second_run_and_ends_with_its_last_estimates(made, store):
    folder = made.make_run(trials=made.trials(30))
    result = folder.result()
    early = [trial.model_copy(update={"objective": 0.9}) for trial in result.trials[10:]]
    with Tracker(folder, folder.run_id, folder.space()) as tracker:
        assert tracker.finish(result.model_copy(update={"trials": early})) is None
        tracker.update(early, result.spent)
        while runs_of(store, "search")[0].info.status != "RUNNING":
            time.sleep(0.1)
    assert runs_of(store, "search")[0].info.status == "KILLED"

    repeated = runs_of(store, "trial")[0]
    store.create_run(repeated.info.experiment_id, tags=repeated.data.tags)
    assert track(folder) is None
    (parent,) = runs_of(store, "search")
    assert parent.info.status == "FINISHED"
    assert len(table(store, parent, "pairs.json")) == 40
    assert [run.info.run_name for run in runs_of(store, "trial")] == [
        f"trial {t.number}" for t in result.trials
    ]


def test_an_audit_is_a_run_even_when_its_experiment_was_deleted(made, store):
    store.delete_experiment(store.create_experiment("support"))
    assert log_audit(Space.model_validate(made.SPACE), made.AUDIT) is None
    (audit,) = runs_of(store, "audit", "support (2)")
    assert audit.data.metrics["anchors.agreement"] == 0.82
    assert audit.data.tags["anchor_labels"] == "50 constructed"
    assert table(store, audit, "disagreements.json") == made.AUDIT["disagreements"]
    assert "audit.png" in {file.path for file in store.list_artifacts(audit.info.run_id)}


def test_a_server_that_never_answers_gives_a_note_without_its_password(made, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(
            "MLFLOW_TRACKING_URI", f"http://me:hunter2hunter2@127.0.0.1:{silent.getsockname()[1]}"
        )
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        note = track(made.make_run())
    assert note.startswith("MLflow is behind")
    assert "hunter2" not in note
