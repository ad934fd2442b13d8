"""`promptopt init`: a search space from flags alone."""

import argparse
import shlex
from typing import Any

MODEL_KEYS = ("model", "api_base", "family", "price", "temperature", "max_tokens", "rubric")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("your prompt").add_argument
    add("--prompt", metavar="FILE", required=True, help="a text, YAML, JSON or TOML file, or prompts:/NAME")
    add("--key", metavar="a.b", help="where the prompt is in the file")
    add("--role", choices=("system", "developer", "user"), help="the message that a prompt of one text is")
    add(
        "--braces",
        choices=("double", "format", "single"),
        help="variables are {{name}}, or {name} for str.format or str.replace (default: told from the text)",
    )

    add = parser.add_argument_group("your inputs").add_argument
    add("--data", metavar="FILE", required=True, help="a table, or chat logs as JSON Lines")
    add("--column", help="the column that holds the user's message")
    add("--encoding", help="such as cp1252, for a file that is not UTF-8 or UTF-16")
    add("--separator", help="one character, or tab")
    add("--sheet", help="the sheet of a workbook")
    add("--header-row", metavar="N", type=int, help="the row that names the columns")

    models = parser.add_argument_group("models")
    add = models.add_argument
    for role, meaning in (
        ("target", "the model that your application calls"),
        ("judge", "of another family"),
    ):
        add(f"--{role}", metavar="MODEL", dest=f"{role}_model", help=f"a litellm name: {meaning}")
        add(f"--{role}-api-base", metavar="URL", help="for your own endpoint")
        add(f"--{role}-family", metavar="NAME", help="when the model's name does not tell")
        add(f"--{role}-price", metavar="IN,OUT", type=_price, help="USD per million tokens")
    add("--temperature", metavar="T", dest="target_temperature", type=float, help="the target's")
    add("--max-tokens", metavar="N", dest="target_max_tokens", type=int, help="the target's")
    add("--rubric", metavar="TEXT", dest="judge_rubric", action="append", help="what is better (repeatable)")

    add = parser.add_argument_group("the search").add_argument
    add("--calls", metavar="N", type=int, help="the budget in model calls")
    add("--usd", type=float, help="the budget in dollars")
    add("--minutes", type=float, help="the budget in minutes")
    add("--out", metavar="FILE", default="space.yaml", help="the space to write (default: space.yaml)")
    add("--force", action="store_true", help="replace that file if it exists")


def run(args: argparse.Namespace) -> int:
    from promptopt.cli.terminal import program
    from promptopt.prompt_files.init import init
    from promptopt.spec.names import quoted
    from promptopt.text import plain

    started = init(
        args.prompt,
        {"path": args.data, **_given(args, ("encoding", "separator", "sheet", "header_row"))},
        target=_given(args, MODEL_KEYS, "target_"),
        judge=_given(args, MODEL_KEYS, "judge_"),
        budget=_given(args, ("calls", "usd", "minutes")),
        **_given(args, ("key", "role", "column", "braces", "out", "force")),
    )
    space, path = started.task.space, shlex.quote(started.path.as_posix())
    lines = [
        f"Wrote {path}, with {len(started.task.examples):,} inputs.",
        *(f"  {turn.role:<12}{quoted(turn.content)}" for turn in space.prompt),
        f"  {'target':<12}{space.target.model}",
        f"  {'judge':<12}{space.required_judge.model}",
        *(f"note: {note}" for note in started.notes),
        "\nRead the rubric in it: the judge decides by that. Then see the cost, and search:",
        f"  {program()} search {path} --dry-run",
        f"  {program()} search {path}",
    ]
    print(plain("\n".join(lines)))
    return 0


def _given(args: argparse.Namespace, names: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    values = {name: getattr(args, prefix + name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _price(text: str) -> dict[str, float]:
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        raise argparse.ArgumentTypeError("write the input and the output price, such as 0.15,0.6") from None
