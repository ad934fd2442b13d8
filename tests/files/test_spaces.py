import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from promptopt import InputError, Space
from promptopt.loading import load_space, load_task
from promptopt.spec.bundled import example_space
from promptopt.spec.schema import schema_text

SPACE = """\
name: support
data: rows.csv
target:
  model: openai/gpt-4o-mini
  temperature: 0.3
judge:
  model: anthropic/claude-haiku-4-5
  rubric: [Is right.]
prompt:
  - role: system
    content: |
      Привет 😀
      {{style}}
  - {role: user, content: "{{question}}"}
slots:
  style: [a, b]
"""
SCHEMA = example_space().with_name("schema.json")


@pytest.fixture(autouse=True)
def rows(isolated, write):
    write("rows.csv", "question,answer\nWhy?,Because\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_space_saved_on_windows_is_the_same(encoding, write):
    saved = write("windows.yaml", SPACE.replace("\n", "\r\n"), encoding)
    assert load_space(saved) == load_space(write("clean.yaml", SPACE))


def test_unquoted_words_stay_text_where_text_is_needed(write):
    text = SPACE.replace("[a, b]", "[no, 007, 1.10, true, 2024-01-01, 1:30]") + (
        "gates: {language: no}\nstop_early: no\nbudget:\nvary: {top_p: [0.5, 1e-2], stop: [no, 007, null]}\n"
    )
    space = load_space(write("space.yaml", text))
    assert space.slots["style"] == ["no", "007", "1.10", "true", "2024-01-01", "1:30"]
    assert (space.gates.language, space.stop_early, space.target.temperature) == ("no", False, 0.3)
    assert space.vary == {"top_p": [0.5, 0.01], "stop": ["no", "007", None]}


def test_a_bare_writer_key_asks_for_the_writer(write):
    assert load_space(write("space.yaml", SPACE + "writer:\n")).writer is not None


def test_a_columns_name_in_single_braces_beside_variables_is_kept_with_a_note(write):
    [note] = load_task(write("space.yaml", SPACE.replace("Привет", "/orders/{answer}"))).notes
    assert "Write {{answer}}" in note


def test_yaml_merges_are_followed(write):
    text = SPACE.replace("target:", "target: &main") + "models:\n  - {<<: *main, model: openai/gpt-4o}\n"
    [other] = load_space(write("space.yaml", text)).models
    assert (other.model, other.temperature) == ("openai/gpt-4o", 0.3)


def test_paths_are_relative_to_the_space(write, tmp_path):
    text = SPACE.replace("rows.csv", r"..\rows.csv").replace("openai/gpt-4o-mini", "local/./model")
    task = load_task(write("spaces/a.yaml", text + "origin: {to: app.yaml}\n"))
    assert task.space.data.path == tmp_path / "rows.csv"
    assert task.space.target.model == f"local/{tmp_path}/spaces/model"
    assert task.space.origin.to == str(tmp_path / "spaces/app.yaml")
    assert load_task(task.space).examples == task.examples


def test_a_path_alone_is_the_data(fields):
    assert Space.model_validate(fields(data="a.csv")) == Space.model_validate(fields(data={"path": "a.csv"}))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("temperature", "temprature", "line 5: `target.temprature` is not a known key. Did you mean `temper"),
        ("temperature", "top_p", "A request parameter goes under `target.params`"),
        ("  rubric", "rubric", "Did you mean `judge.rubric`? Check its indentation"),
        ("temperature: 0.3", "api_key: hunter2", "Keys come from the environment"),
        ("0.3", "0,3", "`target.temperature` must be a plain number, such as 0.5 or 10, not `0,3`"),
        ("0.3", "3", "must be less than or equal to 2, not `3`"),
        ("temperature: 0.3", "api_base: localhost:8000", "`target.api_base` must be a URL"),
        ("[Is right.]", "Is right.", "line 8: `judge.rubric` must be a list"),
        ("[Is right.]", "[Tone: warm]", "`judge.rubric.0` must be text. Put quotes"),
        ('"{{question}}"', "{{question}}", "line 14: YAML reads these braces as a mapping"),
        ("role: system", "role: System", "`prompt.0.role` must be 'system'"),
        ("role: system", "role: placeholder", "must name one data column"),
        ("  model: openai", "\tmodel: openai", "line 4: not valid YAML"),
        ("name: support", "name: a\nname: b", "line 2: `name` is set twice"),
        ("{{style}}", "{{styel}}", "`slots.style` is not used in the prompt. The prompt has `styel`"),
        ("[a, b]", "[]", "`slots.style` is empty"),
        ("[a, b]", "[a, null]", "`slots.style.1` must be text"),
        ("[a, b]", "[a, '{{style}}']", "An option may use data columns only"),
        ("[a, b]", "[a, '{{anser}}']", "no column `anser`, which `prompt` uses. Did you mean `answer`"),
        ("style", "answer", "`answer` is both a slot and a column"),
        ("{{question}}", "{question}", "single braces are literal. Write {{question}}"),
        ("rows.csv", "gone.csv", "gone.csv, which does not exist"),
        ("data: rows.csv", "data: {path: rows.csv, encoding: ansi-x}", "`data.encoding` must name an encod"),
        ("data: rows.csv", "", "`data` is missing"),
        ("slots:", "gates: {pattern: '('}\nslots:", "`gates.pattern` is not a valid regular expression"),
        ("slots:", "gates: {language: English}\nslots:", "two small letters"),
        (
            "temperature: 0.3",
            "json_schema: {type: objekt}",
            "`target.json_schema` is not a valid JSON Schema",
        ),
        ("slots:", "check: {kind: number, expected: '{{answer}}'}\nslots:", "line 2: `check.expected` must"),
        ("slots:", "writer: {locked: [Goodbye]}\nslots:", "`writer.locked.0` is not in the baseline"),
        ("slots:", "writer: {locked: [a]}\nslots:", "`slots.style.1` drops the locked clause"),
        ("slots:", "vary: {temperature: [0, 9]}\nslots:", "`vary.temperature.1` must be less than"),
        ("slots:", "vary: {model: [a]}\nslots:", "List other models under `models`"),
        ("slots:", "holdout: 20.5\nslots:", "whole number of rows"),
        ("slots:", "segment: topic\nslots:", "no column `topic`, which `segment` uses"),
    ],
)
def test_a_mistake_names_its_place_and_the_fix(old, new, message, write, cli):
    assert old in SPACE
    ran = cli("search", write("space.yaml", SPACE.replace(old, new)), "--dry-run")
    assert ran.code == 2
    assert message in ran.err
    assert "space.yaml" in ran.err or "rows.csv" in ran.err
    assert "hunter2" not in ran.err


def test_a_misspelt_key_is_one_mistake(write):
    with pytest.raises(InputError) as refusal:
        load_space(write("space.yaml", SPACE.replace("rubric", "rubrik")))
    assert len(str(refusal.value).splitlines()) == 1


def test_a_placeholder_column_must_hold_messages(fields):
    prompt = [{"role": "placeholder", "content": "{{history}}"}, {"role": "user", "content": "{{question}}"}]
    rows = [{"question": "a", "history": [{"role": "user", "content": "Hi"}]}, {"question": "b"}]
    assert len(load_task(fields(prompt=prompt), rows).examples) == 2
    with pytest.raises(InputError, match="row 3: `history` is a placeholder"):
        load_task(fields(prompt=prompt), [*rows, {"question": "c", "history": "Hi"}])


def aliases(first, levels, width):
    lines = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * width)}]" for n in range(1, levels))
    return "\n".join([f"a0: &a0 {first}", *lines])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("many-aliases.yaml", aliases("x", 12, 10)),
        ("long-aliases.yaml", aliases("x" * 100_000, 3, 10)),
        ("deep-aliases.yaml", aliases("x", 200, 1)),
        ("endless.yaml", "a: &a [*a]"),
        ("deep.yaml", "[" * 100_000),
        ("deep.json", "[" * 100_000),
        ("deep.toml", "a = " + "[" * 60 + "]" * 60),
        ("deep-key.toml", "a." * 100_000 + "a = 1"),
        ("large.yaml", "#" * 3_000_000),
    ],
    ids=lambda value: value[:20],
)
def test_a_space_past_a_limit_is_refused(name, text, write):
    with pytest.raises(InputError, match=f"{name} is past the limit"):
        load_space(write(name, text))


def test_a_python_tag_is_not_run(write):
    text = SPACE.replace("name: support", "name: !!python/object/apply:os.mkdir [made]")
    with pytest.raises(InputError, match="`name` must be text"):
        load_space(write("space.yaml", text))
    assert not Path("made").exists()


def test_the_editors_schema_is_current():
    assert SCHEMA.read_text() == schema_text(), f"Run: python -m promptopt.spec.schema > {SCHEMA}"


@pytest.mark.parametrize("path", sorted(SCHEMA.parent.glob("*.yaml")), ids=lambda path: path.name)
def test_a_shipped_space_loads_and_fits_the_schema(path):
    schema, document = json.loads(SCHEMA.read_text()), yaml.safe_load(path.read_bytes())
    assert load_task(path).examples
    jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**document, "budgit": {}}, schema)
