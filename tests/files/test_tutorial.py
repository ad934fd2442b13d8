"""The tutorial's own commands, against a loopback server that plays both providers."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from aiohttp import web

from tests.simulation.world import SHOWN_ANSWERS

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.DOTALL)
COMMANDS = [shlex.split(text.replace("\\\n", ""))[1:] for kind, text in BLOCKS if kind == "sh"]
ENGLISH = "You answer customers of a bicycle shop. Be polite."


def text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


@pytest.mark.parametrize(
    ("prompt", "question", "needed", "encoding"),
    [
        (ENGLISH, "Is part {} in stock?", "End with the next step to take.", "utf-8"),
        (
            "Ты отвечаешь покупателям веломагазина. Будь вежлив.",
            "Есть ли в наличии деталь {}?",
            "В конце назови следующий шаг.",
            "utf-8-sig",
        ),
    ],
    ids=["English", "Russian"],
)
def test_init_search_and_export_change_that_one_key(
    prompt, question, needed, encoding, serve, cli, write, monkeypatch
):
    def target(messages):
        if prompt.split(".")[0] not in messages[0]["content"]:
            return ""
        number = re.search(r"\d*(?=\?)", messages[-1]["content"])[0]
        helps = needed in messages[0]["content"]
        return f"Part {number}: {'order it now' if helps else 'it is a part'}."

    def judge_or_writer(request, body):
        if not request.path.endswith("/messages"):
            return None
        asked = text_of(body["messages"][-1]["content"])
        if shown := SHOWN_ANSWERS.search(asked):
            first, second = ("order it" in answer for answer in shown.groups())
            text = "[[C]]" if first == second else "[[A]]" if first else "[[B]]"
        else:
            text = needed if "new instruction" in asked or "Goal:" in asked else ""
        usage = {"input_tokens": 100, "output_tokens": 5}
        content = [{"type": "text", "text": text}]
        reply = {"id": "0", "type": "message", "role": "assistant", "model": body["model"]}
        return web.json_response({**reply, "content": content, "stop_reason": "end_turn", "usage": usage})

    endpoint = serve(target, fault=judge_or_writer)
    monkeypatch.setenv("OPENAI_API_BASE", endpoint.url)
    monkeypatch.setenv("ANTHROPIC_API_BASE", endpoint.url.removesuffix("/v1"))
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-loopback-only")
    files = dict(BLOCKS)
    before = files["yaml"].replace(ENGLISH, prompt)
    config = write("app.yaml", before, encoding)
    write(
        "tickets.csv", files["csv"] + "".join(f"{n},{question.format(n)}\n" for n in range(3, 201)), encoding
    )

    for words in COMMANDS:
        ran = cli(*words)
        assert ran.code == 0, ran.err

    winner = yaml.safe_load(config.read_bytes())["llm"]["system"]
    assert needed in winner
    assert any(body["messages"][0] == {"role": "system", "content": winner} for body in endpoint.requests)
    head, tail = (part.encode() for part in before.split(prompt))
    after = config.read_bytes()
    assert after.startswith("".encode(encoding) + head)
    assert after.endswith(tail)
    assert yaml.safe_load(after) == {"llm": yaml.safe_load(before)["llm"] | {"system": winner}}
