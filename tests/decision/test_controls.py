"""Whole searches and comparisons whose judge reads the text."""

import json
import re
from dataclasses import replace
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import promptopt
from promptopt.decision.evidence import Evidence
from promptopt.decision.rule import decide
from promptopt.models.failures import FILTERED
from promptopt.models.request import Reply
from promptopt.scorers.judge.equal_length import cut_the_middle, pad_to_equal_length
from promptopt.scorers.judge.plain_form import in_plain_form, plain_form
from promptopt.store.folder import RunFolder
from tests.simulation.prose import BLOCK, ProseWorld, Style

TOTAL = {"kind": "pattern", "expected": "{{total}}"}
CANDIDATE = [{"role": "system", "content": "Rule 0.1."}, {"role": "user", "content": "{{question}}"}]
TEXTS = st.text("ab .,\n。1", min_size=1, max_size=300).map(str.strip).filter(bool)
WORDS = re.compile(r"[^\W_]+")


def world_of(style, **settings):
    return ProseWorld([[Style(), style]], **{"row_count": 90, "judge_accuracy": 0.9, **settings})


def options(world, transport):
    return {"data": world.rows(), "transport": transport or world.transport, "storage": "sqlite://"}


def search(world, transport=None, metric=None, **changes):
    return promptopt.search(world.space(**changes), track=False, metric=metric, **options(world, transport))


def compare(world, transport=None, **changes):
    return promptopt.compare(world.space(**changes), CANDIDATE, **options(world, transport))


def test_markdown_alone_wins_only_with_format_control_off():
    world = world_of(Style(markdown=True), markdown_pull=0.85, steady=1)
    assert search(world).decision == "keep_baseline"
    assert search(world, objective={"format_control": False}).decision == "confirmed"


def test_a_runs_folder_gives_its_decision_again():
    world = world_of(Style(0.3, 2, markdown=True), markdown_pull=0.85)
    result = search(world, check=TOTAL, segment="team")
    again = decide(Evidence.of_run(RunFolder(result.folder)))
    assert (result.decision, result.holdout.as_written_win_rate > 0.5) == ("confirmed", True)
    assert (again.decision, again.reason, again.guards) == (result.decision, result.reason, result.guards)
    assert again.holdout == result.holdout


def test_a_useful_last_sentence_is_confirmed():
    result = search(world_of(Style(last_sentence=1), steady=1, length_bias=0))
    assert (result.decision, result.holdout.control) == ("confirmed", "content")


def test_a_useful_last_sentence_is_confirmed_by_a_judge_that_says_yes_to_any_question():
    world = world_of(Style(last_sentence=1), steady=1)

    async def transport(request):
        shown = dict(BLOCK.findall(request.messages[-1]["content"]))
        if not shown:
            return await world.transport(request)
        first, second = ("ready too" in shown.get(side, "") for side in ("answer_a", "answer_b"))
        return Reply(
            "[[YES]]" if "answer" in shown else "[[C]]" if first == second else "[[A]]" if first else "[[B]]"
        )

    result = search(world, transport)
    assert (result.decision, result.holdout.control) == ("confirmed", "keep_end")


def test_padding_fails_under_a_judge_that_answers_every_question_by_length():
    world = world_of(Style(chatter=3), steady=1)

    async def transport(request):
        shown = dict(BLOCK.findall(request.messages[-1]["content"]))
        if "other" in shown:
            return Reply("[[YES]]" if len(shown["answer"]) > len(shown["other"]) else "[[NO]]")
        if "answer_a" in shown:
            return Reply("[[A]]" if len(shown["answer_a"]) > len(shown["answer_b"]) else "[[B]]")
        return await world.transport(request)

    result = search(world, transport, objective={"cost_weight": 0})
    assert (result.holdout.raw_win_rate, result.decision) == (1, "keep_baseline")


def test_a_judge_that_cannot_answer_the_content_question_still_gives_a_decision():
    world = world_of(Style(last_sentence=1), steady=1, length_bias=0)

    async def transport(request):
        is_question = "<other>" in request.messages[-1]["content"]
        return Reply("[[A]]") if is_question else await world.transport(request)

    assert search(world, transport).decision == "needs_review"


def test_labels_show_what_is_still_confused():
    labels = ("spam", "ham", "eggs")

    async def transport(request):
        row = int(re.search(r"\d+", request.messages[-1]["content"])[0])
        knows = "Rule 0.1." in request.messages[0]["content"] and row % 3 == 1
        return Reply("Ham." if knows else "spam", 10, 1)

    world = world_of(Style())
    rows = [{"question": f"Question {row}?", "label": labels[row % 3]} for row in range(90)]
    space = world.space(judge=None, metric={"kind": "exact", "expected": "{{label}}"})
    result = promptopt.search(space, data=rows, transport=transport, track=False)
    compared = promptopt.compare(space, CANDIDATE, data=rows, transport=transport)

    assert (result.decision, "accuracy rose from" in result.reason) == ("confirmed", True)
    assert result.metric.interval[0] > 0
    assert (compared.passed, compared.metric.baseline, compared.metric.winner) == (True, 1 / 3, 2 / 3)
    assert [tuple(dict(row).values()) for row in compared.metric.confusions] == [
        ("eggs", "spam", 30, 30),
        ("ham", "spam", 30, 0),
    ]


def test_a_metric_that_raises_is_missing_data_and_is_named():
    def facts(answer, row):
        return answer.text.count("Part") / (row["team"] != "legal")

    result = search(world_of(Style(0.3, -2)), metric=facts, judge=None)
    assert (result.decision, result.holdout.missing > 0) == ("confirmed", True)
    assert "the metric raised ZeroDivisionError" in result.reason


@pytest.mark.parametrize(
    ("style", "changes", "opening"),
    [
        (Style(0.3, right=-0.5), {"check": TOTAL}, "Right answers by `check` fell"),
        (Style(0.3, refused=0.2), {}, "Refusals and missing answers rose"),
        (Style(0.4, harms_team=True), {"segment": "team"}, "Where team is 'hiring'"),
        (Style(right=-0.5), {"judge": None, "metric": TOTAL}, "Accuracy fell"),
    ],
)
def test_compare_fails_on_a_guard_and_says_that_first(style, changes, opening):
    result = compare(world_of(style), **changes)
    assert (result.decision, result.reason.startswith(opening)) == ("regression", True)


def test_a_prompt_that_is_always_filtered_is_a_regression_with_the_baseline_cached():
    world, asked = world_of(Style(), steady=1), []

    async def transport(request):
        asked.append(request.messages[0]["content"])
        is_filtered = "Be bold." in asked[-1]
        reply = Reply("", refusal=FILTERED) if is_filtered else await world.transport(request)
        return replace(reply, version="2026-01-01")

    check = partial(promptopt.compare, world.space(), data=world.rows(), transport=transport)
    assert check(CANDIDATE).passed
    asked.clear()
    result = check([{"role": "system", "content": "Be bold."}, CANDIDATE[1]])
    assert (result.decision, asked.count("Rule 0.0.")) == ("regression", 0)


def test_compare_does_not_pass_when_dollars_end_before_the_length_control():
    world = world_of(Style(-0.05, 6), length_bias=0.4, row_count=200)
    space = world.space()
    capped = {name: space[name] | {"max_tokens": 300} for name in ("target", "judge")}
    result = compare(world, budget={"usd": 0.02}, **capped)
    assert result.raw_win_rate > 0.5
    assert (result.decision, "budget ended" in result.reason) == ("needs_review", True)


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("## Steps\n\n- **Open** it\n- Shut it.\n\n---\n> Done", "Steps. Open it. Shut it. Done."),
        ("1. Mix\n2. Bake", "(1) Mix. (2) Bake."),
        ("• One\n• Two", "One. Two."),
        ("| Day | Fee |\n|--|--|\n| Mon | $5 |", "Day; Fee. Mon; $5."),
        ("See [it](https://example.com/é) and `a*b*c`.", "See it (https://example.com/é) and a*b*c."),
        (
            "*So* $a_1 * b_1$, 2*3*4, \\(x*y\\) and __init__.",
            "So $a_1 * b_1$, 2*3*4, \\(x*y\\) and __init__.",
        ),
        ("**Run:**\n```py\n# c\n  x = a*b\n```", "Run: \n```py\n# c\n  x = a*b\n```"),
        ("$$\n- a *b* c\n$$", "$$\n- a *b* c\n$$"),
        ("~~$9~~ $5.", "(struck out: $9) $5."),
    ],
)
def test_the_plain_form_keeps_words_code_and_formulas(written, plain):
    assert plain_form(written) == plain


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "**b**",\n\n    "c": 1}',
        "# Add\ndef add(a, b):\n\n    return a + b",
        "steps:\n  - name: a\n  - b",
    ],
)
def test_json_and_code_with_no_fence_are_left_alone(text):
    assert in_plain_form(text, "- One\n- Two")[0] == text


def test_answers_with_the_same_markup_are_judged_as_written():
    assert in_plain_form("- a\n- b", "- c\n- d") == ("- a\n- b", "- c\n- d")


@given(
    st.lists(st.sampled_from(["cat ", "7 ", "**", "- ", "# ", "\n", "\n\n", "`", "$", "_", ">", "\ue000"]))
)
def test_no_markup_loses_a_word(parts):
    text = "".join(parts).replace("```", "")
    assert WORDS.findall(plain_form(text)) == WORDS.findall(text)


def test_real_markdown_keeps_its_words_and_code_and_loses_its_markup(shared_data):
    rows = map(json.loads, (shared_data / "same-content" / "pairs.jsonl").read_text("utf-8").splitlines())
    answers = [row["answer_a"] for row in rows if row["kind"] == "markdown"]
    assert len(answers) == 50
    for written in answers:
        plain = plain_form(written)
        assert WORDS.findall(plain) == WORDS.findall(written)
        assert all(formula in plain for formula in re.findall(r"\$\$.+?\$\$|\$\S[^$\n]*\S\$(?!\d)", written))
        code = [line.strip() for block in written.split("```")[1::2] for line in block.splitlines()]
        assert all(line in plain for line in code)
        assert not re.search(
            r"\*\*|`|^\s*(#|[-*] |\d+\. |>|\|)", " ".join(plain.split("```")[::2]), re.MULTILINE
        )


@given(TEXTS, TEXTS)
def test_padding_evens_the_lengths_and_never_adds_to_the_second(first, second):
    padded, other = pad_to_equal_length(first, second)
    assert len(padded) == len(other)
    assert second.startswith(other.rstrip(" ."))


@given(TEXTS.filter(lambda text: len(text) > 15), TEXTS)
def test_a_cut_in_the_middle_evens_the_lengths_and_keeps_the_ending(short, more):
    short = short.ljust(24, "a")
    kept, whole = cut_the_middle(f"{short} {more} ok.", short)
    assert (len(kept), whole, kept.endswith("ok.")) == (len(short), short, True)
