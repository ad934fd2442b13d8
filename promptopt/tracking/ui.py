"""Opening a run's leaderboard in MLflow."""

import contextlib
import os
from pathlib import Path
from urllib.parse import urlsplit

from promptopt.errors import InputError, PromptoptError
from promptopt.serving import LOOPBACK, Page, claim_port
from promptopt.store.folder import LATEST, STARTED, RunFolder
from promptopt.store.stops import STOPPED
from promptopt.text import nearby
from promptopt.tracking import Tracker
from promptopt.tracking.server import mlflow_server
from promptopt.tracking.store import URI_VARIABLE, is_served, tracking_uri
from promptopt.tracking.tracker import BEHIND

EXPERIMENTS = "/#/experiments"
ENDINGS = ("result.json", STOPPED, BEHIND)


def ui(run: str | Path | None = None, *, port: int | None = None) -> Page:
    """Bring MLflow up to date with the run (by default, the latest) and serve its leaderboard.

    When MLFLOW_TRACKING_URI names a server, the link leads there and nothing is started.
    """
    folder = RunFolder.find(run) if run is not None else _latest()
    uri = tracking_uri()
    port = None if is_served(uri) else claim_port(port)
    path = _catch_up(folder) if folder else EXPERIMENTS
    notes = _catch_up_on_others()
    if uri.startswith("databricks"):
        raise InputError(f"{URI_VARIABLE} names Databricks, which is now up to date. Open that workspace.")
    if folder:
        notes.append(f"Run: {nearby(folder.path)}{' (still running)' if _is_running(folder) else ''}")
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
    """One that is running, or else the latest to end in any way. None when MLflow may hold only audits."""
    started = [RunFolder.find(path) for path in Path("runs").glob("*/run.json")]
    marks = {folder.path / "run.json": folder for folder in started}
    for pointer in (Path("runs", LATEST), Path("runs", STARTED)):
        with contextlib.suppress(OSError, InputError):
            marks[pointer] = RunFolder.find(pointer.read_text(encoding="utf-8"))
    if marks:
        return marks[max(marks, key=lambda mark: (_is_running(marks[mark]), mark.stat().st_mtime))]
    if os.environ.get(URI_VARIABLE) or Path("runs", "mlflow.db").is_file():
        return None
    raise InputError("There is no run in this folder. Run `promptopt search` first.")


def _catch_up(folder: RunFolder) -> str:
    with Tracker(folder, folder.run_id, folder.space()) as tracker:
        failed = tracker.finish() if _has_ended(folder) else tracker.open()
        if failed:
            raise PromptoptError(f"Could not write {folder.path.name} to MLflow: {tracker.cause}.")
        return tracker.page


def _has_ended(folder: RunFolder) -> bool:
    """Workers that share a search hold no lock, and leave none of these files until it ends."""
    return not _is_running(folder) and any((folder.path / name).exists() for name in ENDINGS)


def _is_running(folder: RunFolder) -> bool:
    """Such a search does its own logging, and any result in its folder is an old one."""
    try:
        with folder.locked():
            return False
    except InputError:
        return True


def _catch_up_on_others() -> list[str]:
    notes = []
    for marker in sorted(Path("runs").glob(f"*/{BEHIND}")):
        try:
            if not _is_running(folder := RunFolder.find(marker.parent)):
                _catch_up(folder)
        except PromptoptError as error:
            notes.append(str(error))
    return notes
