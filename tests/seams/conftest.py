import functools
import json
from pathlib import Path

import pytest

from promptopt.searching import api
from promptopt.store.folder import RunFolder
from tests.seams.tickets import ROWS, classify, space_for


@pytest.fixture
def endpoint(serve):
    return serve(classify)


@pytest.fixture
def project(endpoint):
    """`project(files, rows, **keys)` writes space.yaml, its rows and any other files."""

    def write(files=(), rows=ROWS, **keys):
        Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        Path("space.yaml").write_text(
            json.dumps(space_for(endpoint.url, data="rows.jsonl", **keys), indent=1)
        )
        for name, text in dict(files).items():
            Path(name).write_text(text)

    return write


@pytest.fixture
def searched(cli, monkeypatch):
    """Runs `promptopt search space.yaml`, without MLflow, which takes seconds. Gives the result."""
    monkeypatch.setattr(api, "search", functools.partial(api.search, track=False))

    def run(*options):
        ran = cli("search", "space.yaml", *options)
        assert ran.code == 0, ran.err
        run.printed = ran.out
        return RunFolder.find().result()

    return run
