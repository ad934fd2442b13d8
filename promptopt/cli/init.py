"""`promptopt init`: a search space from flags alone."""

import argparse
import shlex
from typing import Any

MODEL_KEYS = ("model", "api_base", "family", "price", "temperature", "max_tokens", "tools")
JUDGE_KEYS = (*MODEL_KEYS, "rubric", "allow_same_family")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("your prompt").add_argument
    add("--prompt", metavar="FILE", required=True, help="the file that holds it, or prompts:/NAME")
    add("--key", metavar="a.b", help="its key in a config, or its constant in Python")
    add("--role", choices=("system", "developer", "user"), help="the message that a prompt of one text is")
    add(
        "--braces",
        choices=("double", "format", "single", "jinja", "jinja-trim"),
        help="{{name}}, {name} for str.format or str.replace, or Jinja (default: told from the text)",
    )

    add = parser.add_argument_group("your inputs").add_argument
    add("--data", metavar="FILE", required=True, help="a table, chat logs, or traces:/EXPERIMENT")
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
    add("--settings", metavar="FILE", help="the config that names the model (default: the prompt's file)")
    add("--settings-key", metavar="a.b", help="where it does")
    add("--tools", metavar="FILE", dest="target_tools", help="the target's tools, in OpenAI's layout")

    add = parser.add_argument_group("what is better").add_argument
    add("--label", metavar="COLUMN", help="score by this column of right answers, with no judge")
    add("--metric", metavar="KIND", help="exact, number, json_fields, tool_call, or FILE.py:FUNCTION")
    add("--rubric", metavar="TEXT", dest="judge_rubric", action="append", help="for the judge (repeatable)")
    add(
        "--allow-same-family",
        dest="judge_allow_same_family",
        action="store_const",
        const=True,
        help="accept a judge of the target's family, so that one key is enough",
    )

    add = parser.add_argument_group("the search").add_argument
    add("--calls", metavar="N", type=int, help="the budget in model calls")
    add("--usd", type=float, help="the budget in dollars (default: 10)")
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
        judge=_given(args, JUDGE_KEYS, "judge_"),
        budget=_given(args, ("calls", "usd", "minutes")),
        **_given(args, ("key", "role", "column", "braces", "out", "force")),
        **_given(args, ("settings", "settings_key", "metric", "label")),
    )
    space, path = started.task.space, shlex.quote(started.path.as_posix())
    read = space.settings_source.read if space.settings_source else {}
    stated = read | space.target.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
    settings = [f"{name} {value}" for name, value in stated.items() if name != "model"]
    lines = [
        f"Wrote {path}, with {len(started.task.examples):,} inputs.",
        *(f"  {turn.role:<12}{quoted(turn.content)}" for turn in space.prompt),
        f"  {'target':<12}{', '.join([space.target.model, *settings])}",
        *([f"  {'metric':<12}{_metric(space.metric)}"] if space.metric else []),
        *([f"  {'judge':<12}{space.judge.model}"] if space.judge else []),
        *([f"  {'budget':<12}${space.budget.usd:g}"] if space.budget.usd else []),
        *(f"note: {note}" for note in started.notes),
        "\nRead the rubric in it: the judge decides by that. Then see the cost, and search:"
        if space.judge
        else "\nSee the cost, and search:",
        f"  {program()} search {path} --dry-run",
        f"  {program()} search {path}",
    ]
    print(plain("\n".join(lines)))
    return 0


def _metric(metric: Any) -> str:
    return str(metric.function or f"{metric.kind}, against {metric.expected}")


def _given(args: argparse.Namespace, names: tuple[str, ...], prefix: str = "") -> dict[str, Any]:
    values = {name: getattr(args, prefix + name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _price(text: str) -> dict[str, float]:
    try:
        return dict(zip(("input", "output"), map(float, text.split(",")), strict=True))
    except ValueError:
        raise argparse.ArgumentTypeError("write the input and the output price, such as 0.15,0.6") from None
