"""Opening a run's leaderboard in MLflow."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from promptopt.errors import InputError, PromptoptError
from promptopt.serving import LOOPBACK, Page, claim_port
from promptopt.store.folder import LATEST, RunFolder
from promptopt.tracking import Tracker
from promptopt.tracking.server import mlflow_server
from promptopt.tracking.store import URI_VARIABLE, is_served, tracking_uri
from promptopt.tracking.tracker import BEHIND

EXPERIMENTS = "/#/experiments"


def ui(run: str | Path | None = None, *, port: int | None = None) -> Page:
    """Bring MLflow up to date with the run (by default, the latest) and serve its leaderboard.

    When MLFLOW_TRACKING_URI names a server, the link leads there and nothing is started.
    """
    folder = RunFolder.find(run) if run is not None else _latest()
    uri = tracking_uri()
    if uri.startswith("databricks"):
        raise InputError(f"{URI_VARIABLE} names Databricks. Open the experiment in that workspace.")
    port = None if is_served(uri) else claim_port(port)
    path = _catch_up(folder) if folder else EXPERIMENTS
    notes = _catch_up_on_others()
    if port is None:
        address = urlsplit(uri)
        return Page(
            f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path.rstrip('/')}{path}", notes
        )
    page = Page(f"http://{LOOPBACK}:{port}{path}", notes)
    server = page.cleanup.enter_context(mlflow_server(port))
    page.is_up = lambda: server.poll() is None
    return page


def _latest() -> RunFolder | None:
    """The latest to finish, or else to start. None when MLflow may hold only audits."""
    if Path("runs", LATEST).is_file():
        return RunFolder.find()
    if started := list(Path("runs").glob("*/run.json")):
        return RunFolder.find(max(started, key=lambda path: path.stat().st_mtime))
    if os.environ.get(URI_VARIABLE) or Path("runs", "mlflow.db").is_file():
        return None
    raise InputError("There is no run in this folder. Run `promptopt search` first.")


def _catch_up(folder: RunFolder) -> str:
    with Tracker(folder, folder.run_id, folder.space()) as tracker:
        failed = tracker.finish(folder.result()) if _has_ended(folder) else tracker.open()
        if failed:
            raise PromptoptError(f"Could not write {folder.path.name} to MLflow: {tracker.cause}.")
        return tracker.page


def _has_ended(folder: RunFolder) -> bool:
    """A search that goes on with a raised budget has an old result, and does its own logging."""
    try:
        with folder.locked():
            return folder.finished
    except InputError:
        return False


def _catch_up_on_others() -> list[str]:
    notes = []
    for marker in sorted(Path("runs").glob(f"*/{BEHIND}")):
        try:
            _catch_up(RunFolder.find(marker.parent))
        except PromptoptError as error:
            notes.append(str(error))
    return notes
