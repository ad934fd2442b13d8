import os
import shutil
import socket
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from promptopt.cli import main
from tests.simulation import server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")

LOOPBACK = ("127.0.0.1", "::1", "localhost", None)


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Each test has an empty working folder, no real key, and no host but loopback."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")) or name.startswith("MLFLOW_TRACKING"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PROMPTOPT_STORAGE", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdefghijklmn")
    reached = []
    if not any(map(request.node.get_closest_marker, ("local_models", "real_servers"))):
        look_up = socket.getaddrinfo

        def loopback_only(host, *args, **kwargs):
            if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
                reached.append(host)
                raise socket.gaierror(f"tests may not reach {host}")
            return look_up(host, *args, **kwargs)

        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    yield
    assert not reached, f"tried to reach {reached}"


@pytest.fixture
def serve():
    """`serve(handler, fault=None, latency=0)` starts a loopback endpoint for this test."""
    with ExitStack() as stack:
        yield lambda handler, **options: stack.enter_context(server.serve(handler, **options))


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """`cli("export", "--to", path)` runs the command line in this process."""

    def run(*words):
        capsys.readouterr()
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def shared_data():
    return Path(os.environ.get("PROMPTOPT_TEST_DATA") or pytest.skip("PROMPTOPT_TEST_DATA is not set"))


@pytest.fixture
def browser_page():
    from playwright.sync_api import sync_playwright

    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    executable = next(found, None) or pytest.skip("Chromium is not on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=flags)
        yield browser.new_page(viewport={"width": 1440, "height": 900})
        browser.close()
