"""The keys, flags and benchmarks that the docs name are those of the code."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from promptopt.cli import COMMANDS
from promptopt.loading import load_space
from tests.docs import unrun
from tests.docs.pages import CHECKOUT, PAGES, blocks, code_spans, commands, fences

SCHEMA = json.loads((CHECKOUT / "search_spaces" / "schema.json").read_text())
PARTS_OF_SPACES = [
    pytest.param(text, id=f"{page}-{number}")
    for page in PAGES
    for number, text in enumerate(blocks(page, "yaml"), 1)
    if text.partition("\n")[0] not in unrun.YAML
]


def code_on(page):
    return [*code_spans(page), *(command for fence in fences(page) for command in commands(*fence))]


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@pytest.mark.parametrize("part", PARTS_OF_SPACES)
def test_each_part_of_a_space_is_valid(part):
    whole, keys = yaml.safe_load(blocks("search-space.md", "yaml")[0]), yaml.safe_load(part)
    whole["prompt"][0]["content"] += " Never promise a refund."
    if "prompt" in keys or "prompts" in keys:
        whole = {key: whole[key] for key in whole if key != "prompt" and (key != "slots" or "style" in part)}
    Path("app.py").touch()
    Path("app.yaml").write_text(blocks("tutorial.md", "yaml")[0])
    jsonschema.validate(whole | keys, SCHEMA)
    assert load_space(whole | keys).model_fields_set >= keys.keys()


def test_every_key_of_a_space_is_on_its_page():
    sections = [SCHEMA, *SCHEMA["$defs"].values()]
    keys = {key for section in sections for key in section.get("properties", ())} - {"$schema"}
    assert keys >= {"metric", "rubric"}
    in_code = " ".join(code_spans("search-space.md") + blocks("search-space.md", "yaml"))
    assert keys - set(re.findall(r"\w+", in_code)) == set()


def test_the_docs_name_every_flag_and_no_other(cli):
    flags = {name: flags_in(cli(name, "--help").out) - {"--help"} for name in COMMANDS}
    every_flag, named = set().union(*flags.values()), set()
    for code in (code for page in PAGES if page != "benchmarks.md" for code in code_on(page)):
        command, *_ = code.removeprefix("promptopt ").split()
        if code.startswith(("promptopt ", "--")) or command in COMMANDS:
            assert flags_in(code) <= (every_flag if command.startswith("--") else flags[command]), code
            named |= flags_in(code)
    assert every_flag - named == set()


def test_every_benchmark_that_is_named_exists():
    code = " ".join(code for page in PAGES for code in code_on(page))
    paths = [Path(*name.split(".")) for name in re.findall(r"python -m (benchmarks\.[a-z_.]+)", code)]
    assert paths
    for path in paths:
        assert (CHECKOUT / path.with_suffix(".py")).exists() or (CHECKOUT / path / "__main__.py").exists()
