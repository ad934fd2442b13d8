"""Testing edits, and the record of what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from promptopt.proposers.draft import Draft, Edit, Place
from promptopt.records import Candidate
from promptopt.samplers.edits import EditSampler, EditTest
from promptopt.searching.editing.evidence import EditEvidence
from promptopt.stats.overlap import content_words

PLACEBO = "---"
UNTESTED = "it was not tested"

Sides = tuple[Candidate, Candidate]


@dataclass(eq=False)
class EditTrial:
    edit: Edit
    test: EditTest
    why: str = UNTESTED
    kept: bool = False
    is_settled: bool = False
    """No further test could change its fate."""
    may_be_masked: bool = False
    """Nothing in its rewrite helped."""
    tests: int = 0
    undoing: EditTest = field(default_factory=lambda: EditTest())
    """The prompt without it, on failures that it is suspected of."""
    share: float = 0.0
    effect: float = 0.0
    failures: dict[str, str] = field(default_factory=dict)
    """The feedback on the rows that it won."""

    @classmethod
    def of(
        cls, draft: Draft, edit: Edit, prompted: Sequence[str] = (), aimed_at: Sequence[str] = ()
    ) -> "EditTrial":
        original, old, new = draft.original(edit.place), content_words(edit.old), content_words(edit.new)
        # Any word may matter, even "must" or "not", until rows have shown a change to that sentence to help.
        removes = bool(original) and (edit.old == original or bool(content_words(original) & old - new))
        return cls(edit, EditTest(old | new, prompted, aimed_at, removes))


def undone(draft: Draft, edit: Edit) -> Edit:
    return Edit(edit.place, edit.new, draft.original(edit.place))


def sides(draft: Draft, edit: Edit, others: Sequence[Edit] = ()) -> Sides:
    """The prompt with the edit and without it, both with the other edits.

    Rows are picked because the leader failed them, so any second try would beat it by chance. The side
    without the edit must be a second try too: it is never the leader itself.
    """
    without = draft.with_edits(others).candidate if others else second_try(draft)
    return draft.with_edits([*others, edit]).candidate, without


def second_try(draft: Draft, placebo: str = PLACEBO) -> Candidate:
    """The same prompt but for a line that says nothing, so that even at temperature 0 it answers afresh."""
    name = next(iter(draft.own))
    place = max(draft.sentences(name), default=Place(name, -1))
    return draft.with_edits([Edit(place._replace(addition=place.addition + 1), "", placebo, "\n")]).candidate


async def run_tests(
    evidence: EditEvidence,
    sampler: EditSampler,
    tests: dict[EditTest, Sides],
    most_rows: int,
) -> None:
    """A few rows at a time for each, side by side, until each is clear or has had `most_rows`."""
    while True:
        waiting = (
            test for test in tests if len(test.pairs) < most_rows and sampler.finding(test) == "unclear"
        )
        wave = {test: rows for test in waiting if (rows := sampler.next_rows(test))}
        if not wave:
            return
        results = await evidence.compare([(*tests[test], rows) for test, rows in wave.items()])
        for test, pairs in zip(wave, results, strict=False):
            sampler.tell(test, pairs)
