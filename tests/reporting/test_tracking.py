import json
import socket
import time
from pathlib import Path

import pytest

import promptopt
from promptopt.report import write_report
from promptopt.results import Spend
from promptopt.spec.space import Space
from promptopt.tracking import Tracker, log_audit, mlflow_module
from promptopt.tracking.store import experiment_for
from tests.simulation.world import Option, World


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
    pairs = [made.pair(row, 1.0, "=A1", phase="search") for row in range(5001)]
    pairs += [made.pair(row, 0.0) for row in range(10)]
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
    assert (len(rows), rows[0]["phase"], rows[10]["answer"]) == (5000, "holdout", "=A1")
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
        tracker.update(early, Spend(calls=1000))
        while runs_of(store, "search")[0].info.status != "RUNNING":
            time.sleep(0.1)
    assert runs_of(store, "search")[0].info.status == "FINISHED"

    repeated = runs_of(store, "trial")[0]
    store.create_run(repeated.info.experiment_id, tags=repeated.data.tags)
    folder.save_result(result.model_copy(update={"spent": Spend(calls=1000)}))
    assert track(folder) is None
    (parent,) = runs_of(store, "search")
    assert parent.info.status == "FINISHED"
    assert len(table(store, parent, "pairs.json")) == 40
    assert [run.info.run_name for run in runs_of(store, "trial")] == [
        "★ winner (confirmed)",
        *(f"trial {t.number}" for t in result.trials[1:]),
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


def test_an_ending_with_no_winner_leaves_nothing_of_the_earlier_one(made, store):
    folder = made.make_run(winner=made.prompt("Never tried."), writing=made.writing(), metric=made.metric())
    with Tracker(folder, folder.run_id, folder.space()) as tracker:
        assert tracker.finish() is None
        (parent,), (winner,) = runs_of(store, "search"), runs_of(store, "winner")
        assert (winner.data.metrics["rank"], winner.data.metrics["metric.winner"]) == (0, 0.85)
        assert table(store, parent, "edits.json")[0]["search_effect"] == 0.08
        link = tracker.page

        made.make_run(decision="keep_baseline", winner=None, holdout=None, pairs=[], trials=made.trials(4))
        assert tracker.finish() is None
        assert tracker.page == link

    (parent,), (baseline,) = runs_of(store, "search"), runs_of(store, "baseline")
    assert parent.data.tags["decision"] == baseline.data.tags["decision"] == "keep_baseline"
    assert "winner" not in parent.data.tags
    assert not [name for name in parent.data.metrics if name.startswith(("holdout.", "metric."))]
    assert "edits.json" not in {file.path for file in store.list_artifacts(parent.info.run_id)}
    assert not runs_of(store, "winner")
    assert [run.data.tags["mlflow.parentRunId"] for run in runs_of(store, "trial")] == [
        parent.info.run_id
    ] * 4


def test_a_judge_that_fails_its_anchors_has_its_agreement_logged(store):
    world = World([[Option(), Option(0.8)]], judge_accuracy=0.99)
    wrong = {"input": "Question 1?", "answer_a": "q=2.0 So.", "answer_b": "q=-2.0 So.", "label": "b"}
    rows = (json.dumps(wrong | {"id": str(n), "input": f"Question {n}?"}) for n in range(40))
    Path("anchors.jsonl").write_text("\n".join(rows))
    space = world.space()
    space["judge"]["anchors"] = "anchors.jsonl"

    with pytest.raises(promptopt.CheckTripped):
        promptopt.search(space, data=world.rows(), transport=world.transport)

    (parent,) = runs_of(store, "search", "simulated")
    assert (parent.info.status, parent.data.metrics["anchors.agreement"]) == ("FAILED", 0)
    assert "anchors" in parent.data.tags["stopped"]


def test_the_experiment_can_be_named_and_on_databricks_must_be(store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    with pytest.raises(promptopt.InputError, match="Set MLFLOW_EXPERIMENT_NAME"):
        experiment_for(store, "support")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/me/support")
    assert store.get_experiment(experiment_for(store, "support")).name == "/Users/me/support"


def test_a_half_made_store_is_made_again_and_no_open_file_is_renamed(monkeypatch):
    Path("runs").mkdir()
    Path("runs/mlflow.db").write_bytes(b"half")
    Path("runs/.mlflow.unfinished").touch()
    with monkeypatch.context() as windows:
        for name in ("os.replace", "os.rename"):
            windows.setattr(name, lambda *_: pytest.fail("Windows cannot rename an open file"))
        assert mlflow_module().MlflowClient().search_experiments()
