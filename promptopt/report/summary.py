"""What the terminal and the report both say about a result."""

import shlex
from pathlib import Path

from promptopt.results import Result
from promptopt.spec.space import Space

HEADLINES = {
    "confirmed": "Confirmed: ship it",
    "needs_review": "Needs review: do not ship yet",
    "inconclusive": "Inconclusive: do not ship yet",
    "keep_baseline": "Keep the baseline: do not ship",
}


def next_steps(result: Result, space: Space, run: Path) -> list[tuple[str, str]]:
    """What to do next, each with the words to type after the program's name."""
    folder = shlex.quote(run.as_posix())
    steps = []
    undecided = result.review is None or result.review.outcome == "undecided"
    if result.decision in ("confirmed", "needs_review") and undecided:
        steps.append(("Check the judge against your own blind labels", f"review {folder}"))
    if result.decision == "confirmed":
        place = "" if space.origin else " --to prompt.yaml"
        changed = result.winner.settings if result.winner else ()
        place += "".join(f" --setting {name}={name}" for name in changed)
        steps.append(("Write the winner into your config", f"export {folder}{place}"))
    return [*steps, ("See every trial", f"ui {folder}")]
