"""`promptopt review`"""

import argparse
import sys

from promptopt.cli import pages
from promptopt.cli.signals import stopping_on_signals
from promptopt.reviewing.api import review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        metavar="RUN|SPACE",
        help="A run to check (by default, the latest), or a space from which to make fifty anchors.",
    )
    pages.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with stopping_on_signals():
        page = review(args.source, port=args.port, on_progress=_show_progress)
        return pages.show(page, "Label pairs at", args)


def _show_progress(made: int, wanted: int) -> None:
    print(f"Asking the target for pairs to label: {made} of {wanted}", file=sys.stderr)
