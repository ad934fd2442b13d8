"""One prompt against the baseline: the check that keeps a prompt from getting worse."""

from promptopt.bridge import blocking
from promptopt.comparing.result import UNCHANGED, CompareResult
from promptopt.comparing.run import require_budget, run_comparison
from promptopt.evaluator import open_evaluator
from promptopt.loading import DataLike, MetricLike, SpaceLike, load_task
from promptopt.models.request import Transport
from promptopt.prompt_files.candidate_file import PromptLike, read_candidate
from promptopt.spec.variants import Variants
from promptopt.targets.function import TargetLike


async def compare_async(
    space: SpaceLike,
    candidate: PromptLike,
    *,
    key: str | None = None,
    data: "DataLike | None" = None,
    target: TargetLike | None = None,
    metric: MetricLike | None = None,
    transport: Transport | None = None,
    storage: str | None = None,
) -> CompareResult:
    """Test one prompt against the space's baseline, within the space's budget.

    `candidate` is a list of messages, or the path of a file that holds messages or the system text
    (at `key`, in a config file). A regression is a result, not an error: look at `passed`.
    """
    task = load_task(space, data, target=target, metric=metric)
    baseline = Variants(task.space).baseline
    rival = read_candidate(task, baseline, candidate, key)
    if rival.id == baseline.id:
        return UNCHANGED
    require_budget(task)
    async with open_evaluator(task, storage=storage, transport=transport) as evaluator:
        return await run_comparison(evaluator, rival, baseline)


compare = blocking(compare_async)
