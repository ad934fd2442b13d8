"""Run with `pytest -m real_servers`. A small real model, served by llama.cpp and by Ollama on loopback."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

import pytest

import promptopt
from promptopt.bridge import wait_for
from promptopt.errors import CallFailed
from promptopt.models.client import Client
from promptopt.models.local.checkpoint import find_checkpoint
from promptopt.models.request import Request
from promptopt.spec.space import Model
from tests.simulation.gguf_file import write_gguf

pytestmark = [pytest.mark.real_servers, pytest.mark.timeout(900)]

CONTEXT = 512
OVERLONG = "Here are the rules of the shop, which you must keep to. " * 70
WORDS = {
    "fruit": "apple pear plum cherry mango peach lemon melon grape banana orange fig lime kiwi papaya",
    "animal": "horse tiger mouse sheep goat zebra camel otter rabbit whale eagle wolf lion deer donkey",
}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.gguf"
    write_gguf(find_checkpoint("HuggingFaceTB/SmolLM2-135M-Instruct"), path)
    yield path
    shutil.rmtree(path.parent)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, ready_url, log, **environment):
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | environment)
    try:
        while server.poll() is None:
            with suppress(OSError), urllib.request.urlopen(ready_url, timeout=5):
                break
            time.sleep(0.2)
        assert server.poll() is None, log.read_text()
        yield
    finally:
        server.terminate()
        server.wait(60)


@pytest.fixture(scope="module")
def llama_cpp(weights):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = f"llama-server -m {weights} --host 127.0.0.1 --port {port} -c {CONTEXT} -np 1 -t 1".split()
    with running(command, f"{url}/health", weights.with_name("llama.log")):
        yield {"model": "openai/my-model", "api_base": f"{url}/v1"}


@pytest.fixture(scope="module")
def ollama(weights):
    host, folder = f"127.0.0.1:{free_port()}", weights.parent
    settings = {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": str(CONTEXT)}
    settings |= {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models")}
    (folder / "Modelfile").write_text(f"FROM {weights}\nPARAMETER num_thread 1\n")
    with running(["ollama", "serve"], f"http://{host}", folder / "ollama.log", **settings):
        create = ["ollama", "create", "my-model", "-f", folder / "Modelfile"]
        subprocess.run(create, env=os.environ | settings, check=True, capture_output=True)
        yield {"model": "ollama_chat/my-model", "api_base": f"http://{host}"}


@pytest.fixture
def on_ollama(ollama, monkeypatch):
    # litellm may look the model up at this address, and not at `api_base`.
    monkeypatch.setenv("OLLAMA_API_BASE", ollama["api_base"])
    return ollama


def ask(served, text):
    request = Request(Model(**served, max_tokens=4), [{"role": "user", "content": text}], "target")
    return wait_for(Client(None, None).complete(request))


@pytest.mark.parametrize("server", ["llama_cpp", "on_ollama"])
def test_a_short_search_ends_in_a_decision(request, server):
    space = {
        "name": "kinds",
        "target": {**request.getfixturevalue(server), "temperature": 0, "max_tokens": 40, "concurrency": 1},
        "metric": {"kind": "pattern", "expected": "(?i){{kind}}"},
        "prompt": [{"role": "user", "content": "{{ask}} {{word}}"}],
        "slots": {"ask": ["Repeat this word:", "Say in one short sentence if this is a fruit or an animal:"]},
        "budget": {"calls": 120},
    }
    rows = [{"word": word, "kind": kind} for kind, words in WORDS.items() for word in words.split()]

    result = promptopt.search(space, data=rows, track=False)

    assert result.trials
    assert 20 <= result.spent.calls <= 120
    assert result.spent.input_tokens > 10 * result.spent.calls
    assert result.spent.assumed_calls == 0


def test_llama_cpp_turns_down_an_overlong_prompt(llama_cpp):
    assert "context" in ask(llama_cpp, OVERLONG).refusal


def test_ollama_is_given_a_context_that_holds_the_prompt(on_ollama):
    assert ask(on_ollama, OVERLONG).input_tokens > 900


def test_where_ollama_cannot_be_given_one_its_cut_is_noticed(on_ollama):
    with pytest.raises(CallFailed, match="read only"):
        ask({"model": "openai/my-model", "api_base": f"{on_ollama['api_base']}/v1"}, OVERLONG)
