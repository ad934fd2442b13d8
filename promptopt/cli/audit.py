"""`promptopt audit`: measure the judge."""

import argparse
import json
import os

from promptopt.errors import CheckTripped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("space", nargs="?", metavar="SPACE", help="default: the built-in example")
    parser.add_argument("--json", action="store_true", help="print every figure and disagreement as JSON")
    parser.add_argument("--accept", action="store_true", help="make today's judge the reference for drift")
    parser.add_argument(
        "--storage",
        metavar="URL",
        default=os.environ.get("PROMPTOPT_STORAGE"),
        help="the PostgreSQL URL that your searches use (default: $PROMPTOPT_STORAGE)",
    )


def run(args: argparse.Namespace) -> int:
    from promptopt.auditing.api import audit
    from promptopt.cli.terminal import ready_to_type
    from promptopt.report.summary import spending
    from promptopt.results import Spend
    from promptopt.spec.bundled import example_space
    from promptopt.text import plain

    space = args.space or str(example_space())
    found = audit(space, accept=args.accept, storage=args.storage)
    if args.json:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        spent = f"Spent {spending(Spend(**found['spent']))}."
        text = "\n\n".join([*found["verdict"], *found["notes"], spent])
        print(plain(ready_to_type(text, space)))
    return CheckTripped.exit_code if found["failed"] or found["drift"]["detected"] else 0
