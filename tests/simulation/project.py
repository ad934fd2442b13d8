"""A simulated task as the files that a user would have."""

import json
from pathlib import Path
from typing import Any

from tests.simulation.world import World


def write_project(
    world: World, api_base: str, folder: Path = Path(), concurrency: int | None = None, **changes: Any
) -> Path:
    """Write the rows and the space, and return the space's path."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in world.rows()))
    path = folder / "space.yaml"
    space = world.space(api_base, data="rows.jsonl", **changes)
    if concurrency:
        space["target"]["concurrency"] = space["judge"]["concurrency"] = concurrency
    path.write_text(json.dumps(space, indent=1))
    return path
