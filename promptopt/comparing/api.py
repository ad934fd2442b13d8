"""One prompt against the baseline: the check that keeps a prompt from getting worse."""

from promptopt.bridge import blocking
from promptopt.comparing.result import UNCHANGED, CompareResult
from promptopt.comparing.revision import Revision
from promptopt.comparing.run import require_budget, run_comparison
from promptopt.comparing.sides import against_revision, with_candidate
from promptopt.errors import InputError
from promptopt.evaluator import open_evaluator
from promptopt.loading import DataLike, MetricLike, SpaceLike, load_task
from promptopt.models.request import Transport
from promptopt.prompt_files.candidate_file import PromptLike
from promptopt.spec.variants import Variants
from promptopt.targets.function import TargetLike


async def compare_async(
    space: SpaceLike,
    candidate: PromptLike | None = None,
    *,
    against: str | None = None,
    key: str | None = None,
    data: "DataLike | None" = None,
    target: TargetLike | None = None,
    metric: MetricLike | None = None,
    transport: Transport | None = None,
    storage: str | None = None,
) -> CompareResult:
    """Test a `candidate` against the space's baseline, or the working tree `against` a git revision.

    `candidate` is a file that holds messages or the system text (at `key`, in a config file), a list of
    messages, or a mapping with `messages`, `tools` or `prompts`. A regression is a result, not an error:
    look at `passed`.
    """
    if (candidate is None) == (against is None) or (against is not None and key):
        raise InputError("Give either --against REF, or --candidate FILE with its --key.")
    task, unchanged = load_task(space, data, target=target, metric=metric), UNCHANGED
    if candidate is not None:
        task, new = with_candidate(task, candidate, key)
    elif task.path is None:
        raise InputError("`against` needs the space as a file in a git repository.")
    else:
        revision = Revision(str(against), task.path.parent)
        task, new = against_revision(task, revision)
        unchanged = UNCHANGED.model_copy(update={"reason": _same_as(revision)})
    baseline = Variants(task.space).baseline
    if new.id == baseline.id:
        return unchanged.model_copy(update={"notes": task.notes})
    require_budget(task)
    async with open_evaluator(task, storage=storage, transport=transport) as evaluator:
        return await run_comparison(evaluator, new, baseline)


compare = blocking(compare_async)


def _same_as(revision: Revision) -> str:
    same = f"The prompt, its tools and its settings are as at {revision.commit[:12]}, so no call was made."
    hint = " That is the commit checked out: to test what it changed, name an earlier one."
    return same + (hint if revision.is_checked_out else "")
