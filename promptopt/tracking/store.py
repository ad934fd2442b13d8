"""Where MLflow keeps its records, and the one place that imports it."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from promptopt.errors import InputError
from promptopt.store.layout import runs_folder

URI_VARIABLE = "MLFLOW_TRACKING_URI"
EXPERIMENT_VARIABLE = "MLFLOW_EXPERIMENT_NAME"
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
QUIET = {
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def default_store() -> Path:
    return runs_folder() / "mlflow.db"


def artifact_root() -> Path:
    return runs_folder() / "mlflow-artifacts"


def tracking_uri() -> str:
    return os.environ.get(URI_VARIABLE) or f"sqlite:///{default_store()}"


def is_served(uri: str) -> bool:
    """Whether someone else runs the server, which then also chooses where files go."""
    return uri.startswith(("http://", "https://", "databricks"))


def mlflow_module() -> Any:
    """MLflow, silent, with no telemetry, and pointed at this working folder's store."""
    for name, value in (OFFLINE | QUIET).items():
        os.environ.setdefault(name, value)
    import mlflow

    given = os.environ.get(URI_VARIABLE)
    if not given:
        _create_default_store(mlflow)
    mlflow.set_tracking_uri(tracking_uri())
    if not given:
        # MLflow exports the address, which a later working folder would take for the user's choice.
        os.environ.pop(URI_VARIABLE, None)
    return mlflow


def _create_default_store(mlflow: Any) -> None:
    """MLflow cannot open a store that two processes began at once, or that one left half made."""
    from filelock import FileLock

    store = default_store()
    with FileLock(store.with_name(".mlflow.lock")):
        # It is made in place, since MLflow keeps it open and Windows cannot rename an open file.
        unfinished = store.with_name(".mlflow.unfinished")
        if unfinished.exists() or not store.exists():
            unfinished.touch()
            for part in (store, store.with_name(f"{store.name}-journal")):
                part.unlink(missing_ok=True)
            mlflow.MlflowClient(f"sqlite:///{store}").search_experiments(max_results=1)
            unfinished.unlink()


def experiment_for(client: Any, name: str) -> str:
    """The id of the space's experiment. One that cannot be written to gives way to "name (2)"."""
    from mlflow.exceptions import MlflowException

    name = os.environ.get(EXPERIMENT_VARIABLE) or name
    if tracking_uri().startswith("databricks") and not name.startswith("/"):
        raise InputError(
            f"Databricks names an experiment by a path. Set {EXPERIMENT_VARIABLE}, as in /Users/YOU/{name}"
        )
    location = None if is_served(tracking_uri()) else artifact_root().as_uri()
    for attempt in itertools.count(1):
        title = name[:400] if attempt == 1 else f"{name[:400]} ({attempt})"
        if (experiment := client.get_experiment_by_name(title)) is None:
            try:
                return str(client.create_experiment(title, artifact_location=location))
            except MlflowException:
                # Another process may have made it first.
                if (experiment := client.get_experiment_by_name(title)) is None:
                    raise
        moved = URI_VARIABLE not in os.environ and experiment.artifact_location != location
        if experiment.lifecycle_stage == "active" and not moved:
            break
    return str(experiment.experiment_id)


def runs_tagged(client: Any, experiment: str, tag: str, value: str) -> Iterator[Any]:
    """Oldest first, in an order on which every worker agrees."""
    page = None
    while page is None or page.token:
        page = client.search_runs(
            [experiment],
            f"tags.`{tag}` = '{value}'",
            order_by=["attributes.start_time ASC"],
            page_token=page.token if page else None,
        )
        yield from page
