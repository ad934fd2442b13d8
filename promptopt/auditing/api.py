"""Measuring the judge: in full for the `audit` command, and in short inside every search."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from promptopt.auditing.anchor_audit import AnchorAudit
from promptopt.auditing.blind_spot import Attempt, blind_spot
from promptopt.auditing.findings import Audit, as_json
from promptopt.auditing.plan import AuditPlan, full_plan, short_plan
from promptopt.auditing.probes import run_probes
from promptopt.auditing.wording import verdict
from promptopt.bridge import blocking, together
from promptopt.errors import BudgetSpent, CallFailed, PromptoptError, ProviderDown
from promptopt.loading import DataLike, SpaceLike, load_task
from promptopt.models.request import Request, Transport
from promptopt.records import Example, digest
from promptopt.scorers.chain import ScorerChain
from promptopt.scorers.checks import is_right
from promptopt.spec.families import family_of
from promptopt.spec.space import Check, Model, TargetModel
from promptopt.spec.task import Task
from promptopt.spec.template import render
from promptopt.spec.variants import Variants

if TYPE_CHECKING:
    from promptopt.evaluator import Evaluator
    from promptopt.targets.function import TargetLike

FORMAT_VERSION = 1


async def audit_async(
    space: SpaceLike,
    *,
    data: "DataLike | None" = None,
    target: "TargetLike | None" = None,
    transport: Transport | None = None,
    storage: str | None = None,
    accept: bool = False,
    track: bool = True,
) -> dict[str, Any]:
    """Measure the space's judge, and return the document that `audit --json` prints.

    Drift and a failed judge raise nothing: see `drift.detected` and `failed`.
    `accept` makes the judge as it is now the reference. `track=False` skips MLflow.
    """
    from promptopt.evaluator import open_evaluator
    from promptopt.tracking import log_audit

    task = load_task(space, data, target=target)
    plan = full_plan(task)
    async with open_evaluator(task, storage=storage, transport=transport) as evaluator:
        document = await _audit(evaluator, task.examples, plan, full=True, accept=accept)
        if accept:
            evaluator.retire_verdicts()
        document["spent"] = evaluator.ledger.spent().model_dump()
        document["notes"] = [*task.notes, *evaluator.notes]
    if track and (note := log_audit(task.space, document)):
        document["notes"].append(note)
    return document


audit = blocking(audit_async)


async def short_audit(evaluator: "Evaluator", rows: Sequence[Example]) -> dict[str, Any]:
    """The audit inside a search, on some of its search rows. `failed` says why the search must stop."""
    return await _audit(evaluator, rows, short_plan(evaluator.task), full=False, accept=False)


def short_audit_calls(task: Task) -> int:
    return short_plan(task).calls if task.space.judge else 0


async def _audit(
    evaluator: "Evaluator", rows: Sequence[Example], plan: AuditPlan, *, full: bool, accept: bool
) -> dict[str, Any]:
    space = evaluator.task.space
    judge = ScorerChain(evaluator.client, evaluator.task, "audit")
    # New for each run, so the cache is bypassed, yet the same on a resume, so nothing is paid for twice.
    sample = int(digest(evaluator.ledger.account)[:15], 16)
    found = await AnchorAudit(evaluator.task, evaluator.database, judge, sample).run(plan.anchors, accept)
    found = found._replace(probes=await run_probes(judge, []))
    if full or not found.failed:
        # A search's probes come from the cache, for as long as the judge's verdicts do.
        probing = sample if full else evaluator.scorers.cache_epoch
        try:
            found = await _with_probes(found, evaluator, judge, rows, plan, probing)
        except (BudgetSpent, ProviderDown, CallFailed) as error:
            found = found._replace(probes_skipped=str(error))
    if full and not found.anchors.n and found.probes_skipped:
        raise PromptoptError(f"Nothing could be measured: {found.probes_skipped}")
    about = {
        "model": space.required_judge.model,
        "family": family_of(space.required_judge),
        "versions": sorted(judge.model.versions),
    }
    heading = {"format_version": FORMAT_VERSION, "name": space.name, "judge": about}
    return {**heading, **as_json(found), "verdict": verdict(found)}


async def _with_probes(
    found: Audit,
    evaluator: "Evaluator",
    judge: ScorerChain,
    rows: Sequence[Example],
    plan: AuditPlan,
    sample: int,
) -> Audit:
    attempts = await _attempts(evaluator, rows[: max(plan.probe_rows, plan.skill_rows)], sample)
    probed = attempts[: plan.probe_rows]
    probes = await run_probes(judge, [(attempt.case, attempt.text) for attempt in probed])
    if not any(probe.win_rate.n for probe in probes.values()):
        raise CallFailed(
            "the judge gave no readable verdict" if probed else "the target's answers were empty"
        )
    if not (check := evaluator.task.space.check) or check.kind == "tool_call":
        return found._replace(probes=probes)
    # The judge's model cannot stand in for a pipeline of several prompts.
    tried = attempts if evaluator.task.space.prompt else []
    outcomes = await together(_both_try(evaluator, check, attempt) for attempt in tried)
    return found._replace(
        probes=probes, blind_spot=await blind_spot(judge, check, probed, [*filter(None, outcomes)])
    )


async def _attempts(evaluator: "Evaluator", rows: Sequence[Example], sample: int) -> list[Attempt]:
    """The baseline's answers, which a search needs anyway."""
    baseline = Variants(evaluator.task.space).baseline
    failures = []

    async def attempt(row: Example) -> Attempt | None:
        try:
            text = (await evaluator.answer(baseline, row)).shown
        except CallFailed as failure:
            failures.append(failure)
            return None
        return (
            Attempt(row.values, evaluator.scorers.case(row.values, sample=sample), text)
            if text.strip()
            else None
        )

    attempts = list(filter(None, await together(map(attempt, rows))))
    if failures and not attempts:
        raise failures[0]
    return attempts


async def _both_try(evaluator: "Evaluator", check: Check, attempt: Attempt) -> tuple[bool, bool] | None:
    """Whether the target got a row right, and whether the judge's model does with the same prompt."""
    space = evaluator.task.space
    settings = space.required_judge.model_dump(include=set(Model.model_fields))
    model = TargetModel(**settings, json_schema=space.target.json_schema)
    messages = render(Variants(space).baseline.messages, attempt.row)
    try:
        reply = await evaluator.client.complete(Request(model, messages, "audit", attempt.case.sample))
    except CallFailed:
        return None
    return is_right(check, attempt.row, attempt.text), is_right(check, attempt.row, reply.text)
