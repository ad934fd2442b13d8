"""What `search` prints: its progress, its result and its forecast."""

import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live
from rich.text import Text

from promptopt.cli.terminal import console, program
from promptopt.report.changes import Change
from promptopt.report.figures import holdout_pairs
from promptopt.report.summary import HEADLINES, Commands, Line, money, opening
from promptopt.results import Result, Trial
from promptopt.searching.progress import Progress
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder
from promptopt.text import dollars, nearby, option_label, percent, plain, times

if TYPE_CHECKING:
    from promptopt.budget.forecast import Forecast

SECONDS_BETWEEN_LOG_LINES = 60
NOTICEABLY_LONGER = 1.1
LABEL_WIDTH, WIDEST, MOST_CHANGES = 12, 110, 4
DECISION_STYLES = {"confirmed": "bold green", "needs_review": "bold yellow", "inconclusive": "bold yellow"}
CHANGE_STYLES = {"+": "green", "-": "red", "~": "cyan"}


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """One line, which a terminal updates in place and a log gets at each stage and each minute."""
    screen = console(stderr=True)
    live = Live(console=screen, transient=True, auto_refresh=False)
    last_stage, last_time, has_forecast = None, 0.0, False

    def show(progress: Progress) -> None:
        nonlocal last_stage, last_time, has_forecast
        if last_stage is None and progress.folder:
            print(plain(f"Run: {nearby(progress.folder)}"), file=sys.stderr, flush=True)
        if progress.forecast and not has_forecast:
            has_forecast = True
            screen.print(_forecast_line(progress.forecast), soft_wrap=True)
        if screen.is_terminal:
            live.start()
            leader = f"\nLeader: {_options(progress.leader)}" if progress.leader else ""
            live.update(Text(_progress_line(progress) + leader), refresh=True)
        elif progress.stage != last_stage or time.monotonic() - last_time > SECONDS_BETWEEN_LOG_LINES:
            screen.print(_progress_line(progress), soft_wrap=True)
            last_time = time.monotonic()
        last_stage = progress.stage

    try:
        yield show
    finally:
        live.stop()


def _forecast_line(forecast: "Forecast") -> str:
    cost = f" and {dollars(forecast.expected_usd)}" if forecast.expected_usd else ""
    expect = f"The first calls worked. Expect {forecast.expected_calls:,} calls{cost}."
    return " ".join([expect, _what_spends_less(forecast), *forecast.notes])


def _what_spends_less(forecast: "Forecast") -> str:
    less = f"{forecast.expected_calls - forecast.calls.get('holdout', 0):,} calls"
    if forecast.expected_usd and forecast.holdout_usd:
        less += f" and {dollars(forecast.expected_usd - forecast.holdout_usd)}"
    return f"If no variant is worth a test, that is {less}. A search that stops early spends less."


def _progress_line(progress: Progress) -> str:
    facts = [f"{progress.spent.calls:,} of {progress.budget.calls:,} calls", money(progress.spent)]
    if progress.seconds_left is not None:
        minutes, seconds = divmod(round(progress.seconds_left), 60)
        facts.append(f"up to {minutes}:{seconds:02} left")
    return f"{progress.stage}: {', '.join(facts)}"


def _options(options: dict[str, str]) -> str:
    return plain("; ".join(f"{slot} = {option_label(text, 40)}" for slot, text in options.items()))


def print_result(result: Result, space_file: str | None) -> None:
    """Notes go first, so that the answer is what stays on the screen."""
    screen, folder = console(), RunFolder(result.folder)
    space, run = folder.space(), nearby(result.folder)
    commands = Commands(run.as_posix(), space_file, program())
    _section(screen, "Notes", [*map(commands.filled, result.notes), *_overturned(result, space)])
    screen.print(f"\n{HEADLINES[result.decision]}", style=DECISION_STYLES.get(result.decision, "bold"))
    for line in opening(result, space, holdout_pairs(folder), commands):
        _print_line(screen, line)
    _print_line(screen, Line("Report", "", command=str(run / "report.html")))
    if result.decision != "keep_baseline":
        _print_line(screen, Line("Trials", "", command=commands.line("ui", commands.run)))


def _print_line(screen: Console, line: Line) -> None:
    """A command is never broken, so that it can be copied. Nor is any line of a log."""
    width = min(screen.width, WIDEST) - LABEL_WIDTH if screen.is_terminal else sys.maxsize
    wrapped = textwrap.wrap(plain(line.text), max(width, 20), break_long_words=False, break_on_hyphens=False)
    rows = [Text(row, "red" if line.is_warning else "") for row in wrapped]
    rows += [_change(change, min(width, WIDEST)) for change in line.changes[:MOST_CHANGES]]
    if len(line.changes) > MOST_CHANGES:
        rows.append(Text(f"and {len(line.changes) - MOST_CHANGES} more in the report"))
    if line.command:
        lead = rows.pop() + " " if rows and len(rows[-1]) + len(line.command) < width else Text()
        rows.append(lead + Text(plain(line.command), "bold"))
    for place, row in enumerate(rows):
        label = ("" if place else line.label).ljust(LABEL_WIDTH)
        screen.print(Text.assemble((label, "bold"), row), soft_wrap=True)


def _change(change: Change, width: int) -> Text:
    effect = f" ({change.effect})" if change.effect else ""
    text = plain(option_label(change.text, max(20, width - len(effect) - 2)))
    return Text.assemble((f"{change.sign} {text}", CHANGE_STYLES[change.sign]), effect)


def _is_wordier(result: Result, trial: Trial) -> bool:
    """Than the baseline, or than the trial that took its place."""
    return trial.length_ratio > NOTICEABLY_LONGER * min(1.0, result.trials[0].length_ratio)


def _overturned(result: Result, space: Space) -> list[str]:
    if (trial := result.overturned) is None:
        return []
    by_length = space.judge and space.objective.length_control and _is_wordier(result, trial)
    before = result.baseline.slots
    options = _options({slot: text for slot, text in trial.prompt.slots.items() if text != before.get(slot)})
    return [
        f"{'Length control' if by_length else 'The charge for cost'} overturned the raw leader ({options}). "
        f"It won {percent(trial.raw_win_rate)} of {trial.pairs} pairs, with answers "
        f"{times(trial.length_ratio)} as long, at {times(trial.cost_ratio)} the cost."
    ]


def print_forecast(forecast: "Forecast") -> None:
    screen = console()
    stages = ", ".join(f"{stage} {calls:,}" for stage, calls in forecast.calls.items())
    money = "unknown; give each model a `price`"
    if forecast.expected_usd is not None and forecast.worst_usd is not None:
        money = f"expected {dollars(forecast.expected_usd)}, worst case {dollars(forecast.worst_usd)}"
    scale, unit = (200, "accuracy") if forecast.by_right_answers else (100, "win rate")
    lines = [
        f"Rows: {forecast.search_rows:,} to search on, {forecast.holdout_rows:,} held out",
        f"Calls: expected {forecast.expected_calls:,} ({stages}), worst case {forecast.worst_calls:,}",
        f"Dollars: {money}",
        _what_spends_less(forecast),
        f"Smallest gain that the holdout could confirm: about {scale * forecast.smallest_gain:.0f} points of "
        f"{unit}",
    ]
    _section(screen, "Dry run: no call was made", lines)
    _section(screen, "Notes", forecast.notes)


def _section(screen: Console, title: str, lines: list[str]) -> None:
    if lines:
        screen.print(f"\n{title}", style="bold")
    for line in lines:
        screen.print(f"  {plain(line)}", soft_wrap=True)
