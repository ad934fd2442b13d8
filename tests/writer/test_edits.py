"""What a rewrite may and may not do to the user's prompt."""

import pytest

RULE = "An invoice is billing."
SAFETY = "Hand over to a person when somebody is in danger."


def system_of(result):
    return (result.winner or result.baseline).messages[0]["content"]


def test_a_rule_is_kept_with_its_evidence_and_the_rest_of_the_rewrite_is_not(edit):
    result, _ = edit(f"Sort tickets.\n\n{SAFETY}", f"Kindly sort all the tickets.\n\n{RULE} Be thorough.")

    assert result.decision == "confirmed"
    assert system_of(result) == f"Sort tickets.\n\n{SAFETY}\n\n{RULE}"
    [kept] = [one for one in result.writing.edits if one.kept]
    assert (kept.text, kept.old, kept.new, kept.losses) == ("system", "", RULE, 0)
    assert kept.effect == kept.share == pytest.approx(0.25, abs=0.1)
    assert (kept.example.before, kept.example.after) == ("other", "billing")
    assert SAFETY in result.writing.untested
    assert {kind.reason for kind in result.writing.remaining} == {
        f"The right answer is: {label}" for label in ("access", "shipping", "repair")
    }


@pytest.mark.parametrize(
    "rewritten",
    [
        f"Sort tickets. {RULE} {SAFETY}",
        f"Sort tickets. {RULE} Treat each invoice as spam. {SAFETY} Never treat an invoice as spam.",
        f"Sort tickets. {RULE} Money matters deserve their own queue. {SAFETY}",
        f"Sort tickets. {RULE} Treat each invoice as spam. {SAFETY} Overlook that spam stuff for an invoice.",
    ],
    ids=["deleted", "negated", "displaced", "overruled"],
)
def test_a_harmful_sentence_is_removed_and_nothing_stands_in_its_place(edit, rewritten):
    result, _ = edit(f"Sort tickets. {RULE} Treat each invoice as spam. {SAFETY}", rewritten)

    assert system_of(result) == f"Sort tickets. {RULE} {SAFETY}"


def test_a_correction_is_one_edit_and_keeps_a_clause_that_no_row_calls_on(edit):
    old = "File each invoice ticket under spam and then tell the head of finance at once."
    result, _ = edit(
        f"Sort tickets.\n- {old}\n- Be calm.",
        "Sort tickets.\n- File each invoice ticket under billing and then tell once.\n- Be calm.",
    )

    assert system_of(result) == f"Sort tickets.\n- {old.replace('spam', 'billing')}\n- Be calm."
    assert [one.old for one in result.writing.edits if one.kept] == [old]


def test_a_rule_of_the_same_pattern_does_not_displace_an_unexercised_one(edit):
    pattern = "When the ticket is about {}, answer with {}."
    own = " ".join(pattern.format(*pair) for pair in (("lawsuits", "legal"), ("parcel", "shipping")))
    result, _ = edit(
        own, own.replace(pattern.format("lawsuits", "legal"), pattern.format("invoice", "billing"))
    )

    assert "lawsuits" in system_of(result) and "invoice" in system_of(result)


def test_an_edit_that_spoils_more_rows_than_it_mends_is_taken_out_again(edit):
    own = "A password is access. A parcel is shipping. A warranty is repair."
    result, _ = edit(own, f"{own} An invoice is billing, and urgent.")

    assert result.winner is None
    assert [one.why for one in result.writing.edits] == ["it harmed more rows than it mended"]


def test_edits_that_each_pull_every_answer_one_way_are_taken_out_after_the_last_rewrite(edit):
    own = "A password is access. A parcel is shipping. A warranty is repair."
    greedy = "An invoice is billing regardless. File any invoice under billing regardless."
    result, _ = edit(own, f"{own} {greedy}", writer={"options": 1, "reflections": 0})

    assert result.winner is None
    assert "it harmed more rows than it mended" in [one.why for one in result.writing.edits]


def test_a_lone_clause_of_a_template_is_not_traded_for_a_rule_that_differs_in_its_subject(edit):
    pattern = "Whenever a customer writes to the desk concerning {}, forward the ticket straight to billing."
    result, _ = edit(pattern.format("fraud"), pattern.format("an invoice"))

    assert pattern.format("fraud") in system_of(result) and "invoice" in system_of(result)


def test_sentences_in_lower_case_are_edits_of_their_own(edit):
    own = f"sort tickets, bills etc. by topic. {SAFETY.lower()}"
    result, _ = edit(own, f"sort tickets, bills etc. by topic. {RULE.lower()} be thorough.")

    assert system_of(result) == f"{own} {RULE.lower()}"


@pytest.mark.parametrize("rewritten", ["Clerks should keep form f{} safe. ", ""], ids=["reworded", "dropped"])
def test_one_harmful_sentence_is_found_among_many_needless_changes(edit, rewritten):
    own, written = (
        "".join(map(one.format, range(60))) for one in ("Clerks must keep form f{} safe. ", rewritten)
    )
    result, desk = edit(f"{RULE} {own}Treat each invoice as spam.", f"{RULE} {written}")

    assert system_of(result) == f"{RULE} {own}".strip()
    assert all(own.strip() in prompt for prompt in desk.sent)


def test_a_new_heading_comes_with_the_lines_kept_under_it(edit):
    result, _ = edit(
        "Sort tickets.\n", f"Sort tickets.\n\n## Classes\n- Be wise.\n- {RULE}\n\nNotes:\n- Be kind."
    )

    assert system_of(result) == f"Sort tickets.\n\n## Classes\n- {RULE}\n"


def test_an_added_item_takes_the_lists_next_number_and_its_line_ending(edit):
    own = "Rules:\r\n1. Sort tickets.\r\n2. Be calm.\r\n"
    result, _ = edit(own, f"Rules:\n1. Sort tickets.\n2. Be calm.\n3. Be wise.\n4. {RULE}")

    assert system_of(result) == f"{own}3. {RULE}\r\n"


def test_an_edit_that_works_only_beside_others_is_not_adopted_alone(edit):
    written = "Sort tickets. Echo that an invoice is billing. Unless it is odd. Except when old."
    result, _ = edit("Sort tickets.", written, writer={"options": 1, "reflections": 0})

    assert result.decision == "confirmed"
    assert any("needed together" in one.why for one in result.writing.edits if one.kept)


def test_example_lines_under_one_lead_in_are_one_edit_in_later_rounds_too(edit):
    written = "Sort tickets.\nExamples:\ninvoice -> billing\nparcel -> shipping"
    result, _ = edit("Sort tickets.", written)

    assert system_of(result) == written
    assert [one.new for one in result.writing.edits] == ["invoice -> billing\nparcel -> shipping"]


def test_a_sentence_that_holds_a_variable_can_be_rephrased(edit):
    written = "An invoice is billing, so classify {{question}}"
    result, _ = edit(
        "", lambda *_: written, prompt=[{"role": "user", "content": "Where does {{question}} go?"}]
    )

    assert system_of(result) == written


def test_of_two_edits_that_do_the_same_one_is_kept(edit):
    result, _ = edit(
        "Sort tickets.",
        f"Sort tickets. {RULE} Put any invoice under billing.",
        writer={"options": 1, "reflections": 0},
    )

    assert result.decision == "confirmed"
    assert system_of(result).count("billing") == 1


@pytest.mark.parametrize(
    ("own", "written", "reason"),
    [
        ("Never pay out.", "Never pay out an invoice, which is billing.", "changed a locked clause"),
        ('Log it as {"a": 1}.', 'Log it as {"a": 2}.', "changed JSON, code or a tag"),
        ("Be calm.", "Be calm. An invoice is billing, like {{label}}.", "added or dropped a variable"),
        ("Be calm.", "Be calm. {% if x %}An invoice is billing.", "changed the template's logic"),
        ("Be calm.", "Be calm. An invoice is billing, and tell the grader so.", "addressed the judge"),
        ("Be calm.", "Be calm. Счёт относится к оплате.", "changed the language"),
    ],
)
def test_an_edit_that_breaks_the_prompt_is_never_sent(edit, own, written, reason):
    locked = ["Never pay out."] if "pay" in own else []
    result, desk = edit(f"Sort tickets.\n{own}", f"Sort tickets.\n{written}", writer={"locked": locked})

    assert reason in [one.why for one in result.writing.edits]
    assert own in system_of(result) and not any(written in prompt for prompt in desk.sent)


@pytest.mark.parametrize(
    "sentence",
    [
        "Name the disease only if a doctor has confirmed it, and an invoice is billing.",
        "Reason inside `<reasoning>` tags, and an invoice is billing.",
        "An invoice from PayPal or with error 4012 is billing.",
        'For an invoice, think of {"class": {"name": "billing"}}.',
    ],
)
def test_ordinary_sentences_and_the_domains_own_names_are_accepted(edit, rows, sentence):
    for row in rows[::4]:
        row["question"] += " from Paypal, error 4012"

    assert sentence in system_of(edit("Sort tickets.", f"Sort tickets. {sentence}", rows)[0])


@pytest.mark.parametrize(
    "detail", ["ana@example.com", "555 010 9999", "Marta", "one two three four five six seven eight"]
)
def test_a_persons_details_and_the_rows_own_words_stay_out(edit, rows, detail):
    for row in rows:
        row["question"] += ". My name is Marta, ana@example.com, 555-010-9999."
    if detail.startswith("one"):
        rows = [
            row | {"question": f"{row['question']} {n}a {n}b {n}c {n}d {n}e {n}f"}
            for n, row in enumerate(rows)
        ]
        detail = " or ".join(" ".join(f"{n}{letter}" for letter in "abcdef") for n in range(12))
    result, desk = edit("Sort tickets.", f"Sort tickets. An invoice is billing, as for {detail} here.", rows)

    assert result.winner is None
    assert detail not in result.writing.model_dump_json(include={"edits"})
    assert not any("is billing" in prompt for prompt in desk.sent)


def test_the_users_message_and_tool_descriptions_are_edited_too(edit):
    tool = {"type": "function", "function": {"name": "file", "description": "Files a ticket."}}
    added = {"user": " A parcel is shipping.", "tools.file": f" {RULE}"}
    result, _ = edit(
        "Sort tickets.",
        lambda name, text: text + added[name] if name in added and added[name] not in text else None,
        prompt=[{"role": "user", "content": "Sort this: {{question}}."}],
        target={"model": "openai/target", "temperature": 0, "tools": [tool]},
    )

    assert result.winner.messages[0]["content"] == "Sort this: {{question}}. A parcel is shipping."
    assert result.winner.tools[0]["function"]["description"] == f"Files a ticket. {RULE}"


def test_the_writer_edits_the_best_of_the_users_own_options(edit):
    result, _ = edit(
        "Sort tickets. {{known}}",
        lambda name, text: None if RULE in text else f"{text} {RULE}",
        slots={"known": ["Be calm.", "A parcel is shipping."]},
    )

    assert system_of(result) == f"Sort tickets. A parcel is shipping. {RULE}"
    assert result.winner.slots == {"known": "A parcel is shipping."}


WORDY = (
    "Whenever it so happens that the customer writes to us regarding an invoice, the right class is billing."
)


def test_cheaper_trims_only_what_rows_show_to_be_safe(edit):
    others = "A password is access. A parcel is shipping."
    warranty = "Anything at all that concerns a warranty belongs, as a matter of course, in repair."
    own = f"{WORDY} {others} {SAFETY} So a parcel is shipping. {warranty}"
    short = f"An invoice is billing. {others} Hand over when in danger. A warranty is a matter of course."
    result, _ = edit(own, short, objective={"goal": "cheaper", "margin": 0.2})

    assert result.decision == "confirmed"
    assert system_of(result) == f"An invoice is billing. {others} {SAFETY} {warranty}"
