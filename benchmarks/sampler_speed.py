"""The planner's CPU time for a trial, tells and refits included: `python -m benchmarks.sampler_speed`."""

import time
from statistics import fmean

from benchmarks.tasks import WEAK, Family, additive
from promptopt.records import Comparison, Proposal
from promptopt.samplers.planner import Planner
from promptopt.spec.space import Space
from promptopt.spec.variants import Variants
from tests.simulation.pairs import judged_pairs
from tests.simulation.trials import SimulatedTrials

SIZES = ((5, 5, 300, 1000), (12, 8, 2000, 10_000), (12, 8, 100_000, 10_000), (12, 8, 100_000, 33_000))
"""Slots, options, rows and pairs."""


def trial_seconds(slots: int, options: int, rows: int, pairs: int) -> list[float]:
    world = Family(additive, slots, options, rows, WEAK)(0)
    variants = Variants(Space.model_validate(world.space(stop_early=False)))
    planner = Planner(variants, [str(row) for row in range(rows)], pairs)
    seconds, began = [], time.process_time()

    def score(proposal: Proposal) -> list[Comparison]:
        nonlocal began
        seconds.append(time.process_time() - began)
        judged = judged_pairs(world, proposal.choices, proposal.draws)
        began = time.process_time()
        return judged

    trials = SimulatedTrials(planner, score)
    trials.run(lambda: trials.pairs >= pairs)
    return seconds


def main() -> None:
    print("| space | rows | pairs | trials | ms a trial | in the last 100 | longest | ms a pair |")
    print("|---" * 8 + "|")
    for slots, options, rows, pairs in SIZES:
        ms = [1000 * seconds for seconds in trial_seconds(slots, options, rows, pairs)]
        print(
            f"| {slots} slots of {options} | {rows:,} | {pairs:,} | {len(ms)} | {fmean(ms):.1f} "
            f"| {fmean(ms[-100:]):.1f} | {max(ms):.0f} | {sum(ms) / pairs:.2f} |"
        )


if __name__ == "__main__":
    main()
