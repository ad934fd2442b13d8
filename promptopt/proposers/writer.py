"""The variant writer: options for each part of a prompt, then options that mend lost pairs."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from promptopt.bridge import together
from promptopt.errors import CallFailed
from promptopt.models.request import Reply, Request
from promptopt.proposers.briefs import EXTEND, LEARN, MEND, STYLES, Brief
from promptopt.proposers.checks import RewriteChecks
from promptopt.proposers.privacy import RowText
from promptopt.proposers.sentences import words
from promptopt.proposers.slots import Layout, Slot, lay_out
from promptopt.records import Choices, Comparison, Example, Message
from promptopt.spec.space import Model, Space, Writer
from promptopt.spec.task import Task
from promptopt.spec.template import VARIABLE, fill, variables
from promptopt.spec.variants import Variants

if TYPE_CHECKING:
    from promptopt.models.client import Client

FAILURES_SHOWN = 4
_EXCERPT = 800
_ROWS_CHECKED = 1000
"""Besides those that the writer was shown, which are the only ones it can have copied."""


class Revision(TypedDict):
    prompt: list[Message]
    slots: dict[str, list[str]]
    written: int
    usable: int
    rejected: dict[str, int]


@dataclass(frozen=True, slots=True)
class _Job:
    """One call to the writer's model."""

    brief: Brief
    slot: Slot
    inputs: dict[str, str]
    sample: int
    kept: str = ""
    """Instructions added in earlier rounds, which the new one follows."""


def writer_calls(space: Space) -> int:
    """The most calls that the writer asks for in one search."""
    if space.writer is None:
        return 0
    opening = sum(1 for _ in _opening_jobs(space, space.writer, lay_out(space), ""))
    return opening + space.writer.reflections * space.writer.options


def writer_model(space: Space) -> Model:
    if space.writer and space.writer.model:
        return space.writer.model
    # The judge's temperature and token limit are set for verdicts.
    return Model(
        **(space.judge or space.target).model_dump(
            include=set(Model.model_fields) - {"temperature", "max_tokens"}
        )
    )


class VariantWriter:
    """Keeps no state between rounds, so that a resumed run or another worker can write the next one."""

    def __init__(self, client: "Client", task: Task, rows: Sequence[Example]) -> None:
        self._client = client
        self._task = task
        self._rows = {row.id: row for row in rows}
        self._settings = task.space.writer or Writer()
        self._layout = lay_out(task.space)

    async def open(self, variants: Variants) -> Revision:
        layout = self._layout
        opened = variants.revised(layout.prompt, layout.options)
        jobs = _opening_jobs(self._task.space, self._settings, layout, _shown_prompt(opened, None))
        revision = await self._revise(opened, list(jobs), [])
        for slot in layout.writable:
            options = revision["slots"][slot.name]
            if slot.deletable and "" not in options and self._keeps_locked(opened, slot, ""):
                options.append("")
        return revision

    async def reflect(
        self, variants: Variants, leader: Choices | None, lost: Sequence[Comparison], round: int
    ) -> Revision:
        """As GEPA does: a few failures at a time change one part of the best prompt so far."""
        failures = [pair for pair in lost if pair.example in self._rows]
        rng = random.Random(f"{self._task.space.seed} {round}")
        count = self._settings.options if failures and self._layout.writable else 0
        batches = [_some_of(failures, rng) for _ in range(count)]
        jobs = [
            self._reflection(variants, leader, batch, round, number) for number, batch in enumerate(batches)
        ]
        shown = [self._rows[pair.example] for batch in batches for pair in batch]
        return await self._revise(variants, jobs, shown)

    def _reflection(
        self, variants: Variants, leader: Choices | None, batch: list[Comparison], round: int, number: int
    ) -> _Job:
        options = variants.space.slots
        picked = dict(zip(options, leader or (0,) * len(options), strict=False))
        additions = [slot for slot in self._layout.writable if slot.is_addition]
        parts = [slot for slot in self._layout.writable if not slot.is_addition]
        # Two calls in three add an instruction. Slots take turns, so that each is reached.
        turn = (round - 1) * self._settings.options + number
        if turn % 3 == 2 and parts:
            slot = parts[turn // 3 % len(parts)]
        else:
            slot = additions[(turn - turn // 3) % len(additions)]
        current = slot.text(options[slot.name][picked[slot.name]])
        inputs = {"prompt": _shown_prompt(variants, leader), "failures": self._shown_failures(batch)}
        if slot.is_addition:
            return _Job(LEARN, slot, {**inputs, "task": _placed(LEARN, slot)}, turn, kept=current)
        instruction = current or slot.text(options[slot.name][0])
        return _Job(MEND, slot, {**inputs, "instruction": instruction}, turn)

    def _shown_failures(self, batch: Sequence[Comparison]) -> str:
        def fields(pair: Comparison) -> dict[str, str]:
            return {
                "Input": self._task.shown_input(self._rows[pair.example].values),
                "Candidate's answer": pair.answer,
                "Baseline's better answer": pair.baseline_answer if pair.score == 0 else "",
                "Why it fell short": pair.reason,
            }

        return "\n\n".join(
            "\n".join(f"{name}: {_excerpt(text)}" for name, text in fields(pair).items() if text)
            for pair in batch
        )

    async def _revise(self, variants: Variants, jobs: list[_Job], shown: Sequence[Example]) -> Revision:
        drafts = await together(map(self._draft, jobs))
        checks = self._checks(shown)
        slots = {name: list(options) for name, options in variants.space.slots.items()}
        rejected: Counter[str] = Counter()
        for job, (text, fault) in zip(jobs, drafts, strict=True):
            option = job.slot.option(f"{job.kept}\n{text}".strip())
            fault = fault or checks.fault(text, job.inputs.get("instruction", ""))
            if not fault and not self._keeps_locked(variants, job.slot, option):
                fault = "changed a locked clause"
            if not fault and _is_repeat(job, text, option, slots[job.slot.name]):
                fault = "said nothing new"
            if fault:
                rejected[fault] += 1
            else:
                slots[job.slot.name].append(option)
        return Revision(
            prompt=[turn.message for turn in variants.space.prompt],
            slots=slots,
            written=len(jobs),
            usable=len(jobs) - rejected.total(),
            rejected=dict(rejected),
        )

    async def _draft(self, job: _Job) -> tuple[str, str | None]:
        """The model's text, and why its reply cannot be used."""
        from promptopt.proposers.program import write

        replies: list[Reply] = []

        async def send(messages: list[Message]) -> Reply:
            request = Request(writer_model(self._task.space), messages, "writer", job.sample)
            replies.append(await self._client.complete(request))
            return replies[-1]

        try:
            text = await write(job.brief, job.inputs, send)
        except CallFailed:
            return "", "no reply"
        return text, "refused" if replies[-1].refusal else "cut off" if replies[-1].cut_off else None

    def _checks(self, shown: Sequence[Example]) -> RewriteChecks:
        space = self._task.space
        options = (option for slot in space.slots.values() for option in slot)
        prompt = "\n".join([*(turn.content for turn in space.prompt), *options])
        own_text = "\n".join([prompt, *(space.judge.rubric if space.judge else [])])
        rows = {row.id: row.values for row in (*list(self._rows.values())[:_ROWS_CHECKED], *shown)}
        return RewriteChecks(prompt, own_text, self._settings.locked, RowText(list(rows.values()), own_text))

    def _keeps_locked(self, variants: Variants, slot: Slot, option: str) -> bool:
        """A clause may run from a slot into the text around it, so the whole prompt is searched."""
        baseline = {name: options[0] for name, options in variants.space.slots.items()}
        before, after = (_filled(variants, texts) for texts in (baseline, {**baseline, slot.name: option}))
        return all(after.count(clause) >= before.count(clause) for clause in self._settings.locked)


def _opening_jobs(space: Space, settings: Writer, layout: Layout, prompt: str) -> Iterator[_Job]:
    goals = [goal for goal in (space.judge.rubric if space.judge else []) if not variables(goal)][
        : settings.options
    ]
    for slot in layout.writable:
        if slot.is_addition:
            for goal in goals:
                yield _Job(EXTEND, slot, {"prompt": prompt, "goal": goal, "task": _placed(EXTEND, slot)}, 0)
        else:
            inputs = {"instruction": slot.text(layout.options[slot.name][0])}
            for number in range(settings.options):
                yield _Job(STYLES[number % len(STYLES)], slot, inputs, number)


def _some_of(failures: Sequence[Comparison], rng: random.Random) -> list[Comparison]:
    """Losses say more than ties, so they fill all but one place. Each row is shown once."""
    shuffled = {pair.example: pair for pair in rng.sample(failures, len(failures))}.values()
    losses = [pair for pair in shuffled if pair.score == 0]
    ties = [pair for pair in shuffled if pair.score != 0]
    return [*losses[: FAILURES_SHOWN - 1], *ties, *losses[FAILURES_SHOWN - 1 :]][:FAILURES_SHOWN]


def _placed(brief: Brief, slot: Slot) -> str:
    return brief.task + (slot.place and f" It is for the part of the prompt that begins: {slot.place}")


def _filled(variants: Variants, texts: Mapping[str, str]) -> str:
    return "\n\n".join(fill(turn.content, texts) for turn in variants.space.prompt)


def _shown_prompt(variants: Variants, choices: Choices | None) -> str:
    """Without worked examples, which are rows."""
    slots = variants.space.slots
    picked = zip(slots.items(), choices or (0,) * len(slots), strict=False)
    texts = {name: options[index] for (name, options), index in picked}
    turns = (fill(turn.content, texts).strip() for turn in variants.space.prompt)
    # A small model tends to reply with a turn that is nothing but a variable.
    return "\n\n".join(turn for turn in turns if not VARIABLE.fullmatch(turn))


def _excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[: _EXCERPT // 2]} [...] {text[-_EXCERPT // 2 :]}"


def _is_repeat(job: _Job, text: str, option: str, options: Sequence[str]) -> bool:
    def bare(written: str) -> str:
        return " ".join(words(written.casefold()))

    is_echo = job.slot.is_addition and (
        bare(text) in bare(job.inputs["prompt"]) or text == job.inputs.get("goal")
    )
    return is_echo or bare(option) in map(bare, options)
