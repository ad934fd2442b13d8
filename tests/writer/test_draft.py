"""Properties of the split into sentences and edits, and of the evidence for an edit."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from promptopt.proposers.diffing import edits_in
from promptopt.proposers.draft import Draft
from promptopt.records import Candidate
from promptopt.searching.editing.trials import EditTrial
from promptopt.stats.edit_effects import chances

PIECES = [
    "Be calm.",
    "Use e.g. plan B.",
    "# Title",
    "{{name}}",
    '{"a": "b. C"}',
    "```\nx. Y\n```",
    "请回答。",
    "Label:",
]
GAPS = [" ", "\n", "\n\n", "\n- ", "\n  2. ", "\r\n", "\t"]
TEXTS = st.lists(st.sampled_from(PIECES + GAPS) | st.text(max_size=8)).map("".join)
LINES = st.lists(
    st.tuples(st.integers(0, 30), st.sampled_from(GAPS)), min_size=1, unique_by=lambda line: line[0]
)


def draft_of(text):
    return Draft.of(Candidate(({"role": "system", "content": text},), {}, {}), ["system"])


def sentence(number):
    return f"Word{number}a word{number}b word{number}c."


@given(TEXTS)
def test_with_no_edit_the_text_is_kept_to_the_byte(text):
    draft = draft_of(text)

    assert draft.text("system") == text
    assert edits_in(draft, "system", text, 0, (), shortening=False) == []


@given(LINES, LINES, st.data())
def test_each_edit_changes_its_own_sentence_alone(before, after, data):
    own, rewritten = ("".join(sentence(number) + gap for number, gap in lines) for lines in (before, after))
    draft = draft_of(own)
    edits = edits_in(draft, "system", rewritten, 0, (), shortening=False)
    chosen = [edit for edit in edits if data.draw(st.booleans())]

    def held(text):
        return {sentence(number) for number in range(31) if sentence(number) in text}

    assert held(draft.with_edits(edits).text("system")) == held(rewritten)
    changed = held(" ".join(f"{edit.old} {edit.new}" for edit in chosen))
    assert held(draft.with_edits(chosen).text("system")) ^ held(own) == changed


@given(st.lists(st.tuples(*[st.integers(0, 200)] * 3), min_size=1, max_size=6), st.booleans())
def test_a_win_in_place_of_a_loss_never_lowers_the_chance_of_helping(counts, aimed):
    (wins, losses, ties), *others = counts
    worse, better = (
        chances([first, *others], [aimed] * len(counts))
        for first in ((wins, losses + 1, ties), (wins + 1, losses, ties))
    )

    assert better.helps >= worse.helps - 1e-9 and better.harms <= worse.harms + 1e-9
    assert 0 <= better.helps + better.harms <= 1 + 1e-9


def test_changing_only_a_small_word_of_the_users_needs_the_evidence_of_a_removal():
    draft = draft_of("Never pay out cash.")
    [edit] = edits_in(draft, "system", "Always pay out cash.", 0, (), shortening=False)

    assert EditTrial.of(draft, edit).test.removes


def test_the_same_wins_count_for_less_where_other_edits_show_noise():
    quiet, noisy = (
        chances([(2, 0, 1), *np.tile(other, (4, 1))], [True] * 5) for other in ((0, 0, 10), (4, 4, 2))
    )

    assert quiet.helps > 0.99 and noisy.helps < 0.85
