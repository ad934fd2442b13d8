"""Damaged files, and what differs on Windows."""

import _thread
import asyncio
import io
import json
import sys
from pathlib import Path

import pytest

import promptopt
from promptopt.bridge import wait_for
from promptopt.cli import main
from promptopt.store.folder import RunFolder
from tests.simulation.project import write_project


@pytest.fixture
def run(sure_world, search):
    return search(sure_world, out="runs/one", budget={"calls": 300})


@pytest.mark.parametrize("name", ["pairs.jsonl", "result.json"])
def test_a_file_that_is_cut_short_is_named_with_the_way_on(run, name):
    folder, path = RunFolder(run.folder), run.folder / name
    whole = path.read_bytes()
    assert folder.whole_result()

    for damaged in (whole[:-100], b"", b"\xff\x00[]"):
        path.write_bytes(damaged)
        assert not folder.whole_result()
        with pytest.raises(promptopt.InputError, match=rf"{name} is damaged.*Run its search again"):
            folder.result(), list(folder.pairs())


@pytest.mark.parametrize("name", ["pairs.jsonl", "result.json"])
def test_the_same_search_writes_a_damaged_file_afresh_with_no_call(run, sure_world, search, name):
    path = run.folder / name
    whole = path.read_bytes()
    path.write_bytes(whole[:-100])

    async def no_call(request):
        pytest.fail("a paid reply was asked for again")

    assert search(sure_world, out="runs/one", budget={"calls": 300}, transport=no_call) == run
    assert path.read_bytes() == whole


def test_an_error_in_on_progress_is_logged_and_the_search_goes_on(sure_world, caplog):
    space = sure_world.space(budget={"calls": 300})
    result = promptopt.search(
        space,
        data=sure_world.rows(),
        transport=sure_world.transport,
        track=False,
        on_progress=lambda _: 1 / 0,
    )

    assert result.decision == "confirmed"
    assert "`on_progress` raised" in caplog.text and "ZeroDivisionError" in caplog.text


def test_a_deleted_store_leaves_the_result_and_names_the_way_on(run, sure_world, search):
    for path in Path("runs").glob("promptopt.db*"):
        path.unlink()

    assert RunFolder(run.folder).result().winner == run.winner
    with pytest.raises(promptopt.InputError, match="another --out"):
        search(sure_world, out="runs/one", budget={"calls": 300})


def test_no_header_value_is_in_a_runs_files_and_a_new_key_keeps_the_run(sure_world, search):
    def searched(key):
        headers = {"X-Auth": "first-value", "Cookie": "sid=second", "accessToken": "third", "api-key": key}
        target = sure_world.space()["target"] | {"params": {"extra_headers": headers}}
        return search(sure_world, out="runs/one", budget={"calls": 300}, models=[target])

    assert searched("fourth") == searched("fifth")
    stored = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert not [word for word in (b"first-value", b"sid=second", b'"third', b'"fourth') if word in stored]
    [model] = json.loads(Path("runs/one/run.json").read_text())["space"]["models"]
    assert set(model["params"]["extra_headers"].values()) == {"***"}


def test_ctrl_c_is_noticed_with_no_signal_to_end_the_wait():
    cleaned_up = []

    async def work():
        try:
            # This only sets Python's flag, as Ctrl-C does on Windows.
            await asyncio.sleep(0.01)
            _thread.interrupt_main()
            await asyncio.sleep(20)
        except asyncio.CancelledError:
            cleaned_up.append(True)

    with pytest.raises(KeyboardInterrupt):
        wait_for(work())
    assert cleaned_up


def test_output_survives_an_encoding_that_lacks_its_characters(world, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", output)
    write_project(world, None)
    Path("prompt.txt").write_text("Ответь → {{question}}", encoding="utf-8")

    assert main(["init", "--prompt", "prompt.txt", "--data", "rows.jsonl", "--out", "new.yaml"]) == 0

    output.seek(0)
    assert "\\u2192" in output.read()
