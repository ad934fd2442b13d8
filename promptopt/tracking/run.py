"""One MLflow run, to which only changes are sent."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Self

from promptopt.text import shorten

LONGEST_VALUE = 6000
TABLES = "mlflow.loggedArtifacts"
TABLE_SUFFIX = ".json"
NOTHING: Mapping[str, Any] = MappingProxyType({})


class Run:
    def __init__(self, client: Any, stored: Any) -> None:
        self._client = client
        self.id: str = stored.info.run_id
        self.status: str = stored.info.status
        self.metrics: dict[str, float] = dict(stored.data.metrics)
        self.tags: dict[str, str] = dict(stored.data.tags)
        self._params = set(stored.data.params)

    @classmethod
    def create(cls, client: Any, experiment: str, name: str, tags: Mapping[str, str]) -> Self:
        safe = {key: _value(text) for key, text in tags.items()}
        return cls(client, client.create_run(experiment, run_name=name, tags=safe))

    def write(
        self,
        metrics: Mapping[str, float] = NOTHING,
        params: Mapping[str, str] = NOTHING,
        tags: Mapping[str, str] = NOTHING,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = round(time.time() * 1000)
        metrics = {key: value for key, value in metrics.items() if self.metrics.get(key) != value}
        params = {key: _value(text) for key, text in params.items() if key not in self._params}
        tags = {key: _value(text) for key, text in tags.items() if self.tags.get(key) != _value(text)}
        if metrics or params or tags:
            self._client.log_batch(
                self.id,
                [Metric(key, value, now, 0) for key, value in metrics.items()],
                [Param(*param) for param in params.items()],
                [RunTag(*tag) for tag in tags.items()],
                synchronous=True,
            )
            self.metrics |= metrics
            self.tags |= tags
            self._params |= params.keys()

    def drop_tags(self, names: Iterable[str]) -> None:
        for name in self.tags.keys() & names:
            self._client.delete_tag(self.id, name)
            del self.tags[name]

    def attach(self, files: Iterable[tuple[str, bytes]], after_each: Callable[[], None]) -> None:
        """Each file replaces any of its name. MLflow's own `log_table` would add the rows again."""
        tables = []
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files:
                path = Path(scratch, name)
                path.write_bytes(content)
                self._client.log_artifact(self.id, str(path))
                if path.suffix == TABLE_SUFFIX:
                    tables.append({"path": name, "type": "table"})
                after_each()
        if tables:
            self.write(tags={TABLES: json.dumps(tables)})

    def set_status(self, status: str) -> None:
        if status == self.status:
            return
        if status == "RUNNING":
            self._client.update_run(self.id, status)
        else:
            self._client.set_terminated(self.id, status)
        self.status = status


def _value(text: str) -> str:
    return shorten(text, LONGEST_VALUE)
