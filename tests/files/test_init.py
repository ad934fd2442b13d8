import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from promptopt import dry_run, export, init, render
from promptopt.loading import load_task
from promptopt.spec.families import family_of
from promptopt.spec.variants import Variants

LOGS = [
    [("system", "Old"), ("user", "Hi"), ("assistant", "Hello"), ("user", "Why?"), ("assistant", "So.")],
    [("user", [{"type": "text", "text": "When?"}])],
    [("user", [{"type": "image_url", "image_url": {"url": "x"}}])],
]


def messages(*turns):
    return [{"role": role, "content": content} for role, content in turns]


def sent(path="space.yaml"):
    """What the baseline sends for each row."""
    task = load_task(path)
    return sorted(
        (render(Variants(task.space).baseline.messages, row.values) for row in task.examples), key=len
    )


@pytest.fixture(autouse=True)
def inputs(isolated, write):
    write("rows.csv", "id;Question\n1;Why?\n")
    write("logs.jsonl", "\n".join(json.dumps({"messages": messages(*log)}) for log in LOGS))


@given(text=st.text("аb \n\t'\"\\#:-😀\xa0\u2028\x85", max_size=12))
def test_a_prompt_with_no_variable_is_the_system_message_word_for_word(text, write):
    prompt = f'{text}{{"title": ""}}{text}'
    init(write("prompt.txt", prompt), "rows.csv", force=True)
    assert sent() == [messages(("system", prompt), ("user", "Why?"))]


@pytest.mark.parametrize(
    ("text", "fill"),
    [
        ('As {"a": 1}: {{question}}', lambda text: text.replace("{{question}}", "Why?")),
        ('As {{"a": 1}}: {question}', lambda text: text.format(question="Why?")),
        ('As {"a": 1}: {question}', lambda text: text.replace("{question}", "Why?")),
    ],
)
def test_variables_are_read_and_written_back_in_the_applications_way(text, fill, write, finish):
    path = write("prompt.txt", text)
    space = init(path, "rows.csv").task.space
    assert sent() == [messages(("user", 'As {"a": 1}: Why?'))]
    finish(("user", '{{question}} As {"b": {}}'), space=space)
    export()
    assert fill(path.read_text()) == 'Why? As {"b": {}}'


@pytest.mark.parametrize(
    "text",
    [
        *("Answer {query}", "Use {braces} for {{question}}", "Answer ${question}", "Answer %(question)s"),
        *("{question:>10}", "{% if question %} is never closed"),
    ],
)
def test_a_variable_that_might_be_misread_is_asked_about(text, write, cli):
    words = ("init", "--prompt", write("prompt.txt", text), "--data", "rows.csv")
    ran = cli(*words)
    assert ran.code == 2
    assert "--braces" in ran.err
    assert not Path("space.yaml").exists()


def test_braces_can_be_declared_plain_text(write):
    init(write("prompt.txt", "Keep {braces} and $5."), "rows.csv", braces="double")
    assert sent()[0][0]["content"] == "Keep {braces} and $5."


@pytest.mark.parametrize("own", [[], [("user", "{{input}}")]])
def test_earlier_turns_become_a_placeholder_that_export_leaves_to_the_application(own, write, finish):
    path = write("app.json", json.dumps({"chat": messages(("system", "Be kind."), *own)}))
    started = init(path, "logs.jsonl", key="chat")
    assert sent() == [
        messages(("system", "Be kind."), ("user", "When?")),
        messages(("system", "Be kind."), ("user", "Hi"), ("assistant", "Hello"), ("user", "Why?")),
    ]
    assert any("line 3) left out" in note for note in started.notes)
    turns = [("system", "Be brief."), ("placeholder", "{{history}}"), ("user", "{{input}}")]
    finish(*turns, space=started.task.space)
    export()
    assert json.loads(path.read_text()) == {"chat": messages(("system", "Be brief."), *own)}


def test_flags_fill_the_space_and_its_paths_follow_it(write, cli, tmp_path):
    write("app.toml", '[bot]\nprompt = "Отвечай кратко."\n')
    write("old.csv", "Номер;Текст (рус.)\n1;Почему?\n", "cp1251")
    ran = cli(
        *("init", "--prompt", "app.toml", "--key", "bot.prompt", "--out", "tuning/bot.yaml"),
        *("--data", "old.csv", "--encoding", "cp1251", "--column", "Текст (рус.)"),
        *("--target", "openai/mine", "--target-family", "qwen", "--target-price", "0.1,0.4"),
        *("--judge", "openai/gpt-4o", "--judge-api-base", "http://127.0.0.1:9/v1", "--rubric", "no"),
        *("--calls", "900", "--usd", "2", "--temperature", "0"),
    )
    assert ran.code == 0, ran.err
    assert sent("tuning/bot.yaml") == [messages(("system", "Отвечай кратко."), ("user", "Почему?"))]
    space = load_task("tuning/bot.yaml").space
    assert (space.target.price.output, space.target.temperature, space.judge.rubric) == (0.4, 0, ["no"])
    assert (space.budget.calls, space.budget.usd, space.sources[0].to) == (900, 2, str(tmp_path / "app.toml"))
    assert space.writer is not None
    assert yaml.safe_load(Path("tuning/bot.yaml").read_bytes())["prompt"][0]["file"] == "../app.toml"


@pytest.mark.parametrize("target", ["openai/gpt-4o", "bedrock/anthropic.claude-haiku-4-5", "ollama/llama3"])
def test_the_default_judge_is_of_another_family(target, write):
    space = init(write("prompt.txt", "Be kind."), "rows.csv", target=target).task.space
    assert family_of(space.judge) not in (None, family_of(space.target))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Give --key, such as `bot.prompt`"),
        (["--key", "bot.promt"], "Did you mean `prompt`"),
        (["--key", "bot.file"], "must hold a text"),
        (["--key", "bot.prompt", "--data", "wide.csv"], "Give --column, one of `a`, `b`"),
        (["--key", "bot.prompt", "--column", "qestion"], "Did you mean `Question`"),
        (["--key", "bot.prompt", "--target", "openai/mine"], "Add --target-family"),
        (["--key", "bot.prompt", "--judge", "azure/gpt-4o"], "same family, gpt"),
        (["--key", "bot.prompt", "--calls", "0"], "`budget.calls` must be greater than 0"),
        (["--key", "bot.prompt", "--out", "app.yaml", "--force"], "is one of the inputs"),
        (["--key", "bot.prompt", "--out", "mine.yaml"], "exists already"),
    ],
)
def test_a_refused_init_writes_nothing(words, message, write, cli):
    write("app.yaml", "bot:\n  prompt: Be kind to all.\n  file: !include a.txt\n")
    write("wide.csv", "a,b\n1,2\n")
    write("mine.yaml", "name: mine\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = cli("init", "--prompt", "app.yaml", "--data", "rows.csv", *words)
    assert ran.code == 2
    assert message in ran.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def labelled(write, label):
    return write("labels.csv", "question,label\n" + "".join(f"Why {n}?,{label}\n" for n in range(40)))


@pytest.mark.parametrize(
    ("label", "kind"), [("billing", "exact"), ("42", "number"), ('"{""a"": 1}"', "json_fields")]
)
def test_one_key_and_a_label_column_give_a_capped_search_by_a_metric(label, kind, write, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-loopback-only")
    started = init(write("prompt.txt", "Be kind."), labelled(write, label))
    space = started.task.space
    assert (space.metric.kind, space.judge, space.budget.usd) == (kind, None, 10)
    assert space.target.model.startswith("anthropic/")
    assert len(Path("space.yaml").read_text().splitlines()) < 25
    assert f"about {200 * dry_run('space.yaml').smallest_gain:.0f} points of accuracy" in started.notes[-1]


def test_a_label_column_is_offered_when_a_judge_is_asked_for(write):
    started = init(
        write("prompt.txt", "Be kind."), labelled(write, "billing"), judge={"rubric": ["Is kind."]}
    )
    assert started.task.space.metric is None
    assert any("--label label" in note for note in started.notes)


def test_one_key_and_no_labels_have_a_flag(write, cli):
    words = ("init", "--prompt", write("prompt.txt", "Be kind."), "--data", labelled(write, ""))
    assert "--allow-same-family" in cli(*words).out
    assert cli(*words, "--force", "--allow-same-family").code == 0
    assert cli("search", "space.yaml", "--dry-run").code == 0
    assert load_task("space.yaml").space.judge.model.startswith("openai/")
