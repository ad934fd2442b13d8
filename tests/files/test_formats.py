"""Each format from init to export, read back by the library that an application would use."""

import asyncio
import json
import tomllib
from pathlib import Path

import frontmatter
import jinja2
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from promptopt import InputError, export, init, render, search
from promptopt.loading import load_space
from promptopt.sources.file import PromptFile
from promptopt.store.folder import RunFolder
from tests.files.shop import OPENING, RULES, TARGET, Shop, rows

MORE = {"customer": {"member": True, "name": "ann lee"}, "notes": [{"text": "Open daily."}, {"text": "<b>"}]}
JINJA = f"""{OPENING}
{{# reviewed #}}
{{% if customer.member %}}Greet {{{{ customer.name | title }}}}.{{% endif %}}
{{% for note in notes %}}
- {{{{ note.text }}}}
{{% endfor %}}
"""


def system(text, row):
    return [{"role": "system", "content": text}, {"role": "user", "content": row["question"]}]


def constants(path):
    found = {}
    exec(path.read_text(), found)
    return found


def by_prompty(path, row):
    import prompty

    return [{"role": turn.role, "content": turn.text} for turn in prompty.prepare(prompty.load(path), row)]


def by_dotprompt(path, row):
    from dotpromptz import Dotprompt
    from dotpromptz.typing import DataArgument

    rendered = asyncio.run(Dotprompt().render(path.read_text(), DataArgument(input=row)))
    return [{"role": turn.role.value, "content": turn.content[0].text} for turn in rendered.messages]


FILES = {
    "prompt.txt": (f"{OPENING}\n", None, lambda path, row: system(path.read_text(), row)),
    "app.yaml": (
        f"# ours\nbot:\n  system: |\n    {OPENING}\n  retries: 3  # why\n",
        "bot.system",
        lambda path, row: system(yaml.safe_load(path.read_text())["bot"]["system"], row),
    ),
    "app.toml": (
        f"[bot]\nsystem = '{OPENING}' # why\n",
        "bot.system",
        lambda path, row: system(tomllib.loads(path.read_text())["bot"]["system"], row),
    ),
    "chat.json": (
        json.dumps(
            [
                {"role": "system", "content": OPENING, "cache_control": {"type": "ephemeral"}},
                {"role": "system", "name": "example_user", "content": "Hello?"},
                {"role": "user", "content": "{{question}}"},
            ]
        ),
        None,
        lambda path, row: json.loads(path.read_text().replace("{{question}}", row["question"])),
    ),
    "prompts.py": (
        f'import os\n\nHOME = os.getcwd()\nSYSTEM = """\\\n{OPENING}\nBe brief."""  # why\nOTHER = "x"\n',
        "SYSTEM",
        lambda path, row: system(constants(path)["SYSTEM"], row),
    ),
    "format.py": (
        f"ASK = (\n    '{OPENING} As '  # why\n    '{{{{\"a\": 1}}}}: {{question}}'\n)\n",
        "ASK",
        lambda path, row: [{"role": "user", "content": constants(path)["ASK"].format(**row)}],
    ),
    "reply.jinja": (
        JINJA,
        None,
        lambda path, row: system(jinja2.Template(path.read_text()).render(row), row),
    ),
    "prompt.md": (
        f"---\ntitle: Sorting  # why\n---\n\n{OPENING}\n\n---\n\nBe brief.\n",
        None,
        lambda path, row: system(frontmatter.load(path).content, row),
    ),
    "support.prompty": (
        f"---\nname: Sorting\n---\nsystem:\n{JINJA}\n{{% for note in notes %}}\n"
        "assistant:\n{{ note.text }}\n{% endfor %}\nuser:\n{{question}}\n",
        None,
        by_prompty,
    ),
    "plain.prompt": (
        f'---\nname: sorting\n---\n{{{{role "system"}}}}\n{OPENING}\n{{{{role "user"}}}}\n{{{{question}}}}\n',
        None,
        by_dotprompt,
    ),
    "logic.prompt": (
        f'# ours\n---\nname: sorting\n---\n{{{{role "system"}}}}\n{OPENING}\n'
        "{{#if customer.member}}Greet {{customer.name}}.{{/if}}\n{{#each notes}}\n- {{text}}\n{{/each}}\n"
        '{{json customer}}\n{{role "user"}}\n{{question}}\n',
        None,
        by_dotprompt,
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_export_changes_the_text_alone_and_the_formats_library_renders_what_was_tested(name, write):
    before, key, by_its_library = FILES[name]
    path, data, shop = write(name, before), rows(60, **MORE), Shop()
    init(path, write("rows.json", json.dumps(data)), key=key, target=TARGET)
    result = search("space.yaml", transport=shop.transport, track=False)
    assert result.decision == "confirmed"
    export()

    spellings = (RULES["refund"], RULES["refund"].replace('"', '\\"'))
    assert path.read_text() in [before.replace("Be polite.", f"Be polite. {rule}") for rule in spellings]
    rendered = [by_its_library(path, row) for row in data]
    assert rendered == [render(result.winner.messages, row) for row in data]
    held_out = {pair.row["question"] for pair in RunFolder(result.folder).pairs() if pair.phase == "holdout"}
    asked = (sent for sent in shop.sent if any(question in sent[-1]["content"] for question in held_out))
    tested = [messages for messages in asked if RULES["refund"] in messages[0]["content"]]
    assert tested
    assert all(messages in rendered for messages in tested)
    assert [turn.message for turn in load_space("space.yaml").prompt] == result.winner.messages


@pytest.mark.parametrize(
    "name", ["prompts.py", "reply.jinja", "prompt.md", "support.prompty", "logic.prompt"]
)
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_as_windows_saves_it_reads_the_same_and_stays_so(name, encoding, line_end, write, finish):
    before, key, _ = FILES[name]
    data = write("rows.json", json.dumps(rows(3, **MORE)))
    clean = init(write(name, before), data, key=key).task.space
    path = write(name, before.replace("\n", line_end), encoding)
    assert load_space("space.yaml").prompt == clean.prompt
    turns = [turn.message | {"content": turn.content.replace("polite", "brief é")} for turn in clean.prompt]
    finish(space=clean, winner={"messages": turns})
    export()
    assert path.read_bytes() == before.replace("polite", "brief é").replace("\n", line_end).encode(encoding)


PIECES = [*"\n\n  \t'\"\\{}%#\r\x00\xa0\u2028я😀", "word", "\\n", '"""', "'''", "\\N", "    "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
LITERALS = [
    '"old {} word"',
    "'old \\u00e9\\'s word'",
    '"""\\\nold\nword\\\n"""',
    "r'''old \\d word'''",
    '(\n    "old "  # why\n    r"wo\\d "\n    \'word\'\n)',
    'textwrap.dedent("""\\\n    old\n      word\n    """)',
    'textwrap.dedent("""\n    old\n\n    word\n""").strip()',
    'inspect.cleandoc("""old\n    word""")',
]


@settings(max_examples=150)
@given(literal=st.sampled_from(LITERALS), first=TEXTS, second=TEXTS, keeps=st.booleans())
def test_any_text_goes_into_any_python_literal(literal, first, second, keeps, write):
    head, tail = "import inspect, textwrap\né = 1; TEXT = ", "  # why\nOTHER = 'old'\n"
    path = write("prompts.py", head + literal + tail)
    file, old = PromptFile(path), constants(path)["TEXT"]
    assert file.document["TEXT"] == old
    new = old.replace("old", first).replace("word", f"word{second}") if keeps else first
    file.update(("TEXT",), new)
    file.save()
    assert constants(path)["TEXT"] == new
    assert path.read_text().startswith(head)
    assert path.read_text().endswith(tail)


def test_a_dedented_literal_keeps_its_margin(write):
    before = 'class Prompts:\n    TEXT = dedent("""\n        One.\n        Two.\n    """).strip()\n'
    file = PromptFile(write("prompts.py", before))
    file.update(("Prompts", "TEXT"), "One.\nNew.\nTwo.")
    file.save()
    assert file.path.read_text() == before.replace("One.", "One.\n        New.")


def test_a_python_file_that_declares_latin_1_gets_escapes(write):
    file = PromptFile(write("prompts.py", "# coding: latin-1\nTEXT = 'old'\n"))
    file.update(("TEXT",), "я")
    file.save()
    found = {}
    exec(file.path.read_bytes(), found)
    assert found["TEXT"] == "я"


PLAIN = st.lists(st.sampled_from([*"\n  \t'\"\\}%#я", "word", "{ ", '{"a": {"b": 1}}']), max_size=6).map(
    "".join
)


@given(old=PLAIN, new=PLAIN, value=TEXTS.filter(bool), trim=st.booleans())
def test_a_jinja_prompt_renders_as_jinja_does_before_and_after_export(old, new, value, trim, write, finish):
    def template(text):
        return f"A{text}\n  {{% if question %}}\n{text}{{{{ question | upper }}}}\n{{% endif %}}\n{text}\n"

    def by_jinja():
        text = jinja2.Environment(trim_blocks=trim, lstrip_blocks=trim).from_string(path.read_text())
        return [{"role": "user", "content": text.render(question=value)}]

    path = write("ask.j2", template(old))
    data = write("rows.csv", "question\nWhy?\n")
    space = init(path, data, braces="jinja-trim" if trim else None, force=True).task.space
    [message] = (turn.message for turn in space.prompt)
    assert render([message], {"question": value}) == by_jinja()
    winner = [message | {"content": template(new)}]
    finish(space=space, winner={"messages": winner})
    export()
    assert render(winner, {"question": value}) == by_jinja()


def test_cells_of_json_are_values_in_jinja_and_print_as_written():
    text = "{% if vip %}VIP {% endif %}{{ price }} {{ price > 1 }} {{ doc }} {{ doc.a }} "
    text += "{{ tone | default('warm') }}"
    row = {"vip": "FALSE", "price": "1.10", "doc": '{"a": "{{ 1 }}"}', "tone": ""}
    [message] = render([{"role": "user", "content": text, "template": "jinja"}], row)
    assert message == {"role": "user", "content": '1.10 True {"a": "{{ 1 }}"} {{ 1 }} warm'}


@pytest.mark.parametrize(
    ("name", "text", "key", "words"),
    [
        ("a.py", "open('ran', 'w')\nA = 'Be kind.'\n", None, "Give --key, such as `A`"),
        ("a.py", 'A = f\'Be {open("ran", "w")}.\'\n', "A", "is an f-string"),
        ("a.py", "A = 'Be kind.'\nA += ' And brief.'\n", "A", "set more than once"),
        ("a.py", "A = 'Be kind.'\nif x:\n    A = 'Other.'\n", "A", "set more than once"),
        ("a.py", "A = [{'role': 'system', 'content': B}]\n", "A", "computed when the file runs"),
        ("a.py", "A = 'Be kind.\n", "A", "line 1: not valid Python"),
        ("a.ts", "export const prompt = 'Be kind.'\n", None, "is source code"),
        ("a.ipynb", '{"cells": []}', None, "is source code"),
        (".env", "PROMPT=Be kind.\n", None, "is source code"),
        ("run", "#!/bin/sh\necho Be kind.\n", None, "is source code"),
        ("a.md", "---\ntitle: A\nBe kind.\n", None, "front matter never ends"),
        ("a.md", "---\ntitle: A\nmodel: [\n---\nBe kind.\n", None, "not valid YAML"),
        ("a.jinja", "{% include 'other.jinja' %}", None, "takes in another template"),
        ("a.jinja", "{{ question | shout }}", None, "No filter named 'shout'"),
        ("a.jinja", "{{ question.__class__.mro() }}", None, "line 2: The template failed: SecurityError"),
        ("a.prompt", "---\nname: a\n---\n{{> intro}} {{question}}", None, "partial or helper `intro`"),
    ],
)
def test_what_cannot_be_read_as_the_application_reads_it_is_refused(name, text, key, words, write):
    with pytest.raises(InputError, match=words):
        init(write(name, text), write("rows.csv", "question\nWhy?\n"), key=key)
    assert not Path("ran").exists()
    assert not Path("space.yaml").exists()


def test_a_variable_that_the_template_can_do_without_needs_no_column(write):
    prompt = write("ask.j2", "{{ tone | default('Warm') }}: {{ question }}")
    started = init(prompt, write("rows.csv", "question\nWhy?\n"))
    [turn], [row] = started.task.space.prompt, started.task.examples
    assert render([turn.message], row.values) == [{"role": "user", "content": "Warm: Why?"}]
    assert any("no column `tone`" in note for note in started.notes)
