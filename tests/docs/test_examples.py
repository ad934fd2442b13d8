"""The commands of the tutorial and of the page on shipping, against a loopback server."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.files.shop import OPENING, RULES, Shop, commit, git, rows

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [shlex.split(line, comments=True)[1:] for text in blocks(page, "sh") for line in text.splitlines()]


@pytest.mark.parametrize(
    ("opening", "rule", "encoding"),
    [
        (OPENING, RULES["refund"], "utf-8"),
        ("Ты сортируешь письма веломагазина. Be polite.", None, "utf-8-sig"),
    ],
    ids=["English", "Russian"],
)
def test_the_pages_run_as_written_and_change_that_one_key(
    opening, rule, encoding, serve, cli, write, monkeypatch
):
    rule = rule or f"Возврат: {RULES['refund']}"
    endpoint = serve(Shop(rule).reply)
    monkeypatch.setenv("OPENAI_API_BASE", endpoint.url)
    [app], [table] = blocks("tutorial.md", "yaml"), blocks("tutorial.md", "csv")
    before = app.replace(OPENING, opening)
    config = write("app.yaml", before, encoding)
    write("tickets.csv", table + "".join(f"{row['question']},{row['label']}\n" for row in rows(60)), encoding)
    git("init")
    commit()

    for words in [*commands("tutorial.md"), *commands("shipping.md")]:
        ran = cli(*words)
        assert ran.code == 0, (words, ran.out, ran.err)
    names = {}
    for code in blocks("shipping.md", "python"):
        exec(code, names)

    assert config.read_bytes() == before.replace("Be polite.", f"Be polite. {rule}").encode(encoding)
    winner = {"role": "system", "content": yaml.safe_load(config.read_bytes())["llm"]["system"]}
    assert any(body["messages"][0] == winner for body in endpoint.requests)

    commit()
    write("app.yaml", before, encoding)
    git("commit", "--all", "-m", "revert")
    job = yaml.safe_load(blocks("shipping.md", "yaml")[-1])
    [step] = (step for step in job["jobs"]["compare"]["steps"] if step.get("name") == "Compare")
    reverted = cli(*shlex.split(step["run"].partition("|")[0])[1:])
    assert reverted.code == 3
    assert re.search(r"\| \d+% to \d+% \(a change of -", reverted.out)
