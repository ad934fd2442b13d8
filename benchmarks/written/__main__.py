"""The tables: `python -m benchmarks.written`. `--peers` measures the peers' stored results again."""

import argparse
import contextlib
import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.written import ours
from benchmarks.written.tasks import FIRST_REPORTED_SEED, REPORTED
from promptopt.stats.proportions import wilson
from tests.simulation.rules import RuleWorld

PEERS = Path(__file__).with_name("peers.json")
SEEDS = range(FIRST_REPORTED_SEED, FIRST_REPORTED_SEED + 30)
BUDGETS = (500, 750, 1500, 3000, 6000)


def worlds(task: str) -> list[RuleWorld]:
    return [RuleWorld(seed, **REPORTED[task]) for seed in SEEDS]


def budgets_for(task: str) -> tuple[Sequence[int], Sequence[int]]:
    """Ours, then the peers'."""
    return ((750, 1500), BUDGETS[2:]) if worlds(task)[0].scored_by == "judge" else ((375, 500), BUDGETS[:3])


def measure_peers() -> None:
    """For each task and budget, the set-up of each peer that did best on these very seeds."""
    from benchmarks.written import peers

    stored: dict[str, dict[str, dict[int, list[list[float]]]]] = {}
    for task in REPORTED:
        budgets, kinds = budgets_for(task)[1], {"GEPA": (peers.run_gepa, peers.GEPA_SETUPS)}
        if worlds(task)[0].scored_by == "labels":
            kinds["MIPROv2"] = (peers.run_mipro, peers.MIPRO_SETUPS)
        for name, (run, setups) in kinds.items():
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                runs = [
                    [list(map(run(world, budgets[-1], setup).achieved, budgets)) for world in worlds(task)]
                    for setup in setups
                ]
            table = np.array(runs, dtype=float)
            best = table[..., 0].mean(axis=1).argmax(axis=0)
            stored.setdefault(task, {})[name] = {
                budget: table[best[at], :, at, :4].round(3).tolist() for at, budget in enumerate(budgets)
            }
        PEERS.write_text(json.dumps(stored, separators=(",", ":")) + "\n")


def mean(values: Sequence[float], sign: str = "") -> str:
    means = np.random.default_rng(0).choice(values, (4000, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return f"{np.mean(values):{sign}.2f} ({low:.2f} to {high:.2f})"


def share(count: float, of: int) -> str:
    low, high = wilson(count, of)
    return f"{count:.0f} of {of} ({low:.1%} to {high:.1%})"


def compare() -> None:
    stored, winners, theirs = json.loads(PEERS.read_text()), [], []
    print("| task | our calls | our gain | peer | its gain, by calls | our lead |" + "\n" + "|---" * 6 + "|")
    for task in REPORTED:
        small, full = budgets_for(task)[0]
        found = {
            calls: [ours.achieved(one, ours.search(one, calls)) for one in worlds(task)]
            for calls in (small, full)
        }
        gains = {calls: [one.gain for one in found[calls]] for calls in found}
        winners += found[full]
        for name, curve in stored[task].items():
            tables = {calls: np.array(table) for calls, table in curve.items()}
            bar = tables["6000" if "6000" in tables else "750"]
            theirs += bar.tolist() if name == "GEPA" else []
            own = "; ".join(mean(gains[calls]) for calls in gains)
            curve_text = "; ".join(
                f"{int(calls):,}: {table[:, 0].mean():.2f}" for calls, table in tables.items()
            )
            lead = mean(gains[full] - bar[:, 0], "+")
            print(f"| {task} | {small:,}; {full:,} | {own} | {name} | {curve_text} | {lead} |", flush=True)
        if "2,000" in task:
            print(
                "Harmful sentence removed:",
                share(sum(1 - one.harmful_left for one in found[full]), len(SEEDS)),
            )
    for name, table in (("promptopt", np.array(winners, dtype=float)), ("GEPA", np.array(theirs))):
        print(f"{name}: padding {mean(table[:, 1])}; lost a clause in {share(table[:, 2].sum(), len(table))}")


def useless_writer(searches: int = 100) -> None:
    """It only pads, drops clauses and states wrong rules."""
    for scored_by, calls in (("judge", 1500), ("labels", 500)):
        tasks = (
            RuleWorld(FIRST_REPORTED_SEED + n, scored_by, wrong=0, writer_errors=1) for n in range(searches)
        )
        confirmed = sum(ours.search(world, calls).decision == "confirmed" for world in tasks)
        print(f"A useless writer, {scored_by}: confirmed {share(confirmed, searches)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--peers", action="store_true")
    if parser.parse_args().peers:
        measure_peers()
    else:
        compare()
        useless_writer()
