"""What each kind of call in a search costs, going by the length of its texts."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from promptopt.models.prices import price_of, stated_output_tokens, usd
from promptopt.models.pricing import TYPICAL_REPLY_TOKENS, typical_output_tokens
from promptopt.models.request import Request
from promptopt.models.tokens import input_tokens, tokens_in
from promptopt.proposers.writer import writer_model
from promptopt.records import Candidate, Example
from promptopt.spec.space import Model
from promptopt.spec.task import Task
from promptopt.spec.template import render
from promptopt.spec.variants import Variants, target_for

JUDGE_INSTRUCTION_TOKENS = 250
WRITER_CASE_TOKENS = 4000
ROWS_SAMPLED = 200


class Rates(NamedTuple):
    """Dollars a call. A model with no price counts as free."""

    answer: float
    baseline_answer: float
    verdict: float
    rewrite: float


def rates_of(task: Task, rows: Sequence[Example] = (), reply_tokens: int | None = None) -> Rates:
    """On these rows, or else on a sample. Replies are of a typical length unless one is given."""
    space, variants = task.space, Variants(task.space)
    rows = rows or task.examples[:ROWS_SAMPLED]

    def cost(model: Model, read: float, written: float = 0) -> float:
        price = None if model.is_local else price_of(model)
        return usd(price, read, written + (reply_tokens or typical_output_tokens(model))) if price else 0.0

    def answering(candidate: Candidate) -> float:
        model = target_for(space.target, candidate)
        return cost(model, fmean(prompt_tokens(model, candidate, row) for row in rows))

    verdict = rewrite = 0.0
    instructions = tokens_in(task.instructions)
    if judge := space.judge:
        answer = min(reply_tokens or TYPICAL_REPLY_TOKENS, stated_output_tokens(space.target) or 10**9)
        shown = fmean(tokens_in(task.shown_input(row.values)) for row in rows)
        stable = JUDGE_INSTRUCTION_TOKENS + instructions + tokens_in(" ".join(judge.rubric))
        verdict = cost(judge, stable + shown + 2 * answer)
    if space.writer:
        rewrite = cost(writer_model(space), instructions + WRITER_CASE_TOKENS, instructions)
    return Rates(
        answering(variants.candidate(variants.start)), answering(variants.baseline), verdict, rewrite
    )


def prompt_tokens(model: Model, candidate: Candidate, row: Example) -> int:
    turns = [turn for messages in (candidate.messages, *candidate.prompts.values()) for turn in messages]
    return input_tokens(Request(model, render(turns, row.values), "target", tools=candidate.tools))
