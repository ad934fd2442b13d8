"""The plots. Each function returns a figure, and `rendered` turns one into a file's bytes."""

import io
import warnings
from collections.abc import Sequence
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from promptopt.report.figures import Rate, front, largest_effects
from promptopt.results import Interval, Result
from promptopt.text import option_label, shorten

BLUE, GREEN, GREY, INK = "#2563b0", "#1a7f4b", "#98a1ad", "#1d2530"
MOST_POINTS = 2000
MOST_OPTIONS = 100
# Small enough that the lettering stays readable at a phone's width.
PAGE_SIZE = (4.8, 3.5)


def rendered(figure: Figure, kind: Literal["png", "svg"]) -> bytes:
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "promptopt"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(stream, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else None)
    return stream.getvalue()


def _axes(size: tuple[float, float]) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK)
    return figure, axes


def _ranges(
    labels: Sequence[str], values: Sequence[float], intervals: Sequence[Interval]
) -> tuple[Figure, Axes]:
    figure, axes = _axes((8, 1 + 0.28 * len(labels)))
    places = range(len(labels))
    axes.hlines(places, *zip(*intervals, strict=True), color=GREY, linewidth=2)
    axes.scatter(values, places, color=BLUE, zorder=3)
    # Labels hold users' text, in which a dollar sign is not the start of a formula.
    axes.set_yticks(places, labels, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    return figure, axes


def length_plot(bands: Sequence[Rate]) -> Figure:
    figure, axes = _axes(PAGE_SIZE)
    places = range(len(bands))
    axes.axhline(0.5, color=GREY, linestyle="--", linewidth=1)
    axes.vlines(places, *zip(*(band.interval for band in bands), strict=True), color=BLUE, alpha=0.4, lw=3)
    axes.scatter(places, [band.rate for band in bands], color=BLUE, s=50, zorder=3)
    for place, band in zip(places, bands, strict=True):
        axes.annotate(f"{band.rate:.0%}", (place, band.rate), xytext=(7, -3), textcoords="offset points")
    names = [band.label.replace("the same", "equal").replace(" ", "\n") for band in bands]
    axes.set_xticks(places, [f"{name}\n({band.n})" for name, band in zip(names, bands, strict=True)])
    axes.set(xlim=(-0.5, len(bands) - 0.3), ylim=(-0.04, 1.04), ylabel="Raw win rate")
    axes.set_xlabel("Length beside the baseline's answer (rows)")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def cost_plot(result: Result) -> Figure:
    figure, axes = _axes(PAGE_SIZE)
    trials = sorted(result.trials, key=lambda trial: -trial.pairs)[:MOST_POINTS]
    axes.scatter(
        [trial.cost_ratio for trial in trials],
        [trial.win_rate for trial in trials],
        s=[min(8 + trial.pairs, 80) for trial in trials],
        color=GREY,
        alpha=0.45,
        linewidths=0,
        label="Tried" if len(trials) == len(result.trials) else f"The {MOST_POINTS:,} most tried",
    )
    if best := front(result.trials):
        steps = [trial.cost_ratio for trial in best], [trial.win_rate for trial in best]
        axes.step(*steps, where="post", color=BLUE, marker=".", label="Front")
    axes.axhline(0.5, color=GREY, linestyle="--", linewidth=1)
    axes.scatter([1], [0.5], marker="s", color=INK, zorder=3, label="Baseline")
    if held := result.holdout:
        point = [held.cost_ratio], [held.win_rate]
        axes.scatter(*point, marker="*", s=170, color=GREEN, zorder=4, label="Finalist, held out")
    _cost_scale(axes, [1, *(trial.cost_ratio for trial in trials)])
    axes.set(xlabel="Cost beside the baseline's", ylabel="Win rate")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
    figure.legend(loc="outside upper center", ncols=4, frameon=False, columnspacing=0.8, handletextpad=0.2)
    return figure


def _cost_scale(axes: Axes, costs: Sequence[float]) -> None:
    """Models' prices can differ a hundredfold, which only a log scale shows."""
    if 0 < 10 * min(costs) < max(costs):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}×"))


def effects_plot(result: Result) -> Figure:
    effects = largest_effects(result.effects, MOST_OPTIONS)
    figure, axes = _ranges(
        [f"{shorten(effect.slot, 20)}: {option_label(effect.option, 40)}" for effect in effects],
        [effect.effect for effect in effects],
        [effect.interval for effect in effects],
    )
    axes.axvline(0, color=INK, linewidth=1)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda change, _: f"{100 * change:+zg}"))
    axes.set_xlabel("Objective, in points beside the baseline's option")
    if len(effects) == MOST_OPTIONS:
        axes.set_title(f"The {MOST_OPTIONS} largest effects")
    return figure


def audit_plot(rates: Sequence[Rate]) -> Figure:
    labels = [f"{rate.label} (n = {rate.n})" for rate in rates]
    figure, axes = _ranges(labels, [rate.rate for rate in rates], [rate.interval for rate in rates])
    axes.axvline(0.5, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlim=(-0.02, 1.02), title="The judge, with 95% intervals")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure
