"""`promptopt ui`"""

import argparse
import sys

from promptopt.cli import pages
from promptopt.cli.signals import stopping_on_signals
from promptopt.tracking.ui import ui


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", metavar="RUN", help="A run's folder. By default, the latest.")
    pages.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with stopping_on_signals():
        print("Opening MLflow…", file=sys.stderr)
        return pages.show(ui(args.folder, port=args.port), "Leaderboard", args)
