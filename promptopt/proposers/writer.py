"""The writer: a strong model rewrites the leader's texts, and the rewrite is split into edits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from promptopt.errors import InputError
from promptopt.models.request import Request
from promptopt.proposers import wire
from promptopt.proposers.base import History
from promptopt.proposers.checks import EMPTIED, EditChecks
from promptopt.proposers.diffing import edits_in
from promptopt.proposers.draft import Draft, Edit
from promptopt.proposers.privacy import RowText
from promptopt.records import Candidate, Example
from promptopt.spec.expected import expected_for
from promptopt.spec.goal import Goal
from promptopt.spec.places import editable_texts
from promptopt.spec.space import UNNAMED_MODEL, Model, Space, Writer
from promptopt.spec.task import Task
from promptopt.spec.template import VARIABLE
from promptopt.spec.texts import messages_of, named_messages, texts_of
from promptopt.spec.variants import Variants
from promptopt.stats.overlap import WordIndex, content_words

if TYPE_CHECKING:
    from promptopt.models.client import Client

USUAL_REWRITES = 12
MOST_EDITS = 200
"""Of one rewrite. More means that the model gave another text, and not a revision."""


@dataclass(frozen=True)
class ProposedEdit:
    edit: Edit
    rows: tuple[str, ...] = ()
    """Those that the writer said it should mend."""
    fault: str | None = None
    """Why it cannot be tried."""
    successor: str = ""
    """For a removal, the sentences written in its place, which tell what it is for."""


def most_rewrites(settings: Writer) -> int | None:
    return None if settings.reflections is None else settings.options * (settings.reflections + 1)


def writer_calls(space: Space) -> int:
    """About how many calls the writer makes in one search."""
    return min(most_rewrites(space.writer) or USUAL_REWRITES, USUAL_REWRITES) if space.writer else 0


def writer_model(space: Space) -> Model:
    if space.writer and space.writer.model:
        return space.writer.model
    lender = space.judge or space.target
    if lender.model == UNNAMED_MODEL:
        raise InputError("The writer has no model to use. Set `writer.model`, or name `target.model`.")
    # Their temperature, token limit and output format are set for verdicts or answers.
    fields = lender.model_dump(include=set(Model.model_fields) - {"temperature", "max_tokens"})
    shaping = ("response_format", "tools", "tool_choice", "stop", "max_completion_tokens", "logit_bias")
    return Model(**fields | {"params": {k: v for k, v in lender.params.items() if k not in shaping}})


def first_draft(space: Space, start: Candidate) -> Draft:
    """Only what `export` can put back is edited. Earlier turns are worked examples, and stay as they are."""
    allowed, own = editable_texts(space), _last_user_messages(Variants(space).baseline)
    # Worked examples renumber the user's message.
    asked = {name for prompt, name in _last_user_messages(start).items() if own.get(prompt) in allowed}
    turns = {name for name, turn in messages_of(start).items() if turn["role"] in ("user", "assistant")}
    texts = {name: text for name, text in texts_of(start).items() if name in (allowed - turns) | asked}
    worded = [name for name, text in texts.items() if not VARIABLE.fullmatch(text.strip())]
    return Draft.of(start, worded or texts, space.writer.locked if space.writer else ())


def _last_user_messages(candidate: Candidate) -> dict[str | None, str]:
    """Their names, by prompt."""
    prompts = ((None, candidate.messages), *candidate.prompts.items())
    named = ((prompt, *one) for prompt, messages in prompts for one in named_messages(messages, prompt))
    return {prompt: name for prompt, name, turn in named if turn["role"] == "user"}


class VariantWriter:
    """Keeps no state between rounds, so that a resumed run or another worker can write the next one."""

    def __init__(self, client: "Client", task: Task, rows: Sequence[Example]) -> None:
        self._client, self._task, self._rows = client, task, rows
        self._locked = task.space.writer.locked if task.space.writer else []
        self._shortening = Goal.of(task.space).kind == "cheaper"

    async def propose(self, history: History) -> list[ProposedEdit]:
        """One call. Raises CallFailed when it has no reply."""
        space = self._task.space
        draft = history.leader
        assert draft, "the writer needs a prompt to revise"
        fixed = {name: text for name, text in texts_of(draft.start).items() if name not in draft.own}
        messages = wire.request(self._task, history, draft.texts, fixed, shortening=self._shortening)
        reply = await self._client.complete(Request(writer_model(space), messages, "writer", history.round))
        rewrite = wire.read(reply.text, draft.texts)
        cues = frozenset().union(*(self._inputs.cues([one.row.id]) for one in history.failures))
        diff = partial(
            edits_in, round=history.round, locked=self._locked, shortening=self._shortening, cues=cues
        )
        edits = [edit for name, text in rewrite.texts.items() for edit in diff(draft, name, text)]
        edits = (
            sorted(edits, key=lambda edit: bool(edit.old))[:MOST_EDITS] if len(edits) > MOST_EDITS else edits
        )
        meant: dict[Edit, list[str]] = {edit: [] for edit in edits}
        for words, cases in rewrite.notes if edits else ():
            quoted = content_words(words)
            edit = max(edits, key=lambda edit: len(quoted & content_words(edit.new or edit.old)))
            meant[edit] += (one.row.id for number, one in enumerate(history.failures, 1) if number in cases)
        faults = {edit: self.checks.fault(draft, edit) for edit in edits}
        # Unlike sentences stay two edits, or one that no row needs could go on the other's evidence.
        successors = {
            edit: [one for one in edits if one.place[:2] == edit.place[:2] and not one.old]
            for edit in edits
            if not edit.new
        }
        for removal, after in successors.items():
            for one in after:
                # It would stand beside a sentence that must stay, and that it was written to replace.
                if faults[removal] != EMPTIED and content_words(one.new) & content_words(removal.old):
                    faults[one] = faults[one] or faults[removal]
        return [
            ProposedEdit(
                edit,
                tuple(row for one in (edit, *successors.get(edit, ())) for row in meant[one]),
                faults[edit],
                " ".join(one.new for one in successors.get(edit, ())),
            )
            for edit in edits
        ]

    @cached_property
    def _inputs(self) -> WordIndex:
        return WordIndex({row.id: self._task.shown_input(row.values) for row in self._rows})

    @cached_property
    def checks(self) -> EditChecks:
        space, rows = self._task.space, [row.values for row in self._rows]
        options = (option for slot in space.slots.values() for option in slot)
        own_text = "\n".join([*space.templates, *options, *(space.judge.rubric if space.judge else ())])
        check = space.metric.as_check if space.metric else None
        answers = [expected_for(check, row) for row in rows] if check and check.kind == "exact" else []
        # A right answer that only one row has may be that row's own detail.
        labels = {answer for answer, count in Counter(answers).items() if count > 1}
        inputs = self._task.columns or list(rows[0])
        return EditChecks(own_text, self._locked, RowText(rows, inputs, labels, own_text))
