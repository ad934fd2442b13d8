"""A run's report: one self-contained page, and Markdown for a pull request."""

from promptopt.files import write_atomically
from promptopt.results import Result
from promptopt.store.folder import RunFolder


def write_report(folder: RunFolder, result: Result) -> None:
    """Write report.html and report.md into the run's folder."""
    # Loaded late, since the plotting library is slow to import.
    from promptopt.report.formats import render
    from promptopt.report.view import View

    view = View(folder, result)
    for name in ("report.html", "report.md"):
        write_atomically(folder.path / name, render(name, view))
