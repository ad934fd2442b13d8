import functools
import json
import re
import shlex
from pathlib import Path

import pytest
from aiohttp import web

import promptopt
from promptopt.auditing import api as auditing
from promptopt.searching import api as searching
from tests.docs.pages import blocks, commands, fences
from tests.docs.unrun import why_not_run
from tests.files.shop import OPENING, RULES, Shop, commit, git, rows


@pytest.fixture(autouse=True)
def without_mlflow(monkeypatch):
    """It would add seconds to each command, and has tests of its own."""
    for module, name in [(promptopt, "search"), (searching, "search"), (auditing, "audit")]:
        monkeypatch.setattr(module, name, functools.partial(getattr(module, name), track=False))


@pytest.fixture
def providers(serve, monkeypatch):
    """`providers(reply, judge)` stands in for OpenAI, for Anthropic, and for a user's own service."""

    def start(reply, judge=lambda request: "[[C]]"):
        def others(request, body):
            usage = {"input_tokens": 20, "output_tokens": 2}
            if request.path.endswith("/service"):
                found = {"reply": reply(body["messages"]), "passages": ["A rule."], "usage": usage}
                return web.json_response(found)
            if request.path.endswith("/messages"):
                content = [{"type": "text", "text": judge(json.dumps(body["messages"]))}]
                message = {"model": "judge", "content": content, "stop_reason": "end_turn", "usage": usage}
                return web.json_response(message)
            return None

        endpoint = serve(reply, fault=others)
        monkeypatch.setenv("OPENAI_API_BASE", endpoint.url)
        monkeypatch.setenv("ANTHROPIC_API_BASE", endpoint.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test-key")
        monkeypatch.setenv("SERVICE_URL", f"{endpoint.url}/service")
        return endpoint

    return start


@pytest.fixture
def shop(providers):
    """Commits the tutorial's two files to a new repository. Its models mend the prompt with `rule`."""

    def start(opening=OPENING, rule=RULES["refund"], encoding="utf-8"):
        table = "".join(f"{row['question']},{row['label']}\n" for row in rows(60))
        app = blocks("tutorial.md", "yaml")[0].replace(OPENING, opening)
        Path("app.yaml").write_bytes(app.encode(encoding))
        Path("tickets.csv").write_bytes((blocks("tutorial.md", "csv")[0] + table).encode(encoding))
        git("init")
        commit()
        return providers(Shop(rule).reply)

    return start


@pytest.fixture
def run_page(cli):
    """Runs a page's commands and Python in order, and gives what was printed and the names defined."""

    def run(page, after_python=lambda names: None):
        printed, names = [], {}
        for language, text in fences(page):
            if language == "python":
                exec(compile(text, page, "exec"), names)
                after_python(names)
            for command in commands(language, text):
                if why_not_run(command):
                    continue
                program, *words = shlex.split(command)
                assert re.fullmatch(r"(\.venv/bin/)?promptopt", program), f"list it in unrun.py: {command}"
                ran = cli(*words)
                assert ran.code == 0, (command, ran.out, ran.err)
                printed.append(ran.out)
        return "".join(printed), names

    return run
