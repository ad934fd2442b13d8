"""Searches in processes of their own: killed, interrupted, out of disk, and shared between workers."""

import json
import os
import resource
import signal
import subprocess
import uuid
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

from benchmarks.processes import PROMPTOPT, start
from promptopt.store.folder import RunFolder
from promptopt.tracking import mlflow_module
from tests.simulation.disturbances import search_through_kills, start_workers, wait_for_calls
from tests.simulation.project import write_project

LIMITS = {"budget": {"calls": 1000, "trials": 20}, "stop_early": False}


def repeats(endpoint):
    asked = Counter(json.dumps(body["messages"]) for body in endpoint.requests)
    return asked.total() - len(asked)


def mlflow_runs():
    mlflow = mlflow_module()
    return mlflow.search_runs(search_all_experiments=True, output_format="list")


def test_a_killed_search_pays_again_only_for_calls_in_flight(world, serve, search, tmp_path):
    endpoint = serve(world.reply, latency=0.02)
    space = write_project(world, endpoint.url, tmp_path, concurrency=4, **LIMITS)

    search_through_kills(space, endpoint, [60, 200, 330])

    result = RunFolder.find().result()
    assert repeats(endpoint) <= 3 * 8
    assert endpoint.calls <= result.spent.calls <= 1000
    runs = mlflow_runs()
    assert sum("mlflow.parentRunId" not in run.data.tags for run in runs) == 1
    assert len(runs) == 1 + len({result.winner.id, *(trial.prompt.id for trial in result.trials)})
    assert result.winner
    assert result.winner == search(world, **LIMITS).winner


def test_ctrl_c_then_a_full_disk_then_a_burst_of_429s_lose_no_paid_reply(world, serve, tmp_path):
    endpoint = serve(world.reply, latency=0.02)
    command = (*PROMPTOPT, "search", write_project(world, endpoint.url, tmp_path, concurrency=4, **LIMITS))

    process = start(*command, folder=tmp_path)
    wait_for_calls(endpoint, 60, [process])
    process.send_signal(signal.SIGINT)
    assert process.wait(120) == 130

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    full = subprocess.run(command, preexec_fn=fill_the_disk, capture_output=True, text=True, timeout=120)
    assert full.returncode == 1
    assert "disk" in full.stderr and "Traceback" not in full.stderr

    endpoint.fault = lambda *_: web.json_response({"error": {"message": "slow down"}}, status=429)
    endpoint.record = False
    process = start(*command, folder=tmp_path)
    wait_for_calls(endpoint, endpoint.calls + 3, [process])
    process.kill()
    process.wait()

    endpoint.fault, endpoint.record = None, True
    assert start(*command, folder=tmp_path).wait(300) == 0
    assert repeats(endpoint) <= 2 * 8
    assert RunFolder.find().result().holdout.missing == 0
    assert "Traceback" not in Path("output.log").read_text()


def test_no_key_reaches_a_file_or_the_terminal(world, serve, cli):
    in_url, in_environment = "hunter2-0a1b2c3d4e5f", os.environ["OPENAI_API_KEY"]

    def echo_the_keys(request, body):
        if "Question 3" in str(body):
            error = {"message": f"bad request with {request.headers['Authorization']} and {in_url}"}
            return web.json_response({"error": error}, status=400)
        return None

    url = serve(world.reply, fault=echo_the_keys).url.replace("://", f"://user:{in_url}@")
    ran = cli("search", write_project(world, url, budget={"calls": 500}))

    assert ran.code == 0, ran.err
    assert "bad request" in ran.out
    stored = [path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()]
    for text in (*stored, ran.out.encode(), ran.err.encode()):
        assert in_url.encode() not in text and in_environment.encode() not in text


@pytest.mark.skipif("PROMPTOPT_TEST_POSTGRES" not in os.environ, reason="PROMPTOPT_TEST_POSTGRES is not set")
def test_four_workers_finish_one_search_though_one_is_killed(world, serve, tmp_path, monkeypatch):
    import optuna

    storage, run = os.environ["PROMPTOPT_TEST_POSTGRES"], uuid.uuid4().hex
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    endpoint = serve(world.reply, latency=0.25)
    space = write_project(
        world, f"{endpoint.url}/{run}", tmp_path, concurrency=3, budget={"calls": 900}, stop_early=False
    )

    workers = start_workers(space, storage, run, 4)
    wait_for_calls(endpoint, 300, workers)
    workers[0].kill()

    assert [worker.wait(300) for worker in workers] == [-signal.SIGKILL, 0, 0, 0]
    results = {(tmp_path / f"worker-{n}/runs/{run}/result.json").read_text() for n in (1, 2, 3)}
    assert len(results) == 1
    result = json.loads(results.pop())
    assert result["winner"] and endpoint.calls <= result["spent"]["calls"] <= 900
    assert endpoint.most_in_flight > 6, "more than one worker made calls"
    assert len(mlflow_runs()) == 1 + len(result["trials"])
    studies = optuna.get_all_study_names(storage.replace("postgresql:", "postgresql+psycopg:"))
    assert sum(name.startswith(run) for name in studies) == 1
