"""What `search` prints: its progress, its result and its forecast."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live
from rich.padding import Padding
from rich.text import Text

from promptopt.cli.terminal import console, program, ready_to_type
from promptopt.report.diff import prompt_diff
from promptopt.report.summary import HEADLINES, next_steps
from promptopt.results import Result, Spend, Trial
from promptopt.searching.progress import Progress
from promptopt.store.folder import RunFolder
from promptopt.text import dollars, nearby, option_label, percent, percent_range, plain, times

if TYPE_CHECKING:
    from promptopt.budget.forecast import Forecast

SECONDS_BETWEEN_LOG_LINES = 15
NOTICEABLY_LONGER = 1.1
DECISION_STYLES = {"confirmed": "bold green", "needs_review": "bold yellow"}
DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """Lines that update in place on a terminal, and a line now and then in a log."""
    screen = console(stderr=True)
    live = Live(console=screen, transient=True, auto_refresh=False)
    last_stage, last_time = "", 0.0

    def show(progress: Progress) -> None:
        nonlocal last_stage, last_time
        lines = _progress_lines(progress)
        if screen.is_terminal:
            live.start()
            live.update(Text("\n".join(lines)), refresh=True)
        elif progress.stage != last_stage or time.monotonic() - last_time > SECONDS_BETWEEN_LOG_LINES:
            screen.print(" ".join(lines), soft_wrap=True)
            last_stage, last_time = progress.stage, time.monotonic()

    try:
        yield show
    finally:
        live.stop()


def _progress_lines(progress: Progress) -> list[str]:
    facts = [f"{progress.spent.calls:,} of {progress.budget.calls:,} calls", _money(progress.spent)]
    if progress.seconds_left is not None:
        minutes, seconds = divmod(round(progress.seconds_left), 60)
        facts.append(f"up to {minutes}:{seconds:02} left")
    leader = "the baseline"
    if progress.objective is not None:
        leader = f"{_options(progress.leader)} (objective {progress.objective:.2f})"
    return [f"{progress.stage}: {', '.join(facts)}.", f"Leader: {leader}."]


def _options(options: dict[str, str]) -> str:
    return plain("; ".join(f"{slot} = {option_label(text, 40)}" for slot, text in options.items()))


def _money(spent: Spend) -> str:
    if spent.assumed_usd >= 0.01:
        return f"at most {dollars(spent.usd)} ({dollars(spent.assumed_usd)} is for calls that sent no bill)"
    if spent.unpriced_calls:
        return f"{dollars(spent.usd)} and {spent.unpriced_calls:,} calls with no known price"
    return dollars(spent.usd)


def print_result(result: Result, space_file: str | None) -> None:
    screen = console()
    run = nearby(result.folder)
    space = RunFolder(result.folder).space()
    verdict = (result.audit or {}).get("verdict", [])
    _section(screen, "The judge", [ready_to_type(sentence, space_file) for sentence in verdict])
    _section(screen, "Notes", result.notes)
    if result.winner:
        screen.print("\nThe finalist against the baseline", style="bold")
        for line in prompt_diff(result.baseline, result.winner):
            _indented(screen, line, DIFF_STYLES.get(line[0], ""))
    if result.holdout:
        _section(screen, f"On {result.holdout.n} held-out rows", _holdout_lines(result))
    if result.overturned:
        by_length = space.objective.length_control and _is_wordier(result, result.overturned)
        cause = "Length control" if by_length else "The charge for cost"
        _section(screen, f"{cause} overturned the raw leader", [_overturned(result, result.overturned)])
    screen.print(f"\n{HEADLINES[result.decision]}", style=DECISION_STYLES.get(result.decision, "bold"))
    _indented(screen, result.reason)
    spent = result.spent
    _indented(
        screen,
        f"Spent {spent.calls:,} calls, {_money(spent)}, in {spent.minutes:.1f} minutes. "
        f"The search ended because {result.stopped_by}.",
    )
    screen.print("\nNext", style="bold")
    screen.print(plain(f"  Read the report: {run / 'report.html'}"), soft_wrap=True)
    for purpose, words in next_steps(result, space, run):
        screen.print(plain(f"  {purpose}:\n    {program()} {words}"), soft_wrap=True)


def _holdout_lines(result: Result) -> list[str]:
    held, right = result.holdout, result.accuracy
    assert held is not None
    lines = [
        f"Raw win rate         {percent(held.raw_win_rate)}",
        f"Controlled win rate  {percent(held.win_rate)}",
        f"Length ratio         {times(held.length_ratio)}",
        f"Cost ratio           {times(held.cost_ratio)}",
        f"Objective            {percent(held.objective)} ({percent_range(held.interval)}; baseline 50%)",
    ]
    if right:
        change = f"{percent(right.baseline)} -> {percent(right.winner)}"
        lines.append(f"True accuracy        {change} (checked with no judge; the search never saw it)")
    return lines


def _is_wordier(result: Result, trial: Trial) -> bool:
    """Than the baseline, or than the trial that took its place."""
    return trial.length_ratio > NOTICEABLY_LONGER * min(1.0, result.trials[0].length_ratio)


def _overturned(result: Result, trial: Trial) -> str:
    changes = {
        slot: text for slot, text in trial.prompt.slots.items() if text != result.baseline.slots.get(slot)
    }
    return (
        f"The judge's favourite was: {_options(changes)}. It won {percent(trial.raw_win_rate)} of "
        f"{trial.pairs} pairs with answers {times(trial.length_ratio)} as long, at {times(trial.cost_ratio)} "
        f"the cost. With length and cost counted, its objective is {percent(trial.objective)}."
    )


def print_forecast(forecast: "Forecast") -> None:
    screen = console()
    stages = ", ".join(f"{stage} {calls:,}" for stage, calls in forecast.calls.items())
    money = "unknown; give each model a `price`"
    if forecast.expected_usd is not None and forecast.worst_usd is not None:
        money = f"expected {dollars(forecast.expected_usd)}, worst case {dollars(forecast.worst_usd)}"
    lines = [
        f"Rows: {forecast.search_rows:,} to search on, {forecast.holdout_rows:,} held out",
        f"Calls: expected {forecast.expected_calls:,} ({stages}), worst case {forecast.worst_calls:,}",
        f"Dollars: {money}",
        f"Smallest gain that the holdout could confirm: about {100 * forecast.smallest_gain:.0f} points of "
        "the judge's win rate",
    ]
    _section(screen, "Dry run: no call was made", lines)
    _section(screen, "Notes", forecast.notes)


def _section(screen: Console, title: str, lines: list[str]) -> None:
    if lines:
        screen.print(f"\n{title}", style="bold")
    for line in lines:
        _indented(screen, line)


def _indented(screen: Console, line: str, style: str = "") -> None:
    if screen.is_terminal:
        screen.print(Padding(Text(plain(line), style=style), (0, 0, 0, 2), expand=False))
    else:
        screen.print(f"  {plain(line)}", soft_wrap=True)
