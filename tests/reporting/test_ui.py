import asyncio
import re
import signal
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import promptopt
from promptopt.serving import claim_port
from promptopt.tracking import mlflow_module
from promptopt.tracking.server import mlflow_server
from tests.simulation.world import Option, World


def test_the_printed_link_opens_the_sorted_leaderboard(made, store, launch, browser_page):
    result = made.make_run(trials=made.trials(8)).result()
    process, link = launch("ui")
    hosts = set()
    browser_page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    browser_page.goto(link)
    names = browser_page.get_by_role("link", name=re.compile(r"^trial \d+$"))
    expect(names).to_have_count(8, timeout=120_000)
    from_the_top = sorted(names.all(), key=lambda name: name.bounding_box()["y"])
    assert [name.inner_text() for name in from_the_top] == [
        f"trial {trial.number}" for trial in result.trials
    ]
    expect(browser_page.get_by_role("columnheader").filter(has_text="objective").first).to_be_visible()
    expect(browser_page.get_by_role("gridcell", name="0.66", exact=True)).to_be_visible()
    assert hosts - {None} == {"127.0.0.1"}

    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(link).port))


def test_a_server_that_goes_down_mid_run_changes_no_score_and_catches_up(store, monkeypatch, cli):
    world = World([[Option(), Option(0.6), Option(-0.3)]] * 2, row_count=60)

    def search(out, transport, **options):
        space = world.space(budget={"calls": 500})
        return promptopt.search(space, data=world.rows(), out=out, transport=transport, **options)

    def kinds():
        served = mlflow_module().MlflowClient()
        experiments = [experiment.experiment_id for experiment in served.search_experiments()]
        return [run.data.tags["promptopt.kind"] for run in served.search_runs(experiments)]

    port = claim_port(None)
    with mlflow_server(port) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")

        async def transport(request):
            while server.poll() is None:
                if kinds():
                    server.terminate()
                    server.wait()
                await asyncio.sleep(1)
            return await world.transport(request)

        result = search("runs/disturbed", transport, storage="sqlite://")
    assert any(note.startswith("MLflow is behind") for note in result.notes)
    calm = search("runs/calm", world.transport, storage="sqlite://", track=False)
    assert (result.winner, result.holdout, result.trials) == (calm.winner, calm.holdout, calm.trials)

    with ExitStack() as stack:
        with monkeypatch.context() as unset:
            unset.delenv("MLFLOW_TRACKING_URI")
            stack.enter_context(mlflow_server(port))
        ran = cli("ui", "--no-browser")
        assert f"http://127.0.0.1:{port}/#/experiments/" in ran.out
        assert sorted(kinds()) == ["search"] * 2 + ["trial"] * 2 * len(result.trials)


def test_with_no_run_it_says_what_to_do(cli):
    ran = cli("ui")
    assert ran.code == 2
    assert "promptopt search" in ran.err


def test_a_taken_port_is_named(made, cli):
    made.make_run()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ran = cli("ui", "--port", port)
    assert ran.code == 2
    assert f"Port {port} is not free" in ran.err
