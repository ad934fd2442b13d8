"""The time that a long prompt's edits take: `python -m benchmarks.written.speed`."""

import time
from statistics import fmean

from promptopt.proposers.diffing import edits_in
from promptopt.proposers.draft import Draft
from promptopt.records import Candidate, Comparison
from promptopt.samplers.edits import EditSampler, EditSettings
from promptopt.searching.editing.trials import EditTrial, sides
from promptopt.stats.overlap import content_words
from tests.simulation.rules import RuleWorld

EDITS, WORDS, ROWS = 200, 20_000, 2000


def main() -> None:
    """A proposal picks an edit's rows, builds the prompt with and without it, and weighs the result."""
    world = RuleWorld(missing=EDITS, wrong=0, filler_words=WORDS, shares=(0.005, 0.02), row_count=ROWS)
    draft = Draft.of(Candidate(({"role": "system", "content": world.prompt},), {}, {}), ["system"])
    began = time.process_time()
    rewritten = "\n".join([world.prompt, *(rule.sentence() for rule in world.rules)])
    edits = edits_in(draft, "system", rewritten, 0, (), shortening=False)
    print(f"{len(edits)} edits of {len(world.prompt.split()):,} words: {time.process_time() - began:.2f} s")
    sampler = EditSampler({str(row): world.question(row) for row in range(ROWS)}, True, EditSettings())
    answers = {str(row): world.answer(world.prompt, row) for row in range(200)}
    sampler.notice({row: world.reason(answer) for row, answer in answers.items()}, answers)
    seconds = []
    for edit in edits:
        began = time.process_time()
        test = EditTrial.of(draft, edit, aimed_at=sampler.pointed_at(content_words(edit.new))).test
        ours, _ = (side.id for side in sides(draft, edit, [other for other in edits if other != edit]))
        sampler.tell(test, [Comparison(ours, row, "metric", 1) for row in sampler.next_rows(test)])
        sampler.finding(test)
        seconds.append(time.process_time() - began)
    print(f"A proposal: {1000 * fmean(seconds):.0f} ms on average, {1000 * max(seconds):.0f} ms at most")


if __name__ == "__main__":
    main()
