"""Where state lives."""

from pathlib import Path


def runs_folder() -> Path:
    """`runs` in the working folder. It holds users' data, so git is told to ignore its contents."""
    folder = Path("runs").resolve()
    if not folder.is_dir():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder
