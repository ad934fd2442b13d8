import asyncio
import re
import signal
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import promptopt
from benchmarks.processes import PROMPTOPT, start
from promptopt.serving import claim_port
from promptopt.tracking import mlflow_module
from promptopt.tracking.server import mlflow_server
from tests.simulation.project import write_project
from tests.simulation.world import Option, World


def rows_from_the_top(page, count):
    names = page.get_by_role("link", name=re.compile(r"^(trial \d+$|★|running:|stopped:)"))
    expect(names.nth(count - 1)).to_be_visible(timeout=120_000)
    return sorted(names.all(), key=lambda name: name.bounding_box()["y"])


def test_the_winner_leads_the_leaderboard_though_no_trial_had_it(store, launch, browser_page):
    world = World([[Option(), Option(0.4), Option(-0.2), Option(0.1)]] * 7, row_count=150)
    space = world.space(budget={"calls": 600})
    for seed in range(8):
        result = promptopt.search(space, data=world.rows(), seed=seed, transport=world.transport, track=False)
        if result.decision == "confirmed" and result.winner not in [one.prompt for one in result.trials]:
            break
    else:
        pytest.fail("no search gave a confirmed winner that no trial had")
    process, link = launch("ui")
    page, hosts = browser_page, set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    page.goto(link)
    expected = ["★ winner (confirmed)", *(f"trial {trial.number}" for trial in result.trials[:4])]
    held_out = page.get_by_role("gridcell", name=str(round(result.holdout.win_rate, 4)), exact=True).first

    rows = rows_from_the_top(page, 5)
    assert [name.inner_text() for name in rows[:5]] == expected
    expect(page.get_by_role("gridcell", name="confirmed", exact=True)).to_be_visible()
    expect(held_out).to_be_visible()

    rows[0].click()
    expect(page.get_by_text(result.winner.messages[0]["content"]).first).to_be_visible(timeout=60_000)
    page.go_back()
    assert [name.inner_text() for name in rows_from_the_top(page, 5)[:5]] == expected
    page.goto(link)
    page.get_by_role("button", name="Override saved view").click()
    page.reload()
    expect(held_out).to_be_visible(timeout=60_000)
    assert hosts - {None} == {"127.0.0.1"}

    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(link).port))


def test_a_running_search_is_the_one_shown_and_a_signal_ends_it(made, store, serve, request):
    made.make_run("earlier")
    world = World([[Option(), Option(0.6)]] * 2, row_count=60)
    slow = serve(world.reply, latency=1)
    search = start(
        *PROMPTOPT,
        "search",
        write_project(world, slow.url, concurrency=1),
        "--out",
        "runs/now",
        folder=Path(),
    )

    def status():
        found = store.search_runs(
            [one.experiment_id for one in store.search_experiments()], "run_name = 'now'"
        )
        return found[0].info.status if found else None

    try:
        while status() != "RUNNING" or not store.search_runs(["1"], "tags.decision LIKE '%running'"):
            assert search.poll() is None
            time.sleep(0.2)
        with promptopt.ui() as served:
            assert served.notes == ["Run: runs/now (still running)"]
            browser_page = request.getfixturevalue("browser_page")
            browser_page.goto(served.url)
            assert rows_from_the_top(browser_page, 1)[0].inner_text() == "running: now"
        search.terminate()
        assert search.wait(60) == 130
    finally:
        search.kill()
    assert status() == "KILLED"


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
        prompts = {(result.winner or result.baseline).id, *(trial.prompt.id for trial in result.trials)}
        assert (kinds().count("search"), len(kinds())) == (2, 2 + 2 * len(prompts))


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
