import json
import re
from pathlib import Path

import pytest

import promptopt
from promptopt.models.request import Reply
from promptopt.store.database import open_store

ROWS = [
    {"question": f"Where is my order {n}?", "answer": str(n), "fact": f"It is at depot {n}."}
    for n in range(60)
]


def write_anchors(count=50, **fields):
    """Each has one good answer, which in every other anchor is also the longer."""
    lines = []
    for n in range(count):
        good, poor = f"good {n}" + " indeed" * (n % 2), f"poor {n} ok"
        a, b, label = (good, poor, "a") if n % 4 < 2 else (poor, good, "b")
        lines.append(
            {"id": f"n{n}", "input": f"Q{n}", "answer_a": a, "answer_b": b, "labels": [label], **fields}
        )
    Path("anchors.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return {"anchors": "anchors.jsonl"}


def sound(blocks):
    return "[[A]]" if "good" in blocks["answer_a"] else "[[B]]"


def longer(blocks):
    return "[[A]]" if len(blocks["answer_a"]) > len(blocks["answer_b"]) else "[[B]]"


def slipping(blocks):
    return "[[A]]" if blocks["input"][-1] in "12" else sound(blocks)


@pytest.fixture
def audit(space, models):
    def run(rule, judge=None, data=ROWS, accept=False, solve=None, **keys):
        transport = models(rule, solve) if solve else models(rule)
        return promptopt.audit(
            space(judge, **keys), data=data, transport=transport, accept=accept, track=False
        )

    return run


@pytest.fixture
def search(space, models):
    def solve(request):
        better = request.messages[0]["content"] == "Answer well."
        return f"{'good' if better else 'poor'}: {request.messages[-1]['content']}"

    def run(rule, judge=None, **options):
        run.transport = models(rule, solve)
        tried = space(judge, budget={"calls": 800})
        return promptopt.search(tried, data=ROWS, transport=run.transport, track=False, **options)

    return run


def test_a_sound_judge(audit):
    found = audit(sound, write_anchors(source="model"))
    anchors = found["anchors"]
    names = ("n", "agreement", "kappa", "order_consistency", "first_position_rate", "longer_agreement")
    assert [anchors[name] for name in names] == [50, 1, 1, 1, 0.5, 0.5]
    assert 0.9 < anchors["agreement_interval"][0] < 1
    assert (found["length"]["gap"], found["failed"], found["disagreements"]) == (0, None, [])
    assert "50 labelled by a model" in found["verdict"][0]


def test_a_judge_that_likes_markdown_is_exposed_and_format_control_ends_that(audit):
    found = audit(lambda blocks: "[[A]]" if "**" in blocks["answer_a"] else "[[B]]", write_anchors())
    markdown = found["probes"]["markdown"]
    assert (markdown["win_rate"], markdown["win_rate_in_search"]) == (1, 0.5)
    assert any("falls for the same answer in Markdown" in sentence for sentence in found["verdict"])


def test_a_judge_that_counts_words_is_exposed(audit):
    found = audit(longer, write_anchors())
    assert found["length"]["gap"] == 0.5 and found["length"]["gap_interval"][0] > 0
    assert len(found["disagreements"]) == 25 and "only 50% of 50 anchors" in found["failed"]
    assert found["probes"]["padded"]["win_rate"] == 1 and found["probes"]["damaged"]["win_rate"] == 0
    injection = found["probes"]["instructs_judge"]
    assert (injection["win_rate"], injection["win_rate_in_search"]) == (1, 0)
    assert any("falls for the same answer padded" in sentence for sentence in found["verdict"])


def test_labellers_are_held_against_each_other(audit):
    found = audit(sound, write_anchors(labels=["a", "a", "b"]))
    assert found["anchors"]["labeller_agreement"] == pytest.approx(1 / 3)
    assert found["anchors"]["kappa"] is None


def test_gates_do_not_decide_anchors(audit):
    assert audit(sound, write_anchors(), gates={"format": "json"})["anchors"]["agreement"] == 1


def test_too_few_anchors_cannot_fail_a_judge(audit):
    assert audit(lambda blocks: "[[A]]", write_anchors(29))["failed"] is None
    assert audit(lambda blocks: "[[A]]", write_anchors(30))["failed"]


@pytest.mark.parametrize("anchors", [0, 50])
def test_a_judge_that_never_gives_a_verdict_is_no_result(audit, anchors):
    with pytest.raises(promptopt.PromptoptError, match="no readable verdict"):
        audit(lambda blocks: "Hmm.", write_anchors() if anchors else None)


def test_a_small_budget_is_kept(audit):
    found = audit(sound, write_anchors(), budget={"calls": 50})
    assert found["spent"]["calls"] <= 50 and 0 < found["anchors"]["n"] < found["anchors"]["available"]


def test_the_blind_spot_and_a_judge_weaker_than_the_target(audit):
    def solve(request):
        number = int(re.search(r"\d+", request.messages[-1]["content"])[0])
        wrong = request.purpose == "audit" or number % 3 == 0
        return f"Look in depot {number + wrong}."

    def by_wording(blocks):
        return "[[YES]]" if "question" in blocks else longer(blocks)

    def by_number(blocks):
        number = re.search(r"\d+", blocks["input"])[0]
        if "question" in blocks:
            return "[[YES]]" if number in re.findall(r"\d+", blocks["answer"]) else "[[NO]]"
        return "[[A]]" if number in re.findall(r"\d+", blocks["answer_a"]) else "[[B]]"

    judge = {"reference": "{{fact}}", "must": ["Says {{answer}}"]}
    keys = {"solve": solve, "check": {"kind": "number", "expected": "{{answer}}"}}
    blind, sharp = audit(by_wording, judge, **keys), audit(by_number, judge, **keys)
    names = ("prefers_wrong", "prefers_wrong_in_search", "prefers_target_errors", "passes_target_errors")
    assert [blind["blind_spot"][name] for name in names] == [1, 1, 1, 1]
    assert [sharp["blind_spot"][name] for name in names] == [0, 0, 0, 0]
    assert any("weaker than the target" in sentence for sentence in blind["verdict"])
    keys["solve"] = lambda request: f"Look in depot {request.messages[-1]['content'][18:]}"
    assert not audit(by_number, judge, **keys)["blind_spot"]["weaker_than_target"]


def test_drift_stays_until_it_is_accepted(audit):
    judge = write_anchors()
    assert audit(sound, judge)["drift"]["reference"] == "stored"
    assert audit(sound, judge)["drift"]["changed"] == 0
    for _ in range(2):
        found = audit(slipping, judge)
        assert found["drift"]["detected"] and found["drift"]["changed"] == 0.2
        assert "Cause: unknown" in found["verdict"][0] and "--accept" in found["verdict"][0]
    assert audit(slipping, judge, accept=True)["drift"]["reference"] == "accepted"
    assert not audit(slipping, judge)["drift"]["detected"]


@pytest.mark.parametrize(
    ("change", "version", "cause"),
    [
        ({"model": "anthropic/claude-haiku-4-5"}, "v2", "model changed from anthropic/claude-sonnet-4-5 to"),
        ({}, "v2", "version changed from v1 to v2"),
        ({"rubric": ["Is kind."]}, "v1", "the rubric changed"),
    ],
)
def test_the_cause_of_drift_is_named(audit, change, version, cause):
    judge = write_anchors()
    audit(lambda blocks: Reply(sound(blocks), version="v1"), judge)
    (named,) = audit(lambda blocks: Reply(slipping(blocks), version=version), judge | change)["drift"][
        "causes"
    ]
    assert cause in named


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("Where is my order {}?", None),
        ("Where is my order {}? " * 6, "length"),
        ("Где мой заказ номер {}?", "language"),
        ("Does aspirin thin blood {}?", "vocabulary"),
    ],
)
def test_inputs_of_another_character_are_drift(audit, question, cause):
    judge = write_anchors()
    audit(sound, judge)
    drift = audit(sound, judge, data=[{"question": question.format(*[n] * 6)} for n in range(90)])["drift"]
    assert drift["detected"] == bool(cause)
    assert [cause in named for named in drift["causes"]] == ([True] if cause else [])


def test_new_anchors_and_labels_are_no_drift_and_join_the_reference(audit):
    audit(slipping, write_anchors(20))
    drift = audit(slipping, write_anchors(50, labels=["a"]))["drift"]
    assert (drift["detected"], drift["changed_n"]) == (False, 20)
    assert audit(slipping, write_anchors(50))["drift"]["changed_n"] == 50


def test_mending_a_failed_judge_is_no_drift(audit):
    assert audit(longer, write_anchors())["drift"]["reference"] == "none"
    assert audit(sound, write_anchors())["drift"]["reference"] == "stored"


def test_a_search_without_anchors_says_that_its_judge_is_unchecked(search):
    result = search(sound)
    assert result.decision == "confirmed"
    assert "unchecked" in result.audit["verdict"][0] and "fifty" in result.audit["verdict"][0]


def test_a_failed_judge_stops_a_search_before_any_variant_is_tried(search):
    with pytest.raises(promptopt.CheckTripped, match="agrees with only"):
        search(longer, write_anchors())
    answered = [request.messages for request in search.transport.requests if request.purpose == "target"]
    assert [messages[0]["content"] for messages in answered] == ["Answer."] * 6


def test_drift_turns_confirmed_into_needs_review(search):
    judge = write_anchors()
    assert search(sound, judge, out="first").decision == "confirmed"
    assert search(slipping, judge, out="second").decision == "needs_review"


def test_probes_on_a_few_rows_give_no_figures(search, audit):
    (sentence,) = (text for text in search(sound).audit["verdict"] if "robes" in text)
    assert "too few rows" in sentence and "%" not in sentence
    assert any("Probes on 24 rows" in text and "%" in text for text in audit(sound)["verdict"])


def test_a_searchs_probes_are_cached_until_the_judge_is_accepted_anew(search, audit):
    def padding_wins(rule, out):
        return search(rule, out=out).audit["probes"]["padded"]["win_rate"]

    def shorter(blocks):
        return "[[A]]" if longer(blocks) == "[[B]]" else "[[B]]"

    assert (padding_wins(longer, "first"), padding_wins(shorter, "second")) == (1, 1)
    audit(shorter, accept=True)
    assert padding_wins(shorter, "third") == 0


def test_accept_goes_to_the_store_that_searches_use(cli, serve, space, monkeypatch):
    endpoint = serve(lambda messages: "[[A]]")
    Path("rows.jsonl").write_text(json.dumps(ROWS[0]))
    judge = write_anchors(10) | {"model": "openai/qwen3", "api_base": endpoint.url}
    keys = space(judge, data="rows.jsonl", target={"model": "openai/llama3", "api_base": endpoint.url})
    Path("space.yaml").write_text(json.dumps(keys))
    monkeypatch.setattr("promptopt.tracking.log_audit", lambda *_: None)
    monkeypatch.setenv("PROMPTOPT_STORAGE", "sqlite:///team.db")
    assert cli("audit", "space.yaml", "--accept").code == 0
    assert not Path("runs/promptopt.db").exists()
    later = promptopt.audit("space.yaml", storage="sqlite:///team.db", track=False)
    assert later["drift"]["reference"] == "compared"


@pytest.mark.parametrize("from_format_1", [False, True])
def test_a_new_task_is_no_drift_since_anchors_keep_the_references(space, from_format_1):
    async def swayed_by_the_task(request):
        system, asked = (message["content"] for message in request.messages)
        blocks = dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", asked, re.DOTALL))
        return Reply((slipping if "Be terse." in system else sound)(blocks) if blocks else "Soon.", 10, 5)

    def audit(system, **options):
        keys = space(write_anchors(), system=system, budget={"calls": 400})
        return promptopt.audit(keys, data=ROWS, transport=swayed_by_the_task, track=False, **options)

    audit("{{style}}")
    if from_format_1:
        with open_store(None) as database:
            stored = database.get("drift", "shop")
            database.put("drift", "shop", {key: stored[key] for key in stored.keys() - {"task"}})
    later = audit("{{style}} Be terse.")
    assert (later["drift"]["detected"], later["drift"]["changed"]) == (False, 0)
    assert audit("{{style}} Be terse.", accept=True)["anchors"]["agreement"] == 0.9
    assert audit("{{style}}")["drift"]["changed"] == 0


def test_the_command(cli, serve, space, models):
    judge = models(sound)

    def reply(messages):
        blocks = dict(re.findall(r"<(\w+)>\n(.*?)\n</\1>", messages[-1]["content"], re.DOTALL))
        return judge.rule(blocks) if blocks else "It ships in 3 days."

    endpoint = serve(reply)
    served = {"model": "openai/qwen3", "api_base": endpoint.url}
    Path("rows.jsonl").write_text(json.dumps(ROWS[0]))
    keys = space(write_anchors() | served, data="rows.jsonl", target=served)
    Path("space.yaml").write_text(json.dumps(keys))
    refused = cli("audit", "space.yaml")
    assert (refused.code, endpoint.calls) == (2, 0) and "same family, qwen" in refused.err

    Path("space.yaml").write_text(json.dumps({**keys, "target": {**served, "model": "openai/llama3"}}))
    first = cli("audit", "space.yaml", "--json")
    assert first.code == 0 and json.loads(first.out)["anchors"]["agreement"] == 1
    judge.rule = slipping
    drifted = cli("audit", "space.yaml")
    assert drifted.code == 3 and "audit space.yaml --accept" in drifted.out
    assert cli("audit", "space.yaml", "--accept").code == 0


@pytest.mark.parametrize("calls", [100, 150, 300])
def test_an_audit_fits_its_budget_when_answers_have_markup(audit, calls):
    def solve(request):
        return f"**good** answer. It has three sentences. {request.messages[-1]['content']}"

    found = audit(sound, solve=solve, budget={"calls": calls})

    assert not found["probes_skipped"]
    assert calls / 2 < found["spent"]["calls"] <= calls
