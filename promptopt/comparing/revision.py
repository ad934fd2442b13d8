"""Files as they were at a git revision."""

import subprocess
from pathlib import Path

from promptopt.errors import InputError
from promptopt.spec.names import quoted
from promptopt.spec.text import decoded


class Revision:
    def __init__(self, name: str, folder: Path) -> None:
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top.returncode:
            cause = top.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise InputError(f"--against needs {folder} to be in a git repository. Git says: {cause}")
        self.name, self._top = name, Path(top.stdout.decode().strip()).resolve()
        commit = self._commit(name)
        if commit is None:
            raise InputError(
                f"--against {quoted(name)}: git knows no such revision. In a shallow clone, fetch it first."
            )
        self.commit = commit

    @property
    def is_checked_out(self) -> bool:
        return self.commit == self._commit("HEAD")

    def has(self, path: Path) -> bool:
        return not _git(self._top, "cat-file", "-e", self._address(path)).returncode

    def read(self, path: Path) -> str:
        shown = _git(self._top, "cat-file", "--filters", self._address(path))
        if shown.returncode:
            raise InputError(
                f"{path} is not in git at {quoted(self.name)}, so it has nothing to be held against."
            )
        return decoded(shown.stdout, f"{path} at {self.name}")

    def _address(self, path: Path) -> str:
        if not path.resolve().is_relative_to(self._top):
            raise InputError(f"{path} is outside the git repository, so --against cannot read its past.")
        return f"{self.commit}:{path.resolve().relative_to(self._top).as_posix()}"

    def _commit(self, name: str) -> str | None:
        found = _git(self._top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        return None if found.returncode else found.stdout.decode().strip()


def _git(folder: Path, *words: str) -> "subprocess.CompletedProcess[bytes]":
    try:
        return subprocess.run(["git", "-C", str(folder), *words], capture_output=True, check=False)
    except FileNotFoundError:
        raise InputError("--against needs git, which is not installed.") from None
