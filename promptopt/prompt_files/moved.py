"""A stored run's files, after its project was copied or moved."""

import os
from pathlib import Path

from promptopt.spec.space import REGISTRY_PREFIX, Space
from promptopt.store.folder import RunFolder


def space_of(folder: RunFolder) -> Space | None:
    """The run's space. A file that has come along with the run is taken in place of the original."""
    if not folder.started:
        return None
    space = folder.space()
    was = folder.saved_in or _original_of(folder, space)
    if was is None or was == folder.path:
        return space

    def here(path: str | Path) -> str:
        if str(path).startswith(REGISTRY_PREFIX) or Path(path).anchor != was.anchor:
            return str(path)
        moved = Path(os.path.normpath(folder.path / os.path.relpath(path, was)))
        return str(moved if moved.exists() else path)

    origin, settings, tools = space.origin, space.settings_source, space.target.tools_file
    return space.model_copy(
        update={
            "origin": origin and origin.model_copy(update={"to": here(origin.to)}),
            "sources": [source.model_copy(update={"to": here(source.to)}) for source in space.sources],
            "settings_source": settings and settings.model_copy(update={"file": here(settings.file)}),
            "target": space.target.model_copy(update={"tools_file": tools and Path(here(tools))}),
        }
    )


def _original_of(folder: RunFolder, space: Space) -> Path | None:
    """Format 1 does not say where a run was made. The run that it was copied from lies near its origin."""
    projects = Path(space.origin.to).parents if space.origin else ()
    twins = (RunFolder(project / "runs" / folder.path.name) for project in projects)
    return next((twin.path for twin in twins if twin.started and twin.run_id == folder.run_id), None)
