import itertools
import json
import shutil
import signal
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import promptopt
from promptopt.data.anchors import read_anchors
from promptopt.loading import load_task
from promptopt.models.request import Reply
from promptopt.store.folder import RunFolder
from tests.reporting.labelling import baseline, finalist
from tests.simulation.project import write_project
from tests.simulation.world import Option, World

LABELS = Path("anchors/support.labels.jsonl")
SCRIPT = "<script>document.title = 'ran'</script><img src=x onerror=\"document.title = 'ran'\">"


def test_labels_by_keyboard_outlast_a_reload_and_change_the_decision(made, store, launch, browser_page):
    pairs = [made.pair(row, 1.0, f"Finalist {row} {SCRIPT}") for row in range(30)]
    folder = made.make_run(decision="needs_review", pairs=pairs)
    process, link = launch("review")
    page = browser_page
    page.clock.install()
    page.goto(link)
    count = page.locator("#count")

    def press(key, labels):
        page.keyboard.press(key)
        page.clock.run_for(500)
        expect(count).to_have_text(str(labels), timeout=60_000)

    def prefer_finalist(labels):
        expect(page.locator("#pair")).to_contain_text(SCRIPT)
        press(finalist({"a": page.inner_text("#a")}), labels)

    for labels in range(1, 6):
        prefer_finalist(labels)
    sixth = page.inner_text("#pair")
    press("t", 6)
    press("u", 5)
    page.reload()
    expect(count).to_have_text("5")
    assert page.inner_text("#pair") == sixth
    expect(page.locator("#distance")).to_contain_text("25 more at most")
    expect(page.locator("#reveal")).to_be_hidden()
    for labels in range(6, 11):
        assert folder.result().decision == "needs_review"
        prefer_finalist(labels)

    expect(page.locator("#decision")).to_have_text("The decision has changed. Confirmed: ship it.")
    assert page.title() == "Blind review"
    assert folder.result().decision == "confirmed"
    assert (folder.path / "report.md").read_text().startswith("## Confirmed")
    assert [anchor.source for anchor in read_anchors(LABELS)] == ["human"] * 10
    process.send_signal(signal.SIGHUP)
    assert "The decision has changed. Confirmed" in process.stdout.read()
    assert store.search_runs(
        [store.get_experiment_by_name("support").experiment_id], "tags.decision = 'confirmed'"
    )


def test_another_origin_cannot_post_a_label_even_with_the_link(made, sit, browser_page):
    made.make_run()
    person = sit()
    body = json.dumps({"id": person.state["pair"]["id"], "side": "a"})
    post = """async ([url, body]) => {
        for (const [mode, type] of [["cors", "application/json"], ["no-cors", "text/plain"]])
            await fetch(url, {method: "POST", mode, body, headers: {"Content-Type": type}}).catch(() => {});
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as other:
        threading.Thread(target=other.serve_forever).start()
        try:
            browser_page.goto(f"http://127.0.0.1:{other.server_port}/")
            browser_page.evaluate(post, [f"{person.page.url}label", body])
        finally:
            other.shutdown()
    assert not LABELS.exists()
    browser_page.goto(person.page.url)
    browser_page.evaluate(post, [f"{person.page.url}label", body])
    assert len(read_anchors(LABELS)) == 1


def test_only_a_well_formed_label_from_the_page_is_kept(made, sit):
    made.make_run()
    person = sit()
    label = {"id": person.state["pair"]["id"], "side": "a"}
    post = person.web.post
    assert post("label", json=label, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    assert post("label", json=label, headers={"Host": "other.test"}).status_code == 400
    assert post(httpx.URL(person.page.url).join("/label"), json=label).status_code == 404
    assert post("label", json=label | {"side": "c"}).status_code == 400
    assert not LABELS.exists()
    assert [post("label", json=label).json()["labels"] for _ in range(2)] == [1, 1]


def test_the_browser_learns_nothing_of_who_wrote_which_answer(made, sit):
    texts = [(f"Finalist {row}", f"Base {row}") for row in range(60)]
    made.make_run("one", pairs=[made.pair(row, 1.0, *both) for row, both in enumerate(texts)])
    made.make_run("swapped", pairs=[made.pair(row, 0.0, *both[::-1]) for row, both in enumerate(texts)])
    states = []
    for name in ("one", "swapped"):
        person = sit(name)
        person.label(finalist, 9)
        states.append((person.seen, person.state))
    assert states[0] == states[1]
    while person.state["last"]:
        person.undo()
    person.seen.clear()
    person.label(lambda _: "tie")
    assert 20 <= Counter(map(finalist, person.seen))["a"] <= 40


@pytest.mark.parametrize(
    ("before", "choose", "after"),
    [
        ("needs_review", baseline, "keep_baseline"),
        ("confirmed", baseline, "keep_baseline"),
        ("confirmed", finalist, "confirmed"),
        ("inconclusive", finalist, "inconclusive"),
    ],
)
def test_a_decided_test_changes_only_what_it_may_and_undo_restores_it(made, sit, before, choose, after):
    folder = made.make_run(decision=before)
    untouched = folder.result()
    person = sit()
    person.label(choose)
    assert (len(person.seen), folder.result().decision) == (10, after)
    person.undo()
    assert folder.result() == untouched


def test_a_finalist_that_is_only_longer_settles_nothing(made, sit):
    pairs = [made.pair(row, 1.0, f"Finalist {row}" + " and so on" * 9) for row in range(25)]
    folder = made.make_run(decision="needs_review", pairs=pairs)
    person = sit()
    person.label(lambda _: "tie", 13)
    assert "longer" not in json.dumps([person.state, folder.result().review.summary])
    person.label(lambda _: "tie")
    assert (len(person.seen), folder.result().decision) == (25, "needs_review")
    assert "only longer" in person.state["finding"]
    assert "only longer" in (folder.path / "report.html").read_text()


def test_losses_that_the_judge_called_ties_are_not_missed(made, sit):
    folder = made.make_run(
        decision="needs_review", pairs=[made.pair(n, 0.5 if n % 4 else 1.0) for n in range(80)]
    )

    def judged_a_win(pair):
        return int(pair["input"][9:-1]) % 4 == 0

    person = sit()
    person.label(lambda pair: finalist(pair) if judged_a_win(pair) else baseline(pair))
    assert all(map(judged_a_win, person.seen[:10]))
    assert folder.result().decision == "keep_baseline"


def test_a_row_is_shown_once_and_only_from_the_holdout(made, sit):
    samples = [made.pair(row, 1.0, f"Finalist {n}", sample=n) for row in range(3) for n in range(4)]
    others = [made.pair(7, 1.0, phase="search"), made.pair(8, 0.5, "Same.", "Same.")]
    folder = made.make_run(decision="needs_review", pairs=samples + others)
    person = sit()
    person.label(finalist)
    assert sorted(pair["input"] for pair in person.seen) == [f"Question {row}?" for row in range(3)]
    assert folder.result().decision == "needs_review"


def test_a_cheaper_prompt_need_only_be_within_the_margin(made, sit):
    pairs = [made.pair(row, 0.5, "Same.", "Same.") if row % 2 else made.pair(row, 0.5) for row in range(150)]
    folder = made.make_run(decision="needs_review", goal="cheaper", pairs=pairs)
    sit().label(lambda _: "tie")
    assert folder.result().decision == "confirmed"
    assert "within the margin" in folder.result().reason


def test_with_nothing_to_review_it_points_to_the_space(made, cli):
    assert "promptopt review SPACE" in cli("review").err
    made.make_run(winner=None, holdout=None, pairs=[], decision="keep_baseline")
    ran = cli("review")
    assert ran.code == 2
    assert "promptopt review SPACE" in ran.err


WORLD = World([[Option(), Option(0.8), Option(-0.3)]] * 2, row_count=80)


def search(space, out):
    return promptopt.search(space, out=out, transport=WORLD.transport, storage="sqlite://", track=False)


def better(pair):
    return "a" if float(pair["a"].split()[0][2:]) > float(pair["b"].split()[0][2:]) else "b"


def test_a_space_gives_fifty_anchors_from_search_rows_and_resumes_for_free(sit):
    space = write_project(WORLD, None, budget={"calls": 900})
    calls = []

    async def counted(request):
        calls.append(request)
        return await WORLD.transport(request)

    sit(space, transport=counted).label(better, 20)
    paid = len(calls)
    person = sit(space, transport=counted)
    person.label(better)
    assert (len(person.seen), len(calls)) == (30, paid)
    anchors = load_task(space).anchors
    assert [anchor.source for anchor in anchors] == ["human"] * 50

    result = search(space, "runs/later")
    assert result.audit["anchors"]["sources"].keys() == {"human"}
    pairs = map(json.loads, Path("runs/later/pairs.jsonl").read_text().splitlines())
    held_out = {pair["input"] for pair in pairs if pair["phase"] == "holdout"}
    assert held_out
    assert not held_out & {anchor.input for anchor in anchors}


def test_a_space_with_one_prompt_needs_a_target_that_samples(sit):
    def start(temperature):
        world = World([[Option()]], row_count=40, temperature=temperature)
        return sit(world.space(), data=world.rows(), transport=world.transport)

    assert start(temperature=1).state["distance"] == "50 to go."
    with pytest.raises(promptopt.InputError, match="no pair to label"):
        start(temperature=0)


def test_labels_on_held_out_pairs_do_not_steer_a_later_search(sit):
    space = write_project(WORLD, None, budget={"calls": 900})
    search(space, "runs/first")
    later = []
    for name, choose in (("honest", better), ("contrary", lambda pair: "ab".replace(better(pair), ""))):
        sit(shutil.copytree("runs/first", f"runs/copy-{name}")).label(choose, 10)
        later.append(search(space, f"runs/{name}"))
    assert later[0].audit["anchors"]["agreement"] != later[1].audit["anchors"]["agreement"]
    assert later[0].trials == later[1].trials


def test_pairs_that_could_not_be_made_are_said_and_earlier_labels_still_count(sit):
    space = write_project(WORLD, None, budget={"calls": 900})

    calls = itertools.count()

    async def mostly_failing(request):
        if next(calls) >= 20:
            return Reply("", 9, 0, refusal="a content filter")
        return await WORLD.transport(request)

    first = sit(space, transport=mostly_failing)
    first.label(better)
    count = len(first.seen)
    assert 0 < count < 50
    assert first.page.notes[0].startswith(f"Only {count} of 50 pairs")
    assert "a content filter" in first.page.notes[0]
    later = sit(write_project(WORLD, "http://127.0.0.1:1", seed=1), transport=WORLD.transport)
    assert (later.state["labels"], later.state["distance"], later.page.notes) == (
        count,
        f"{50 - count} to go.",
        [],
    )


def test_with_no_judge_a_run_can_be_checked_and_a_space_needs_no_anchors(made, sit):
    scored = {"judge": None, "metric": {"kind": "exact", "expected": "{{question}}"}}
    folder = made.make_run(space=scored, audit=None)
    person = sit()
    assert person.state["pair"]["reference"].startswith("Question")
    person.label(baseline)
    assert folder.result().decision == "keep_baseline"
    assert not LABELS.exists()
    with pytest.raises(promptopt.InputError, match="needs no anchors"):
        sit(WORLD.space(**scored), data=WORLD.rows())


def test_a_rejection_outlasts_the_loss_of_the_result(sit):
    world = World([[Option(), Option(1.5)]], row_count=80, judge_accuracy=0.9)
    options = {"data": world.rows(), "out": "runs/first", "transport": world.transport, "track": False}
    assert promptopt.search(world.space(), **options).decision == "confirmed"
    baselines = {pair.comparison.baseline_answer for pair in RunFolder.find().pairs()}
    sit().label(lambda pair: "a" if pair["a"] in baselines else "b")
    Path("runs/first/result.json").unlink()

    assert promptopt.search(world.space(), **options).decision == "keep_baseline"
