"""Blind labelling in a browser: to check a run's finalist, or to make a space's first anchors."""

from pathlib import Path

from promptopt.bridge import blocking
from promptopt.errors import InputError
from promptopt.loading import DataLike, SpaceLike, load_task
from promptopt.models.request import Transport
from promptopt.reviewing.first_anchors import Progress, pairs_to_label
from promptopt.reviewing.server import serve
from promptopt.reviewing.sessions import ReviewSession, RunReview
from promptopt.serving import Page, claim_port
from promptopt.store.folder import LATEST, RunFolder
from promptopt.targets.function import TargetLike
from promptopt.tracking import Tracker

RUN_FILES = ("result.json", "run.json", "report.html", "report.md")


async def review_async(
    source: SpaceLike | None = None,
    *,
    port: int | None = None,
    data: "DataLike | None" = None,
    target: TargetLike | None = None,
    transport: Transport | None = None,
    on_progress: Progress | None = None,
) -> Page:
    """Serve the labelling page for a run (by default, the latest) or for a space.

    For a space, the target is first asked for fifty pairs of answers. A run needs no call.
    """
    claim_port(port)
    session: ReviewSession
    notes: list[str] = []
    if source is None or (isinstance(source, str | Path) and not _is_space_file(Path(source))):
        if source is None and not Path("runs", LATEST).is_file():
            raise InputError(
                "No search has finished in this folder. To make a space's first anchors, name its file: "
                "`promptopt review SPACE`."
            )
        session = RunReview(RunFolder.find(source))
    else:
        task = load_task(source, data)
        pairs, notes = await pairs_to_label(task, target, transport, on_progress)
        session = ReviewSession.for_anchors(task.space, pairs)
    served = serve(session, claim_port(port))
    page = Page(served.url, notes, is_up=served.is_up)
    page.cleanup.callback(_conclude, session, page.notes)
    page.cleanup.enter_context(served)
    return page


review = blocking(review_async)


def _is_space_file(path: Path) -> bool:
    if path.is_file():
        return path.name not in RUN_FILES
    return path.suffix.lower() in (".yaml", ".yml")


def _conclude(session: ReviewSession, notes: list[str]) -> None:
    notes.append(session.closing_words())
    if isinstance(session, RunReview) and session.changed_result:
        folder = session.folder
        with Tracker(folder, folder.run_id, session.space) as tracker:
            notes += filter(None, [tracker.finish(session.result)])
