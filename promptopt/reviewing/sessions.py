"""A sitting at the page: to check a run, or only to make anchors."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptopt.data.anchors import labels_file
from promptopt.errors import InputError
from promptopt.records import Anchor
from promptopt.report import write_report
from promptopt.report.figures import holdout_pairs
from promptopt.report.summary import HEADLINES
from promptopt.results import Result
from promptopt.reviewing.check import Check
from promptopt.reviewing.labels import Labels
from promptopt.reviewing.verdict import reviewed
from promptopt.spec.space import Space
from promptopt.store.folder import RunFolder
from promptopt.text import nearby


@dataclass(frozen=True)
class Status:
    """All that the browser is told, besides the pair."""

    done: bool
    progress: float
    distance: str
    finding: str = ""
    decision: str = ""


class ReviewSession:
    """Labelling that ends when the pairs do."""

    def __init__(self, space: Space, pairs: Sequence[Anchor]) -> None:
        self.space = space
        self.labels = Labels(labels_file(space), pairs)

    def update(self) -> Status:
        """Act on the labels so far, and say where they stand."""
        done, wanted = len(self.labels.sides), len(self.labels.pairs)
        if done < wanted:
            return Status(False, done / wanted, f"{wanted - done} to go.")
        return Status(
            True, 1, "All are labelled.", "Run `promptopt audit` on the space to measure its judge."
        )

    def closing_words(self) -> str:
        path = self.labels.path
        shown = nearby(path)
        count = len(self.labels.sides)
        return f"Labels saved as anchors in {shown}: {count}." if count else "No pair was labelled."


class RunSitting(ReviewSession):
    """Labelling that goes on until its test decides, and that keeps the run's files in step."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.result = folder, folder.result()
        self.changed_result = False
        space = folder.space()
        even = 0.5 - space.objective.margin if self.result.goal == "cheaper" else 0.5
        self._check = Check(holdout_pairs(folder), even)
        if self.result.winner is None or not self._check.shown:
            raise InputError(
                f"{folder.path.name} has no held-out answers that differ from the baseline's, so there is "
                "nothing to check. To make anchors, run `promptopt review SPACE` with the space's file."
            )
        if space.judge and space.judge.anchors and not space.judge.anchors.exists():
            # The project has moved since the run, and labels must not go to its old place.
            space = space.model_copy(update={"judge": space.judge.model_copy(update={"anchors": None})})
        super().__init__(space, [pair.blind for pair in self._check.shown.values()])

    def update(self) -> Status:
        scores = self._check.scores(self.labels.sides)
        stored = self.folder.result()
        if (stored.winner, stored.holdout) != (self.result.winner, self.result.holdout):
            raise InputError("The search has gone on since this page opened. Start `promptopt review` again.")
        self.result = reviewed(stored, self._check, scores)
        if self.result != stored:
            self.folder.save_result(self.result)
            self.changed_result = True
            if _said(self.result) != _said(stored):
                write_report(self.folder, self.result)
        review = self.result.review
        finding = review.summary if review else ""
        if review and review.outcome != "undecided":
            return Status(True, 1, "The test has decided.", finding, self._decision())
        progress = self._check.progress(scores)
        if self.labels.next_pair is None:
            return Status(
                True, progress, "No pair is left, and the test is undecided.", finding, self._decision()
            )
        if needed := self._check.labels_needed(scores):
            return Status(False, progress, f"The test needs at least {needed} more to decide.", finding)
        distance = "Too few pairs are left for the test to decide. More labels still make anchors."
        return Status(False, progress, distance, finding)

    def closing_words(self) -> str:
        found = [self.result.review.summary] if self.result.review else []
        return "\n".join([*found, self._decision(), super().closing_words()])

    def _decision(self) -> str:
        now = self.result.decision
        before = self.result.review.decision_before if self.result.review else now
        if now == before:
            return f"The decision stands: {HEADLINES[now].lower()}."
        return f"The decision is now: {HEADLINES[now].lower()}. It was: {HEADLINES[before].lower()}."


def _said(result: Result) -> tuple[str, str | None]:
    return result.decision, result.review.summary if result.review else None
