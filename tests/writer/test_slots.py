import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from promptopt.proposers.writer import writer_calls

LOCKED = "Never promise a refund. Ever"
PIECES = [
    *(
        "Be brief.",
        "Use plain words, e.g. these.",
        "Отвечай кратко.",
        "请简短回答。",
        "# Rules",
        "- One item",
    ),
    *("1. First step", '{"title": "A. B", "n": {"m": [1]}}', "```\nx = 1. Y\n\nz\n```", "{{shop}}", LOCKED),
    *("<notes>", "{", "}", '"', "Reply in this form:", "{% if x %}", "| a | b |", "🙂"),
]
prompts = st.lists(
    st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", "\n", "\n\n", "\r\n", "\n  ", "\t", " \n"])),
    min_size=1,
    max_size=14,
).map(lambda pieces: "".join(itertools.chain(*pieces)))


def originals(revision):
    return [options[0].strip() for name, options in revision["slots"].items() if name.startswith("part")]


@given(prompts, st.randoms())
def test_the_baseline_is_kept_and_no_candidate_loses_a_literal_part(desk, system, rng):
    writer = desk(system, "Say less.", writer={"locked": [LOCKED] * (LOCKED in system), "options": 1})
    before = writer.variants.baseline
    writer.open()
    assert writer.variants.baseline.messages == before.messages
    assert len(writer.requests) <= writer_calls(writer.task.space)
    for _ in range(8):
        choices = tuple(rng.randrange(len(options)) for options in writer.variants.dimensions.values())
        text = "".join(message["content"] for message in writer.variants.candidate(choices).messages)
        for literal in (PIECES[7], PIECES[8], "{{shop}}", LOCKED):
            assert text.count(literal) == system.count(literal)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Help Dr. Lee with v1.2 of the app, e.g. Billing. ", "Be brief!"],
        ["Ты помощник, т.е. консультант. ", "Отвечай кратко."],
        ["你是一名客服。", "请简短回答！"],
        ["あなたは店員です。", "短く答えてください。"],
        ["आप एक सहायक हैं। ", "संक्षेप में उत्तर दें।"],
        ["هل أنت مساعد؟ ", "أجب باختصار."],
        ['Open with "Hello. How are you?" each time. ', "Call `a. B` last."],
        ["This one sentence was wrapped by an editor at the end of the\nline and goes on. ", "Stop."],
        ["- Be kind. Always.\n", "- Be brief"],
    ],
)
def test_a_prompt_is_cut_at_sentences_in_any_language(desk, sentences):
    assert originals(desk("".join(sentences), "").open()) == [sentence.strip() for sentence in sentences]


def test_headings_labels_and_blocks_stay_in_the_template(desk):
    system = '# Rules\nBe brief.\n\nFormat:\n```json\n{"a": "One. Two."}\n```\nShop: {{shop}}\n'
    assert originals(desk(system, "").open()) == ["Be brief."]


def test_a_long_prompt_gets_few_slots_cut_at_paragraphs(desk):
    paragraphs = [" ".join(f"Follow rule {p}x{n} closely." for n in range(30)) for p in range(8)]
    assert originals(desk("\n\n".join(paragraphs), "Obey.").open()) == paragraphs


def test_a_deletion_leaves_no_hole_and_a_rewrite_keeps_its_list_marker(desk):
    writer = desk("Rules:\n  - Be kind.\n  - Be brief.\n\nSign off.", "Stay calm.", writer={"options": 1})
    writer.open()
    assert writer.system_with(part_1=2) == "Rules:\n  - Be brief.\n\nSign off."
    assert writer.system_with(part_2=1) == "Rules:\n  - Be kind.\n  - Stay calm.\n\nSign off."


def test_a_part_that_holds_a_variable_or_introduces_something_is_never_deleted(desk):
    slots = desk("You work for {{shop}}. Be kind.\nReply in this form:\n[1]", "").open()["slots"]
    assert ["" in slots[f"part_{number}"] for number in (1, 2, 3)] == [False, True, False]


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("Translate this.\nText:\n{{question}}", "Translate this.\nStay calm.\nText:\n{{question}}"),
        ("Q: {{question}}\nA:", "Stay calm.\n\nQ: {{question}}\nA:"),
    ],
)
def test_an_added_instruction_never_parts_a_label_from_its_data(desk, user, expected):
    writer = desk("", "Stay calm.", user=user)
    writer.open()
    assert writer.system_with(added_1=1) == expected


def test_the_users_own_slots_keep_their_options_and_gain_more_only_where_they_stand_alone(desk):
    slots = {"persona": ["You are an agent.", "You are a guide."], "count": ["two", "three"]}
    revision = desk("{{persona}}\nUse {{count}} sentences.", "Be an expert.", slots=slots).open()
    assert revision["slots"]["persona"] == [*slots["persona"], "Be an expert.", ""]
    assert revision["slots"]["count"] == slots["count"]


def test_a_locked_clause_that_runs_out_of_a_users_slot_survives(desk):
    writer = desk(
        "{{rule}}\nIt is the law.",
        "Be careful.",
        slots={"rule": ["Give no advice."]},
        writer={"locked": ["no advice.\nIt is"]},
    )
    writer.open()
    for choices in itertools.product(*(range(len(o)) for o in writer.variants.dimensions.values())):
        assert "no advice.\nIt is" in writer.variants.candidate(choices).messages[0]["content"]


@pytest.mark.parametrize(
    ("origin", "changed"),
    [({}, [True, True]), ({"role": "user"}, [False, True]), ({"appended": 1}, [True, False])],
)
def test_only_what_export_can_put_back_is_changed(desk, origin, changed):
    writer = desk("Be brief.", "Obey.", user="Answer this.\n{{question}}", origin={"to": "a.yaml", **origin})
    before = [turn.content for turn in writer.task.space.prompt]
    revision = writer.open()
    assert [turn["content"] != text for turn, text in zip(revision["prompt"], before, strict=True)] == changed
    assert "added_1" in revision["slots"]
