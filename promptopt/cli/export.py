"""`promptopt export`: write the winner, and show what changed."""

import argparse

COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="RUN", nargs="?", help="a run's folder (default: the latest run)")
    add("--to", metavar="FILE", help="a file, or prompts:/NAME (default: where the prompt was read from)")
    add("--key", metavar="a.b", help="where the prompt goes in the file")
    add("--role", help="write this message's text alone, such as system")
    add("--force", action="store_true", help="accept an unconfirmed winner, or overwrite another text")
    add(
        "--setting",
        metavar="NAME=KEY",
        type=_setting,
        action="append",
        default=[],
        help="where a changed setting goes, such as temperature=llm.temperature (repeatable)",
    )
    add("--partial", action="store_true", help="let changed parts be left out, and list them")
    add(
        "--braces",
        choices=("double", "format", "single"),
        help="variables as {{name}}, or {name} for str.format or str.replace (default: as in the file)",
    )
    add("--alias", help="in the MLflow registry, point this alias at the new version")
    add("--dspy", action="store_true", help="write a new file as saved DSPy state")


def run(args: argparse.Namespace) -> int:
    from pathlib import Path

    from promptopt.cli.terminal import console
    from promptopt.prompt_files.export import export
    from promptopt.store.folder import RunFolder
    from promptopt.text import nearby, plain

    names = ("to", "key", "role", "braces", "alias", "dspy", "partial", "force")
    folder = RunFolder.find(args.folder).path
    done = export(folder, settings=dict(args.setting), **{name: getattr(args, name) for name in names})
    out = console()
    for line in done.diff:
        out.print(plain(line), style=COLOURS.get(line[:1]), soft_wrap=True)
    place = " and ".join(plain(nearby(Path(to)).as_posix()) for to in (done.to, *done.others))
    winner = f"the winner of {plain(nearby(folder).as_posix())}"
    print(f"Wrote {winner} to {place}." if done.diff else f"{place} already holds {winner}.")
    if args.alias:
        print(f"The alias {args.alias} points to it.")
    for note in done.notes:
        print(f"note: {plain(note)}")
    return 0


def _setting(text: str) -> tuple[str, str]:
    name, equals, key = text.partition("=")
    if not (name and equals and key):
        raise argparse.ArgumentTypeError("write NAME=KEY, such as temperature=llm.temperature")
    return name, key
