import re

import pytest

import promptopt
from promptopt.models.request import Reply

TOPICS = {"invoice": "billing", "password": "access", "parcel": "shipping", "warranty": "repair"}
SHOWN = re.compile(r'<prompt name="([^"]+)">\n(.*?)\n</prompt>', re.DOTALL)


def ticket_rows(count=120):
    topics = list(TOPICS)
    return [
        {"question": f"About my {topics[n % 4]}, case x{n}q", "label": TOPICS[topics[n % 4]]}
        for n in range(count)
    ]


class Desk:
    """A classifier that knows a topic's label when one sentence of its prompt has both words.

    The word "spam" spoils that topic, and "urgent" every topic but invoices. "Overlook" lifts the first.
    "Regardless" makes every answer billing. "Echo" spoils all, without "Unless" or "Except".
    """

    def __init__(self, rewrite):
        self.rewrite, self.asked, self.sent = rewrite, [], []

    async def __call__(self, request):
        if request.purpose == "writer":
            self.asked.append(asked := request.messages[-1]["content"])
            texts = {name: self.rewrite(name, text) for name, text in SHOWN.findall(asked)}
            return Reply(
                "".join(f'<prompt name="{n}">\n{t}\n</prompt>' for n, t in texts.items() if t), 10, 10
            )
        tools = [tool["function"]["description"] for tool in request.tools]
        self.sent.append(prompt := "\n".join([*tools, *(turn["content"] for turn in request.messages)]))
        topic = re.search(r"About my (\w+)", prompt)[1]
        sentences = [one for one in re.split(r"[.\n]", prompt) if topic in one]
        if "regardless" in prompt:
            return Reply("billing", len(prompt) // 4, 1)
        if "Echo" in prompt and "Unless" not in prompt and "Except" not in prompt:
            return Reply("echo", len(prompt) // 4, 1)
        said = " ".join(sentences)
        is_known = TOPICS[topic] in said and ("spam" not in said or "overlook" in said.lower())
        is_known &= topic == "invoice" or "urgent" not in prompt
        return Reply(TOPICS[topic] if is_known else "other", len(prompt) // 4, 1)


@pytest.fixture
def rows():
    return ticket_rows()


@pytest.fixture
def edit():
    """Searches the classifier with a scripted writer. `rewrite` is the new system text, or a function."""

    def run(system, rewrite, rows=None, **changes):
        desk = Desk(rewrite if callable(rewrite) else lambda name, _: rewrite if name == "system" else None)
        space = {
            "name": "desk",
            "target": {"model": "openai/target", "temperature": 0},
            "metric": {"kind": "exact", "expected": "{{label}}"},
            "prompt": [{"role": "system", "content": system}, {"role": "user", "content": "{{question}}"}],
            "writer": {},
            "budget": {"calls": 900},
            **changes,
        }
        return promptopt.search(space, data=rows or ticket_rows(), transport=desk, track=False), desk

    return run
