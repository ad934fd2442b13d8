"""One call to a chat model."""

from promptopt.errors import InputError
from promptopt.models.client import Client
from promptopt.models.request import Reply, Request
from promptopt.records import Answer, Candidate, Example
from promptopt.spec.task import Task
from promptopt.spec.template import fill, render
from promptopt.spec.tools import with_descriptions
from promptopt.spec.variants import target_for


def answer_from(reply: Reply, cost: float) -> Answer:
    return Answer(
        reply.text,
        tool_calls=reply.tool_calls,
        context=reply.context,
        cost=cost,
        cut_off=reply.cut_off,
        refusal=reply.refusal,
    )


class ChatTarget:
    calls_per_answer = 1

    def __init__(self, task: Task) -> None:
        self._model = task.space.target
        if not task.columns:
            raise InputError(
                f"{task.path or task.space.name}: the prompt uses no data column, so every row would be the "
                "same input. Put a column's name in it, such as {{question}}."
            )
        if self._model.tools and self._model.is_local:
            raise InputError("A local/ model cannot call tools. Serve it by llama.cpp or Ollama instead.")

    async def answer(self, client: Client, candidate: Candidate, example: Example, sample: int) -> Answer:
        model = target_for(self._model, candidate)
        messages = render(candidate.messages, example.values)
        tools = with_descriptions(candidate.tools, lambda _, text: fill(text, example.values))
        request = Request(model, messages, "target", sample if model.is_random else 0, tools=tools)
        reply = await client.complete(request)
        return answer_from(reply, client.cost(model, reply))
