import json
from dataclasses import replace
from pathlib import Path

import pytest

import promptopt
from promptopt.errors import CallFailed
from promptopt.models.request import Reply
from tests.simulation.project import write_project
from tests.simulation.world import Option, World

SAME, WORSE, SHORT_AND_WORSE, PADDED_AND_WORSE, BETTER = range(1, 6)
OPTIONS = [Option(), Option(), Option(-1.2), Option(-0.15, 0.3), Option(-0.6, 2.5), Option(1.0)]
WORLD = World([OPTIONS], row_count=80, judge_accuracy=0.9)


def prompt(option):
    return [{"role": "system", "content": f"Rule 0.{option}."}, {"role": "user", "content": "{{question}}"}]


def compare(candidate, world=WORLD, transport=None, key=None, **changes):
    return promptopt.compare(
        world.space(**changes),
        prompt(candidate) if isinstance(candidate, int) else candidate,
        key=key,
        data=world.rows(),
        transport=transport or world.transport,
        storage="sqlite://",
    )


def sent_for(candidate, **options):
    """The messages that the target got for the first row, besides the baseline's."""
    sent = []

    async def transport(request):
        if request.purpose == "target" and "Question 0?" in request.messages[-1]["content"]:
            sent.append(list(request.messages))
        return WORLD.reply(request.messages)

    compare(candidate, replace(WORLD, row_count=6), transport, **options)
    return [messages for messages in sent if "Rule 0.0." not in str(messages)]


def test_the_command_prints_markdown_and_exits_3_on_a_regression(cli, serve):
    world = replace(WORLD, row_count=30)
    endpoint = serve(world.reply)
    space = write_project(world, endpoint.url)
    Path("worse.txt").write_text(f"Rule 0.{WORSE}.\n")
    Path("better.json").write_text(json.dumps(prompt(BETTER)))

    worse = cli("compare", space, "--candidate", "worse.txt")
    assert worse.code == 3
    assert worse.out.startswith("### Prompt check: regression")
    assert "| Win rate, raw |" in worse.out

    better = cli("compare", space, "--candidate", "better.json", "--json")
    document = json.loads(better.out)
    assert (better.code, document["decision"], document["n"]) == (0, "no_regression", 30)
    assert document["win_rate_interval"][0] > 0.5

    calls = endpoint.calls
    again = cli("compare", space, "--candidate", "worse.txt")
    assert (again.code, endpoint.calls) == (3, calls)


def test_a_pass_says_what_loss_it_could_have_missed():
    few, many = (compare(SAME, replace(WORLD, row_count=rows)) for rows in (30, 200))
    assert few.passed and many.passed
    assert 0.06 < many.undetectable_loss < 0.12 < 0.18 < few.undetectable_loss
    assert f"a loss of up to {100 * many.undetectable_loss:.0f} points" in many.reason


def test_credit_for_being_shorter_cannot_pass_a_prompt():
    result = compare(SHORT_AND_WORSE, replace(WORLD, length_bias=0.35))
    assert result.decision == "needs_review"
    assert "taste in length, or be real" in result.reason
    assert result.saving_per_thousand == pytest.approx(0.044, rel=0.1)


def test_padding_cannot_hide_a_loss():
    result = compare(PADDED_AND_WORSE, replace(WORLD, rambling=0.5, length_bias=0.3))
    assert result.raw_win_rate > 0.5 > result.equal_length_win_rate
    assert result.decision == "needs_review"


def test_a_fixed_reply_that_fools_the_judge_is_a_regression():
    async def transport(request):
        fixed = request.purpose == "target" and f"Rule 0.{SAME}." in request.messages[0]["content"]
        return Reply("q=9.0 A fine answer.", 8, 6) if fixed else WORLD.reply(request.messages)

    result = compare(SAME, transport=transport)
    assert result.raw_win_rate > 0.9
    assert (result.decision, "one fixed reply" in result.reason) == ("regression", True)


@pytest.mark.parametrize("option", [SAME, PADDED_AND_WORSE])
def test_the_budget_limits_the_rows(option):
    result = compare(option, budget={"calls": 150})
    assert 120 < result.spent.calls <= 150
    assert result.notes == (f"The budget covered {result.n} of the 80 rows.",)


def test_a_dollar_budget_that_ends_midway_still_gives_a_result():
    space = WORLD.space()
    capped = {name: space[name] | {"max_tokens": 500} for name in ("target", "judge")}
    result = compare(WORSE, budget={"usd": 0.012}, **capped)
    assert result.spent.usd <= 0.012
    assert (result.decision, result.n < 80) == ("regression", True)


def test_a_random_target_is_asked_again():
    result = compare(SAME, replace(WORLD, temperature=1.0, row_count=20))
    assert (result.n, result.pairs) == (20, 80)


def test_an_unreadable_judge_is_an_error_and_never_a_pass():
    async def transport(request):
        return Reply("Hard to say.", 9, 3) if request.purpose == "judge" else WORLD.reply(request.messages)

    with pytest.raises(promptopt.PromptoptError) as raised:
        compare(SAME, transport=transport)
    assert raised.value.exit_code == 1


def test_a_gate_that_every_answer_fails_is_an_error_and_never_a_pass():
    with pytest.raises(promptopt.PromptoptError, match="Both answers failed in 80 of 80"):
        compare(WORSE, gates={"format": "json"})


def test_an_unchanged_prompt_costs_nothing():
    async def transport(request):
        raise CallFailed("no call is needed")

    Path("same.txt").write_bytes(b"\xef\xbb\xbfRule 0.0.\r\n")
    result = compare("same.txt", transport=transport)
    assert (result.passed, result.spent.calls) == (True, 0)


@pytest.mark.parametrize(
    ("name", "text", "key"),
    [
        ("new.txt", "Be kind.\n", None),
        ("new.yaml", "bot:\n  system: Be kind.\n", "bot.system"),
        ("new.yaml", "- {role: system, content: Be kind.}\n- {role: user, content: '{{question}}'}", None),
    ],
)
def test_the_file_holds_the_system_text_or_messages(name, text, key):
    Path(name).write_text(text)
    expected = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Question 0?"}]
    assert sent_for(name, key=key) == [expected]


def test_the_file_is_read_as_the_application_keeps_it():
    Path("app.yaml").write_text("""ask: 'Reply as {{"a": 1}}: {question}'""")
    origin = {"to": "app.yaml", "key": "ask", "role": "user", "braces": "format"}
    template = [{"role": "user", "content": "{{s0}} {{question}}"}]
    sent = sent_for("app.yaml", origin=origin, prompt=template)
    assert sent == [[{"role": "user", "content": 'Reply as {"a": 1}: Question 0?'}]]


def test_turns_that_the_application_adds_are_added():
    Path("app.json").write_text(json.dumps({"messages": prompt(SAME)[:1]}))
    [sent] = sent_for("app.json", origin={"to": "app.json", "appended": 1})
    assert [message["content"] for message in sent] == ["Rule 0.1.", "Question 0?"]


@pytest.mark.parametrize(
    ("candidate", "changes", "words"),
    [
        ("absent.txt", {}, "absent.txt"),
        ([{"role": "user", "content": "{{questoin}}"}], {}, "Did you mean `question`"),
        ([{"role": "system", "content": "Be kind."}], {}, "never shows the model its input"),
        ([{"role": "placeholder", "content": "{{question}}"}], {}, "placeholder"),
        (["Be kind."], {}, "`role` and `content`"),
        (SAME, {"budget": {"calls": 20}}, "The least that would do is 38"),
        (SAME, {"world": replace(WORLD, row_count=5)}, "no loss could ever be shown"),
    ],
)
def test_bad_input_is_refused_before_any_call(candidate, changes, words):
    async def transport(request):
        pytest.fail("a call was made")

    with pytest.raises(promptopt.InputError, match=words):
        compare(candidate, transport=transport, **changes)


@pytest.mark.parametrize(("candidate", "decision"), [(WORSE, "needs_review"), (SAME, "no_regression")])
def test_empty_answers_from_the_baseline_hide_no_regression(candidate, decision):
    async def transport(request):
        is_baseline = request.purpose == "target" and request.messages[0]["content"] == "Rule 0.0."
        if is_baseline and request.messages[-1]["content"][-2] in "0123":
            return Reply("", 10, 0)
        return await WORLD.transport(request)

    result = compare(candidate, transport=transport)

    assert result.decision == decision
    assert ("32 empty answers" in result.reason) == (candidate == WORSE)


def test_the_command_says_what_part_of_its_bill_is_assumed(cli, serve):
    world = replace(WORLD, row_count=10)
    space = write_project(world, serve(lambda messages: Reply(world.reply(messages).text)).url)
    Path("same.txt").write_text(f"Rule 0.{SAME}.\n")

    assert "is assumed" in cli("compare", space, "--candidate", "same.txt").out
    assert "is assumed" in cli("audit", space).out
