import re
from pathlib import Path

from promptopt.models.prices import listing
from promptopt.spec.space import Model

ROOT = Path(__file__).parents[2]
NAME = re.compile(r"(?<![\w./-])(?:openai|anthropic|gemini)/[a-z][\w.-]*\w")


def test_every_model_that_is_shown_to_users_is_in_litellms_table():
    """A name with "my-" stands for the reader's own."""
    patterns = ("README.md", "docs/*.md", "search_spaces/*.yaml", "promptopt/**/*.py", "promptopt/**/*.jinja")
    files = [path for pattern in patterns for path in ROOT.glob(pattern)]
    named = {(name, path.name) for path in files for name in NAME.findall(path.read_text(encoding="utf-8"))}

    assert len(named) >= 5
    assert not {(name, file) for name, file in named if "my-" not in name and not listing(Model(model=name))}
