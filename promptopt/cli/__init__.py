"""The command line: parse, call one public function, print."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from promptopt.errors import PromptoptError

# Each module has `add_arguments(parser)` and `run(args) -> int`, and only the chosen one is imported.
COMMANDS = {
    "search": "Find a better prompt. With no SPACE, run the built-in example.",
    "ui": "Open MLflow on the latest run's leaderboard.",
    "export": "Write the winner into a config file.",
    "init": "Make a search space from an existing prompt and inputs.",
    "audit": "Measure the judge: anchors, biases, drift.",
    "review": "Label pairs blind, in a browser.",
    "compare": "Test one prompt against the baseline, for CI.",
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    # A Windows console or a pipe may have an encoding that lacks some of what is printed.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Python's last collections would take a second to walk litellm's objects, only to exit.
    atexit.register(gc.freeze)
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="promptopt",
        description="Finds a prompt that is really better for its cost, or says that it found none.",
        epilog="Exit codes: 0 done, 1 could not finish, 2 bad input, 3 a check tripped.",
    )
    # Looked up only when asked for, since that would slow every other command's start.
    version = import_module("importlib.metadata").version("promptopt") if "--version" in words else ""
    parser.add_argument("--version", action="version", version=f"promptopt {version}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"promptopt.cli.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    args = parser.parse_args(words or ["--help"])
    try:
        return int(args.run(args))
    except (PromptoptError, OSError) as error:
        from promptopt.cli.terminal import ready_to_type
        from promptopt.text import plain

        message = ready_to_type(str(error), getattr(args, "space", None))
        print(f"error: {plain(message)}", file=sys.stderr)
        return error.exit_code if isinstance(error, PromptoptError) else 1
    except KeyboardInterrupt:
        print("Stopped. Paid replies are saved.", file=sys.stderr)
        return INTERRUPTED
