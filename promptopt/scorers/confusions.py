"""Which labels are taken for which."""

from collections import Counter
from collections.abc import Sequence

from promptopt.records import Comparison
from promptopt.results import Confusion, MetricResult
from promptopt.scorers.checks import label_of
from promptopt.spec.expected import expected_for
from promptopt.spec.task import Task

MOST_LISTED, LONGEST_LABEL = 20, 80


def with_confusions(
    task: Task, metric: MetricResult | None, pairs: Sequence[Comparison]
) -> MetricResult | None:
    check = task.space.metric.as_check if task.space.metric else None
    if metric is None or check is None:
        return metric
    ours: Counter[tuple[str, str]] = Counter()
    theirs: Counter[tuple[str, str]] = Counter()
    for pair in pairs:
        expected = label_of(check, expected_for(check, task.by_id[pair.example].values))
        for counts, value, text in (
            (ours, pair.value, pair.answer),
            (theirs, pair.baseline_value, pair.baseline_answer),
        ):
            # The right tool with wrong arguments is a mistake, and no confusion.
            if value == 0 and expected is not None and (given := label_of(check, text) or "") != expected:
                counts[expected[:LONGEST_LABEL], given[:LONGEST_LABEL]] += 1
    commonest = sorted({*ours, *theirs}, key=lambda labels: (-ours[labels], -theirs[labels], labels))
    confusions = [
        Confusion(expected=labels[0], answer=labels[1], baseline=theirs[labels], winner=ours[labels])
        for labels in commonest[:MOST_LISTED]
    ]
    return metric.model_copy(update={"confusions": confusions})
