"""Functions that a space names, as FILE.py:NAME."""

import ast
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from promptopt.errors import InputError
from promptopt.records import digest
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.redaction import redact


def split_reference(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    return Path(file), name


def is_reference(reference: str) -> bool:
    file, name = split_reference(reference)
    return file.suffix == ".py" and name.isidentifier()


class UserCode:
    """Runs each file once. Its folder and the project's can be imported from."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._modules: dict[Path, ModuleType] = {}

    def function(self, reference: str, key: str) -> Callable[..., Any]:
        file, name = split_reference(reference)
        if file not in self._modules:
            self._modules[file] = self._run(file, key)
        members = vars(self._modules[file])
        if not callable(members.get(name)):
            hint = suggestion(name, (other for other in members if callable(members[other])), "functions")
            raise InputError(f"`{key}`: {file} has no function {quoted(name)}. {hint}")
        return members[name]

    def fingerprint(self) -> str | None:
        """Of the files that were run, and of the project's own files that they import."""
        sources: dict[Path, bytes] = {}
        waiting = list(self._modules)
        while waiting:
            if (file := waiting.pop()) not in sources:
                sources[file] = file.read_bytes()
                waiting += self._imported_by(file, sources[file])
        return digest(sorted(sources.values())) if sources else None

    def _run(self, file: Path, key: str) -> ModuleType:
        sys.path[:0] = [folder for folder in map(str, (file.parent, self._project)) if folder not in sys.path]
        module = ModuleType(f"_promptopt_{digest(file)[:8]}_{file.stem}")
        module.__file__ = str(file)
        sys.modules[module.__name__] = module
        try:
            exec(compile(file.read_bytes(), file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            cause = redact(f"{type(error).__name__}: {error}")
            raise InputError(f"`{key}`: {file} could not be imported. {cause}") from error
        return module

    def _imported_by(self, file: Path, source: bytes) -> Iterator[Path]:
        try:
            nodes = list(ast.walk(ast.parse(source)))
        except SyntaxError:
            return
        for node in nodes:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
            roots = [file.parents[level - 1]] if level else [file.parent, self._project]
            for place in roots:
                for alias in node.names:
                    parts = [part for part in f"{package}.{alias.name}".split(".") if part]
                    for module in (place.joinpath(*parts[: end + 1]) for end in range(len(parts))):
                        yield from filter(Path.is_file, (module.with_suffix(".py"), module / "__init__.py"))
