"""`promptopt search`"""

import os
from argparse import ArgumentParser, Namespace

from promptopt.cli.signals import stopping_on_signals
from promptopt.errors import CheckTripped


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("space", nargs="?", metavar="SPACE", help="a search space file")
    parser.add_argument("--out", metavar="DIR", help="the run's folder; the same one again resumes")
    parser.add_argument("--dry-run", action="store_true", help="make no call; print what it would cost")
    parser.add_argument("--seed", type=int, help="in place of the space's seed")
    parser.add_argument(
        "--storage",
        metavar="URL",
        default=os.environ.get("PROMPTOPT_STORAGE"),
        help="a PostgreSQL URL through which workers share the run (default: $PROMPTOPT_STORAGE)",
    )


def run(args: Namespace) -> int:
    from promptopt.cli.search_output import print_forecast, print_result, progress_display

    if args.dry_run:
        from promptopt.budget.forecast import dry_run

        print_forecast(dry_run(args.space))
        return 0
    from promptopt.searching.api import search

    with stopping_on_signals(), progress_display() as show:
        result = search(args.space, out=args.out, seed=args.seed, storage=args.storage, on_progress=show)
    print_result(result, args.space)
    return CheckTripped.exit_code if result.audit and result.audit["drift"]["detected"] else 0
