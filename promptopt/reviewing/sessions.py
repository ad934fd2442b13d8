"""Labelling at the page: to check a run, or only to make anchors. Only a label or an undo writes a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from promptopt.data.anchors import append_anchor, labels_file, remove_anchor
from promptopt.errors import InputError
from promptopt.records import Anchor
from promptopt.report import write_report
from promptopt.report.summary import HEADLINES
from promptopt.results import Result
from promptopt.reviewing.labels import RUN_LABELS, Labels
from promptopt.reviewing.verdict import check_of, reviewed
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder
from promptopt.text import nearby
from promptopt.tracking.tracker import mark_behind


@dataclass(frozen=True)
class Status:
    """All that the browser is told, besides the pair. Until `done`, only the count of labels moves it."""

    done: bool
    progress: float
    distance: str
    finding: str = ""
    decision: str = ""


class ReviewSession:
    """Labelling that ends when the pairs do."""

    def __init__(self, space: Space, labels: Labels) -> None:
        self.space, self.labels = space, labels

    @classmethod
    def for_anchors(cls, space: Space, pairs: Sequence[Anchor]) -> "ReviewSession":
        return cls(space, Labels(labels_file(space), pairs))

    def status(self) -> Status:
        done, wanted = len(self.labels.sides), len(self.labels.pairs)
        if done < wanted:
            return Status(False, done / wanted, f"{wanted - done} to go.")
        return Status(
            True, 1, "All are labelled.", "Run `promptopt audit` on the space to measure its judge."
        )

    def add(self, labelled: Anchor) -> None:
        self.labels.add(labelled)

    def remove(self, pair_id: str) -> None:
        self.labels.remove(pair_id)

    def contexts(self, pair: Anchor) -> tuple[str, str]:
        """What answers A and B had to work from."""
        return "", ""

    def closing_words(self) -> str:
        count = len(self.labels.sides)
        return f"Labels saved in {nearby(self.labels.path)}: {count}." if count else "No pair was labelled."


class RunReview(ReviewSession):
    """Labelling that goes on until its test decides, and that keeps the run's files in step."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.result = folder, folder.result()
        self.changed_result = False
        space = folder.space()
        self._check = check_of(folder, self.result)
        if self.result.winner is None or not self._check.shown:
            anchors = " To make anchors, run `promptopt review SPACE` with the space's file."
            raise InputError(
                f"{folder.path.name} has no held-out answers that differ from the baseline's, so there is "
                f"nothing to check.{anchors if space.judge else ''}"
            )
        places = _anchor_files(space, folder)
        self._anchors = places[0] if space.judge else None
        # Format 1 kept a run's labels only among the anchors.
        earlier = places if self.result.format_version == 1 or self.result.review else []
        pairs = [pair.blind for pair in self._check.shown.values()]
        super().__init__(space, Labels(folder.path / RUN_LABELS, pairs, earlier))

    def status(self) -> Status:
        stored = self.folder.result()
        if (stored.winner, stored.holdout) != (self.result.winner, self.result.holdout):
            raise InputError("The search has gone on since this page opened. Start `promptopt review` again.")
        self.result, review = stored, stored.review
        finding = review.summary if review else ""
        if review and review.outcome != "undecided":
            return Status(True, 1, "The labels have decided.", finding, self._decision())
        done, most = len(self.labels.sides), len(self.labels.pairs)
        if done == most:
            return Status(
                True, 1, "No pair is left, and the labels do not decide.", finding, self._decision()
            )
        return Status(
            False, done / most, f"It ends as soon as your labels decide: {most - done} more at most."
        )

    def add(self, labelled: Anchor) -> None:
        super().add(labelled)
        self._decide()
        if self._anchors:
            remove_anchor(self._anchors, labelled.id)
            append_anchor(self._anchors, labelled)

    def remove(self, pair_id: str) -> None:
        super().remove(pair_id)
        self._decide()
        if self._anchors:
            remove_anchor(self._anchors, pair_id)

    def contexts(self, pair: Anchor) -> tuple[str, str]:
        judged = self._check.shown[pair.id].judged
        both = judged.context, judged.baseline_context
        return both if pair.answer_a == judged.answer else both[::-1]

    def closing_words(self) -> str:
        lines = [*([self.result.review.summary] if self.result.review else []), self._decision()]
        return "\n".join([*lines, super().closing_words()] if self.labels.path.exists() else lines)

    def _decide(self) -> None:
        before = self.result
        self.result = reviewed(before, self._check, self._check.scores(self.labels.sides))
        if self.result != before:
            mark_behind(self.folder)
            self.folder.save_result(self.result)
            self.changed_result = True
            if _said(self.result) != _said(before):
                write_report(self.folder, self.result)

    def _decision(self) -> str:
        now = self.result.decision
        before = self.result.review.decision_before if self.result.review else now
        if now == before:
            return f"The decision stands. {HEADLINES[now]}."
        return f"The decision has changed. {HEADLINES[now]}."


def _anchor_files(space: Space, folder: RunFolder) -> list[Path]:
    """Where labels may be among the space's anchors. The first is where new ones go."""
    runs = folder.path.parent
    projects = [runs.parent, Path()] if runs.name == "runs" else [Path()]
    apart = [labels_file(space.model_copy(update={"judge": None}), project) for project in projects]
    own = space.judge.anchors if space.judge else None
    if own is None:
        return apart
    if own.exists():
        return [labels_file(space, projects[0]), *apart]
    # The project has moved since the run, and its own anchors with it.
    moved = [projects[0].joinpath(*own.parts[start:]) for start in range(1, len(own.parts))]
    return [*apart, *filter(Path.is_file, moved)]


def _said(result: Result) -> tuple[str, str | None]:
    return result.decision, result.review.summary if result.review else None
