"""`promptopt compare`: Markdown or JSON, and exit code 3 unless the prompt passes."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from promptopt.errors import CheckTripped

if TYPE_CHECKING:
    from promptopt.comparing.result import CompareResult
    from promptopt.results import MetricResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", metavar="SPACE", type=Path, help="the search space")
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("--against", metavar="REF", help="test the working tree against this git revision")
    what("--candidate", metavar="FILE", type=Path, help="test the prompt in this file against the space's")
    parser.add_argument("--key", metavar="a.b", help="where the prompt is in that file")
    parser.add_argument(
        "--storage",
        metavar="URL",
        default=os.environ.get("PROMPTOPT_STORAGE"),
        help="the PostgreSQL URL that your searches use (default: $PROMPTOPT_STORAGE)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of Markdown")


def run(args: argparse.Namespace) -> int:
    from promptopt.comparing.api import compare

    result = compare(args.space, args.candidate, against=args.against, key=args.key, storage=args.storage)
    print(result.model_dump_json(indent=2) if args.json else _markdown(result))
    for note in result.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0 if result.passed else CheckTripped.exit_code


def _markdown(result: "CompareResult") -> str:
    from promptopt.report.summary import spending
    from promptopt.text import dollars, percent, percent_range, times

    heading = f"### Prompt check: {result.decision.replace('_', ' ')}\n\n{result.reason}"
    if not result.pairs:
        return heading
    interval = f"{percent(result.level)} interval {percent_range(result.win_rate_interval)}"
    cut, saving, spent = result.equal_length_win_rate, result.saving_per_thousand, result.spent
    rows = {
        **({_cell(result.metric.name): _metric(result.metric)} if result.metric else {}),
        "Win rate (50% is equal)": f"{percent(result.win_rate)} ({interval})",
        "Win rate, raw": not result.metric and percent(result.raw_win_rate),
        "Win rate, cut to equal length": cut is not None and percent(cut),
        **{_cell(f"Guard, {one.name}"): _cell(one.summary) for one in result.guards if one.status != "held"},
        "Answer length": times(result.length_ratio),
        "Cost to serve": times(result.cost_ratio),
        "Per thousand requests": saving and f"{dollars(abs(saving))} {'less' if saving > 0 else 'more'}",
        "Loss too small to detect": not result.metric
        and f"under {100 * result.undetectable_loss:.0f} points",
        "Pairs compared": f"{result.pairs:,} on {result.n:,} rows, {result.missing:,} missing",
        "Spent on this check": spending(spent),
    }
    table = [f"| {name} | {value} |" for name, value in rows.items() if value]
    return "\n".join([heading, "", "| Candidate against baseline | |", "|---|---|", *table])


def _metric(metric: "MetricResult") -> str:
    form, scale, unit = ("{:.0%}", 100, " points") if metric.is_share else ("{:.3g}", 1, "")
    low, high = (f"{scale * end:+.3g}" for end in metric.interval)
    return (
        f"{form.format(metric.baseline)} to {form.format(metric.winner)} (a change of {low} to {high}{unit})"
    )


def _cell(text: str) -> str:
    """A segment's name comes from the user's data, and must stay text in a Markdown table."""
    return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(text.split()))
