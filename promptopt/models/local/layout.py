"""Which of a model's files matter, and whether they have changed."""

from pathlib import Path

from promptopt.records import digest

WEIGHTS = "model*.safetensors"
DESCRIPTION = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
]


def folder_of(name: str) -> Path | None:
    """None for a name on the hub."""
    is_folder = name.startswith((".", "~")) or Path(name).is_absolute()
    return Path(name).expanduser().absolute() if is_folder else None


def fingerprint(folder: Path) -> str:
    stats = {str(path): path.stat() for pattern in (WEIGHTS, *DESCRIPTION) for path in folder.glob(pattern)}
    return digest({path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items()})[:12]
