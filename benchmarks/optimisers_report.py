"""The tables and the plot of the stored comparison: `python -m benchmarks.optimisers_report`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.curves import HEADLINE, SEARCH_ALONE, WHOLE, Run, load
from benchmarks.tasks import REPORTING, WITH_GAIN

PLOT = Path(__file__).parents[1] / "docs" / "images" / "gain-against-calls.png"
RESAMPLES = 2000
ROUNDING = 1e-9
COLOURS = {"TPE": "#d97706", "MIPROv2": "#059669", "GEPA": "#9333ea", "random": "#78716c"}
BLUE = "#1d4ed8"

Floats = NDArray[np.float64]


class Standing:
    """One task's results. Means have the estimate in row 0, and a resampling of the seeds in each other."""

    def __init__(self, task: str, runs: dict[tuple[str, str], Run]) -> None:
        self.task = task
        self.runs = {name: run for (of, name), run in runs.items() if of == task}
        peer = next(run for name, run in self.runs.items() if "rows" in name)
        self.budgets, seeds = peer.budgets, len(peer.gains[0])
        self.has_ratio = task in WITH_GAIN
        resampled = np.random.default_rng(0).integers(seeds, size=(RESAMPLES, seeds))
        self._seeds = np.vstack([np.arange(seeds), resampled])

    def gains(self, name: str) -> Floats:
        """A column for each budget."""
        return np.array(self.runs[name].gains)[:, self._seeds].mean(axis=2).T

    def calls(self, name: str) -> Floats:
        run = self.runs[name]
        return np.mean(run.calls, axis=1) if run.calls else np.array(run.budgets, dtype=float)

    def headline(self, name: str) -> tuple[Floats, float]:
        place = self.runs[name].budgets.index(HEADLINE)
        return self.gains(name)[:, place], self.calls(name)[place]

    def best(self, word: str) -> Floats:
        """At each budget, the peer with this word in its name that did best there."""
        curves = np.array([self.gains(name) for name in self.runs if word in name])
        return curves[curves[:, 0].argmax(axis=0), :, np.arange(len(self.budgets))].T

    def ratio(self, name: str) -> str:
        """How many times our calls the best helped peer needs for our gain, read off between budgets."""
        gains, calls = self.headline(name)
        curves = np.maximum.accumulate(self.best("helped"), axis=1)
        needed = [self._log_calls_for(gain, curve) for gain, curve in zip(gains, curves, strict=True)]
        ratios = np.exp([needed[0], *np.percentile(needed, [2.5, 97.5], method="nearest")]) / calls
        most = f">{self.budgets[-1] / calls:.1f}"
        return "{} ({} to {})".format(*(f"{ratio:.1f}" if np.isfinite(ratio) else most for ratio in ratios))

    def _log_calls_for(self, gain: float, curve: Floats) -> float:
        """Where the curve first reaches the gain, even if it then stays level."""
        end = int(np.searchsorted(curve, gain - ROUNDING)) + 1
        return float(np.interp(gain - ROUNDING, curve[:end], np.log(self.budgets)[:end], right=np.inf))

    def decided(self, decision: str) -> int:
        run = self.runs[WHOLE]
        return (run.decisions or [])[run.budgets.index(HEADLINE)].count(decision)


def with_interval(means: Floats) -> str:
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{means[0]:.1f} ({low:.1f} to {high:.1f})"


def table(*rows: tuple[object, ...]) -> str:
    lines = (rows[0], ("---",) * len(rows[0]), *rows[1:])
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def tables(standings: list[Standing]) -> Iterator[str]:
    gaining = [each for each in standings if each.has_ratio]
    yield table(
        (
            "task",
            "calls spent",
            "gain",
            "best helped peer at 12,000",
            "ratio",
            "gain, search alone",
            "its ratio",
        ),
        *(
            (
                each.task,
                f"{each.headline(WHOLE)[1]:,.0f}",
                with_interval(each.headline(WHOLE)[0]),
                with_interval(each.best("helped")[:, -1]),
                each.ratio(WHOLE),
                with_interval(each.headline(SEARCH_ALONE)[0]),
                each.ratio(SEARCH_ALONE),
            )
            for each in gaining
        ),
    )
    yield table(
        ("task", "best peer", "promptopt", "lead", "baseline kept"),
        *(
            (
                each.task,
                f"{peer[0]:.1f}",
                f"{each.headline(WHOLE)[0][0]:.1f}",
                with_interval(each.headline(WHOLE)[0] - peer),
                each.decided("keep_baseline"),
            )
            for each in standings
            for peer in [each.best("rows")[:, each.budgets.index(HEADLINE)]]
        ),
    )


def draw(axes: Axes, standing: Standing) -> None:
    for peer, colour in COLOURS.items():
        axes.plot(
            standing.budgets, standing.best(f"{peer}, helped")[0], color=colour, label=f"{peer}, helped"
        )
    axes.plot(standing.budgets, standing.best("plain")[0], ":", color="#dc2626", label="best plain peer")
    for name, style, label in (
        (SEARCH_ALONE, "--", SEARCH_ALONE),
        (WHOLE, "o-", "promptopt, with its holdout"),
    ):
        gains, calls = standing.gains(name), standing.calls(name)
        axes.plot(calls, gains[0], style, color=BLUE, linewidth=2, label=label)
        axes.fill_between(
            calls, *np.percentile(gains, [2.5, 97.5], axis=0), color=BLUE, alpha=0.1, linewidth=0
        )
    axes.set(xscale="log", title=standing.task + ("" if standing.task == "real" else " (simulated)"))
    axes.set_xticks(standing.budgets, [f"{budget:,}" for budget in standing.budgets])
    axes.minorticks_off()
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def plot(standings: list[Standing]) -> None:
    figure = Figure(figsize=(12, 7.4), layout="constrained")
    gaining = (each for each in standings if each.has_ratio)
    for place, standing in enumerate(gaining, 1):
        draw(figure.add_subplot(2, 3, place), standing)
    figure.supxlabel("Model calls")
    figure.supylabel("True gain in the objective, points")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(PLOT, dpi=110)


def main() -> None:
    runs = load()
    standings = [Standing(task, runs) for task in REPORTING]
    print(*tables(standings), sep="\n\n")
    plot(standings)


if __name__ == "__main__":
    main()
