"""Models by name, from a loopback stand-in for the hub, in new processes."""

import hashlib
import json
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "c" * 40
ASK = """
import sys
from promptopt.bridge import wait_for
from promptopt.errors import PromptoptError
from promptopt.models import local, request
from promptopt.spec.space import Model

model = Model(model="local/" + sys.argv[1], max_tokens=4)
try:
    print(wait_for(local.send(request.Request(model, [{"role": "user", "content": "w1"}], "target"))))
except PromptoptError as error:
    print(error.exit_code, error)
assert "torch" not in sys.modules
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.asked.append(path)
        files = {file.name: file.read_bytes() for file in hub.folder.iterdir()}
        if "acme/tiny/" not in path + "/":
            return self.answer(b"{}", 404, {"X-Error-Code": "RepoNotFound"})
        if "/tree/" in path:
            tree = [
                {"type": "file", "path": name, "size": len(data), "oid": tag(data)}
                for name, data in files.items()
            ]
            return self.answer(json.dumps(tree).encode())
        if path.startswith("/api/"):
            return self.answer(json.dumps({"id": "acme/tiny", "sha": COMMIT}).encode())
        if path.endswith("00002-of-00002.safetensors") and hub.stalls:
            hub.stalled.set()
            return hub.released.wait()
        data = files[path.rpartition("/")[2]]
        return self.answer(data, headers={"X-Repo-Commit": COMMIT, "ETag": tag(data)})

    do_HEAD = do_GET

    def answer(self, body, status=200, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")


def tag(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(tiny_llama):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked, server.stalls = tiny_llama().folder, [], False
        server.stalled, server.released = threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def start(hub, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "home")}

    def process(name="acme/tiny", **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-c", ASK, name], env=environment | variables, text=True, **pipes
        )

    return process


def test_two_first_runs_convert_once_and_later_ones_need_no_network(hub, start):
    (first, first_log), (second, second_log) = [process.communicate() for process in [start(), start()]]
    assert f"version='acme/tiny@{COMMIT[:12]}'" in first
    assert first == second
    assert ("Converting" in first_log) != ("Converting" in second_log)
    assert all("acme/tiny" in path for path in hub.asked)
    hub.asked.clear()
    assert start().communicate() == (first, "")
    assert hub.asked == []


def test_ctrl_c_stops_a_download_and_the_next_run_finishes_it(hub, start):
    hub.stalls = True
    process = start()
    assert hub.stalled.wait(120)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    hub.stalls = False
    assert "output_tokens" in start().communicate()[0]


def test_a_wrong_name_is_bad_input(start):
    assert (
        start("acme/tinny").communicate()[0].startswith("2 local/acme/tinny: Hugging Face has no such model")
    )


def test_a_model_that_cannot_run_is_refused_before_its_weights(hub, start):
    (hub.folder / "config.json").write_text('{"model_type": "mamba"}')
    assert start().communicate()[0].startswith("2 local/acme/tiny: its architecture is mamba")
    assert not any(path.endswith("safetensors") for path in hub.asked)


def test_no_network_on_the_first_run_is_named(start):
    assert start(HF_HUB_OFFLINE="1").communicate()[0].startswith("1 local/acme/tiny could not be downloaded")
