"""A new search space, as a short file with comments."""

from collections.abc import Mapping
from typing import Any

from promptopt.sources.formats.yaml_edits import block

COMMENTS = {
    "data": "One input a row. Paths are relative to this file.",
    "target": "The model that your application calls. Give it the same temperature and max_tokens.",
    "judge": "A model of another family. The rubric is a draft: say what a better answer is for you.",
    "prompt": "The baseline: your prompt, word for word. {{name}} is a data column.",
    "writer": "A model writes the variants. List under `locked` the clauses that must stay as they are.",
    "budget": "The search stops at whichever comes first: calls, usd or minutes.",
    "origin": "Where `promptopt export` puts the winner.",
}
RUBRIC = (
    "Does what the input asks, correctly.",
    "Invents no facts, and says so when it does not know.",
    "Is clear, and in the language of the input.",
)


def space_text(fields: Mapping[str, Any]) -> str:
    sections = (
        f"# {COMMENTS[name]}\n{block({name: value})}" if name in COMMENTS else block({name: value})
        for name, value in fields.items()
    )
    return "\n".join(sections)
