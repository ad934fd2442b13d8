import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from promptopt import InputError
from promptopt.data.anchors import append_anchor, labels_file, read_anchors, remove_anchor
from promptopt.loading import load_space, load_task
from promptopt.records import Anchor
from promptopt.spec.bundled import example_space

ANCHOR = Anchor("007", "Почему?", "One\u2028two", "", ("a", "tie"), "model", {"reference": "1.10"}, "m", "n")


def vote(first, second, winner, turn=1, judge="expert_0"):
    def talk(model):
        texts = ["Q1", f"{model}1", "Q2", f"{model}2"]
        return [
            {"role": role, "content": t} for role, t in zip(["user", "assistant"] * 2, texts, strict=True)
        ]

    names = {"question_id": 81, "model_a": first, "model_b": second, "winner": winner, "judge": judge}
    return {**names, "conversation_a": talk(first), "conversation_b": talk(second), "turn": turn}


def test_a_spreadsheet_gives_the_same_anchors_as_json_lines(write):
    append_anchor(Path("a.jsonl"), ANCHOR)
    sheet = (
        "Pairs\r\nID;Input;Answer A;Answer B;Label 1;Label 2;Source;row.reference;Model A;Model B\r\n"
        "007;Почему?;One\u2028two;;A;Tie;Model;1.10;m;n\r\n"
    )
    assert read_anchors(write("a.csv", sheet, "utf-16")) == read_anchors("a.jsonl") == (ANCHOR,)


def test_llmbars_layout(write):
    rows = [{"input": "Q", "output_1": "x", "output_2": text, "label": n} for n, text in ((1, "y"), (2, "z"))]
    anchors = read_anchors(write("dataset.json", json.dumps(rows)))
    assert [(a.answer_a, a.answer_b, a.label) for a in anchors] == [("x", "y", "a"), ("x", "z", "b")]


def test_llmbars_own_file_matches_its_pairs(shared_data):
    native = read_anchors(shared_data / "llmbar-natural/native.json")
    pairs = read_anchors(shared_data / "llmbar-natural/pairs.jsonl")
    assert len(native) == 20
    assert [replace(anchor, id="") for anchor in native] == [replace(anchor, id="") for anchor in pairs[:20]]


@pytest.mark.parametrize("name", ["votes.jsonl", "votes.parquet"])
def test_mt_bench_votes_are_joined_across_orders(name, write):
    votes = [
        *(vote("x", "y", "model_a"), vote("y", "x", "model_b"), vote("y", "x", "tie")),
        vote("y", "x", "model_a", turn=2),
        vote("x", "y", "tie (inconsistent)", judge="gpt4_pair"),
    ]
    content = pd.DataFrame(votes).to_parquet() if "parquet" in name else "\n".join(map(json.dumps, votes))
    first, second, by_model = read_anchors(write(name, content))
    assert (first.input, first.answer_a, first.answer_b, first.model_a) == ("Q1", "x1", "y1", "x")
    assert (first.labels, first.source) == (("a", "a", "tie"), "human")
    assert (second.answer_b, second.label) == ("Turn 1: y1\n\nTurn 2: y2", "b")
    assert (by_model.labels, by_model.source) == (("tie",), "model")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,input,answer_a,answer_b,labels\n1,q,x,y,first\n", "line 2: `labels` holds `first`"),
        ("id,input,answer_a,answer_b,labels\n1,q,x,y,\n", "line 2: `labels` is empty"),
        ("id,input,answer_a,answer_b,labels\n1,q,x,y,a\n1,q,x,z,a\n", "line 3: the id `1` already names"),
        ("id,inptu,answer_a,answer_b,labels\n1,q,x,y,a\n", "no column `input`. Did you mean `inptu`"),
    ],
)
def test_a_bad_anchor_is_named(text, message, write):
    with pytest.raises(InputError, match=message):
        read_anchors(write("a.csv", text))


def test_undoing_a_label_leaves_the_other_lines_alone(write):
    own = b'\xef\xbb\xbf{"input": "q",  "answer_a": "x", "answer_b": "y", "labels": ["a"], "note": 1}\r\n\r\n'
    path = write("a.jsonl", own)
    append_anchor(path, ANCHOR)
    assert read_anchors(path)[1] == ANCHOR
    remove_anchor(path, ANCHOR.id)
    assert path.read_bytes() == own


def test_labels_added_at_once_are_all_kept():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: append_anchor(Path("a.jsonl"), replace(ANCHOR, id=str(n))), range(12)))
    assert len(read_anchors("a.jsonl")) == 12


def test_labels_go_beside_anchors_that_cannot_take_them(fields, write, tmp_path):
    def space(anchors):
        return load_space(fields(name="../a b", judge={**fields()["judge"], "anchors": anchors}))

    append_anchor(Path("own.jsonl"), ANCHOR)
    assert labels_file(space("own.jsonl")) == tmp_path / "own.jsonl"
    assert labels_file(load_space(example_space())).parent == tmp_path / "anchors"

    with_sheet = space(write("a.csv", "input,answer_a,answer_b,label\nq,x,y,b\n"))
    assert labels_file(with_sheet).parent == tmp_path / "anchors"
    append_anchor(labels_file(with_sheet), ANCHOR)
    assert [anchor.label for anchor in load_task(with_sheet, [{"question": "q"}]).anchors] == ["b", "a"]
