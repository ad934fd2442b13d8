import pytest

from promptopt.bridge import wait_for
from promptopt.loading import load_task
from promptopt.models.client import Client
from promptopt.models.request import Reply
from promptopt.proposers.writer import VariantWriter
from promptopt.spec.variants import Variants

ROWS = [
    {"question": "Hi, this is Priya Nair. My blue kettle arrived with a cracked lid.", "customer": "p. nair"},
    {"question": "Order 48213 never came. Write to tom.b@example.org please.", "customer": "tom becker"},
    {"question": "Здравствуйте, это Анна. Где мой заказ?", "customer": "王小明"},
    {"question": "hi im marcus and i want help. Please answer soon.", "customer": "Okafor"},
]


class Desk:
    """A variant writer whose model replies with `reply`: a text, a Reply, or a function of the request."""

    def __init__(self, system, reply, *, user="{{question}}", rows=ROWS, writer=None, **keys):
        space = {
            "name": "desk",
            "target": {"model": "openai/gpt-4o-mini"},
            "judge": {"model": "anthropic/claude-haiku-4-5", "rubric": ["Solves the problem."]},
            "prompt": [{"role": "system", "content": system}] * bool(system)
            + [{"role": "user", "content": user}],
            "writer": writer or {},
            **keys,
        }
        self.task = load_task(space, [{**row, "shop": "Acme"} for row in rows])
        self.variants = Variants(self.task.space)
        self.search_rows = self.task.examples
        self.reply = reply
        self.requests = []

    async def transport(self, request):
        self.requests.append(request)
        reply = self.reply(request) if callable(self.reply) else self.reply
        return Reply(reply) if isinstance(reply, str) else reply

    def open(self):
        return self._revise(lambda writer: writer.open(self.variants))

    def reflect(self, lost, leader=None, round=1):
        return self._revise(lambda writer: writer.reflect(self.variants, leader, lost, round))

    def _revise(self, step):
        async def run():
            async with Client(None, None, self.transport) as client:
                return await step(VariantWriter(client, self.task, self.search_rows))

        revision = wait_for(run())
        self.variants = self.variants.revised(revision["prompt"], revision["slots"])
        return revision

    def system_with(self, **picked):
        choices = tuple(picked.get(name, 0) for name in self.variants.dimensions)
        return self.variants.candidate(choices).messages[0]["content"]


@pytest.fixture(scope="session")
def desk():
    return Desk
