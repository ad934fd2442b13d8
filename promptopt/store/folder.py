"""A run's folder: its result, its space and its judged pairs, readable with no database."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from promptopt.errors import InputError
from promptopt.files import replacing, write_atomically
from promptopt.records import Comparison, Control
from promptopt.results import FORMAT_VERSION, Result
from promptopt.spec.redaction import redact_settings
from promptopt.spec.space import Space
from promptopt.store.layout import runs_folder

Phase = Literal["search", "holdout"] | Control

LATEST, STARTED = "latest.txt", ".started.txt"
"""Files under `runs` that name the last run to finish, and the last to start."""


class DamagedRun(InputError):
    """A file of a run is not as it was written."""


@dataclass(frozen=True, slots=True)
class StoredPair:
    phase: Phase
    input: str
    """As the judge saw it."""
    row: Mapping[str, str]
    comparison: Comparison


def comparison_from(fields: Mapping[str, Any]) -> Comparison:
    return Comparison(**{**fields, "votes": tuple(fields["votes"]) if fields["votes"] else None})


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def find(cls, run: str | Path | None = None) -> Self:
        """A run by its path or its name under `runs`; by default, the latest to finish."""
        if run is None:
            pointer = Path("runs", LATEST)
            if not pointer.is_file():
                raise InputError("No search has finished in this folder. Run `promptopt search` first.")
            run = pointer.read_text(encoding="utf-8")
        given = Path(run)
        for path in (given.parent if given.is_file() else given, Path("runs", given)):
            if (path / "run.json").is_file() or (path / "result.json").is_file():
                return cls(path.resolve())
        raise InputError(f"{run} is not a run. Give a folder that `promptopt search` wrote, under runs/.")

    def mark_latest(self, pointer: str = LATEST) -> None:
        runs = runs_folder()
        name = self.path.relative_to(runs.parent) if self.path.is_relative_to(runs.parent) else self.path
        write_atomically(runs / pointer, str(name))

    @contextmanager
    def locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another search is running in {self.path}. Wait, or give another --out."
            ) from None
        try:
            yield
        finally:
            lock.release()

    @property
    def started(self) -> bool:
        return (self.path / "run.json").is_file()

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").is_file()

    def whole_result(self) -> Result | None:
        """Its result, if it has one, and both that and its pairs can be read to their end."""
        try:
            return self.result() if self.finished and all(self.pairs()) else None
        except DamagedRun:
            return None

    @property
    def run_id(self) -> str:
        return str(self._read("run.json")["id"])

    @property
    def saved_in(self) -> Path | None:
        """Where the folder was when the space's paths were stored. Format 1 does not say."""
        was = self._read("run.json").get("folder")
        return Path(was) if was else None

    def space(self) -> Space:
        try:
            return Space.model_validate(self._read("run.json").get("space"))
        except ValidationError:
            raise self._damaged("run.json", "at `space`") from None

    @property
    def space_file(self) -> str | None:
        """As it was named from the folder that the search ran in."""
        return self._read("run.json").get("space_file")

    def save_run(self, run_id: str, space: Space, space_file: Path | None = None) -> None:
        fields = space.model_dump(mode="json", exclude_unset=True)
        for name in fields.keys() & {"target", "baseline", "judge", "models", "writer"}:
            fields[name] = redact_settings(fields[name])
        document = {"format_version": FORMAT_VERSION, "id": run_id, "folder": str(self.path), "space": fields}
        if space_file and (path := space_file.resolve()).is_relative_to(Path.cwd()):
            document["space_file"] = path.relative_to(Path.cwd()).as_posix()
        write_atomically(self.path / "run.json", json.dumps(document, indent=1) + "\n")

    def result(self) -> Result:
        if not self.finished:
            raise InputError(f"{self.path} has no result yet. Run its search again to finish it.")
        try:
            return Result.model_validate({**self._read("result.json"), "folder": self.path})
        except ValidationError as error:
            key = ".".join(map(str, error.errors()[0]["loc"]))
            raise self._damaged("result.json", f"at `{key}`") from None

    def save_result(self, result: Result) -> None:
        write_atomically(self.path / "result.json", result.model_dump_json(indent=1) + "\n")

    def pairs(self) -> Iterator[StoredPair]:
        path, number = self.path / "pairs.jsonl", 0
        try:
            with path.open("rb") as lines:
                for number, line in enumerate(lines, 1):  # noqa: B007
                    fields = json.loads(line)
                    yield StoredPair(**{**fields, "comparison": comparison_from(fields["comparison"])})
        except FileNotFoundError:
            raise self._damaged(path.name, "or deleted") from None
        except (ValueError, KeyError, TypeError):
            raise self._damaged(path.name, f"at line {number}") from None
        if not number and self.finished and self.result().holdout:
            raise self._damaged(path.name, "or cut short")

    def save_pairs(self, pairs: Iterable[StoredPair]) -> None:
        with replacing(self.path / "pairs.jsonl") as stream:
            for pair in pairs:
                stream.write(json.dumps(asdict(pair)).encode() + b"\n")

    def _damaged(self, name: str, how: str) -> DamagedRun:
        way_on = "Run its search again, with the same --out, to write it afresh. That makes no call."
        if name == "run.json":
            way_on = "Search again with another --out. Replies that were paid for are reused."
        return DamagedRun(f"{self.path / name} is damaged {how}. {way_on}")

    def _read(self, name: str) -> dict[str, Any]:
        path = self.path / name
        try:
            document: dict[str, Any] = json.loads(path.read_bytes())
            newer = document["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise self._damaged(name, "or cut short") from None
        if newer:
            raise InputError(
                f"{path} has format {document['format_version']}, and this promptopt reads up to "
                f"{FORMAT_VERSION}. Upgrade promptopt."
            )
        return document
