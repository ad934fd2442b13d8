"""The user's own pipeline."""

import copy
import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from promptopt.bridge import call_user
from promptopt.errors import CallFailed, InputError
from promptopt.models.client import Client
from promptopt.models.prices import price_of
from promptopt.models.request import Reply, Request
from promptopt.models.tokens import estimate_tokens, tokens_in
from promptopt.records import Answer, Candidate, Example, Message, digest
from promptopt.spec.task import Task
from promptopt.spec.template import render
from promptopt.targets.base import Target
from promptopt.targets.chat import answer_from

TargetFunction = Callable[[Any, Mapping[str, str]], Any]
"""Takes the rendered messages, or a mapping of them by name, and the row. Gives text or an `Answer`."""

TargetLike = TargetFunction | Target


def build_target(task: Task, account: str) -> Target | None:
    return FunctionTarget(task, account) if task.target_function else None


class FunctionTarget:
    """One call of the function counts as one model call, priced as the space's target."""

    calls_per_answer = 1

    def __init__(self, task: Task, account: str) -> None:
        space, price = task.space, price_of(task.space.target)
        if space.models or space.vary or space.baseline or space.target.tools:
            raise InputError(
                "`models`, `vary`, `baseline` and `target.tools` cannot reach a target function. "
                "Remove them from the space."
            )
        if space.budget.usd and price is None:
            raise InputError("`budget.usd` needs `target.price` to count what the target function costs.")
        self._function = task.target_function
        # What the function reads may change unseen, so its answers are cached for this run alone.
        name = f"function {getattr(self._function, '__name__', 'target')} ({account[:12]})"
        self._model = space.target.model_copy(update={"model": name, "api_base": None, "price": price})
        self._threads = ThreadPoolExecutor(space.target.concurrency)

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        named = {name: render(messages, example.values) for name, messages in candidate.prompts.items()}
        single = render(candidate.messages, example.values)
        messages = [*single, *(turn | {"prompt": name} for name in named for turn in named[name])]

        async def send(_: Request) -> Reply:
            given = copy.deepcopy(named or single), dict(example.values)
            try:
                returned = await call_user(self._function, *given, threads=self._threads)
            except Exception as error:
                raise CallFailed(f"{type(error).__name__}: {error}") from error
            return _reply_of(returned, messages)

        # The function sees the whole row, so two rows that render alike are still two requests.
        request = Request(self._model, messages, "target", int(digest(example.id, sample)[:15], 16))
        reply = await client.complete(request, send=send)
        return answer_from(reply, client.cost(self._model, reply))


def _field(holder: Any, *names: str) -> Any:
    values = (holder.get(n) if isinstance(holder, Mapping) else getattr(holder, n, None) for n in names)
    return next((value for value in values if value is not None), None)


def _reply_of(returned: Any, messages: list[Message]) -> Reply:
    """Without the function's own count of tokens, they are estimated from the texts."""
    fields = Answer(returned) if isinstance(returned, str) else returned
    text, calls, usage = (_field(fields, name) for name in ("text", "tool_calls", "usage"))
    if not (isinstance(text, str) or (text is None and calls)):
        raise InputError(
            f"The target function must return text or an Answer, and returned {type(returned).__name__}."
        )
    try:
        return Reply(
            text or "",
            int(_field(usage, "input_tokens", "prompt_tokens") or estimate_tokens(messages)),
            int(
                _field(usage, "output_tokens", "completion_tokens") or tokens_in(f"{text or ''}{calls or ''}")
            ),
            tool_calls=calls or (),
            context=json.loads(json.dumps(_field(fields, "context"), default=str)),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            "The target function's answer cannot be read. Each of `tool_calls` needs a name and arguments, "
            f"and `usage` holds numbers of tokens. {type(error).__name__}: {error}"
        ) from None
