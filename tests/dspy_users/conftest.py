"""A two-predictor program on a loopback endpoint. Each predictor lacks one instruction."""

import random
import re

import pytest

from promptopt.integrations.dspy.library import dspy
from tests.simulation.world import SHOWN_ANSWERS

KEY = "sk-given-to-the-lm-0123456789abcdef"
SOURCE = """
import dspy

class Pipeline(dspy.Module):
    def __init__(self):
        self.research = dspy.Predict(dspy.Signature("question -> notes", "Take notes. Be quick."))
        self.respond = dspy.ChainOfThought(dspy.Signature("question, notes -> answer", "Answer {{kindly}}."))

    def forward(self, question):
        return self.respond(question=question, notes=self.research(question=question).notes)
"""
NEEDS = {"research": "Find the date.", "respond.predict": "Cite the source."}
PROMPT = re.compile(r'<prompt name="(.+?)">\n(.*?)\n</prompt>', re.DOTALL)


def reply(messages):
    system, asked = messages[0]["content"], messages[-1]["content"]
    if shown := SHOWN_ANSWERS.search(asked):
        first, second = (text.count("+") for text in shown.groups())
        vote = "A" if first > second else "B" if first < second else "C"
        return f"A good answer has a date and a source. [[{vote}]]"
    if texts := PROMPT.findall(asked):
        revised = ((name, text if NEEDS[name] in text else f"{text} {NEEDS[name]}") for name, text in texts)
        return "\n".join(f'<prompt name="{name}">{text}</prompt>' for name, text in revised)
    if "[[YES]]" in system:
        return (
            "[[YES]]" if "date+" in asked and "source+" in asked else "It needs a date and a source. [[NO]]"
        )
    luck = random.Random(system + asked).choice("+-")
    if "<answer>" not in asked:
        return f"<notes>\ndate{'+' if NEEDS['research'] in system else '-'} luck{luck}\n</notes>"
    notes = re.search(r"<notes>\n(.*)\n", asked)[1]
    source = "+" if NEEDS["respond.predict"] in system else "-"
    return f"<plan>\nThink.\n</plan>\n<answer>\n{notes} source{source}\n</answer>"


@pytest.fixture
def endpoint(serve):
    return serve(reply)


@pytest.fixture
def lm(endpoint):
    model = dspy.LM(
        "openai/gpt-4o-mini", "chat", temperature=0, api_base=endpoint.url, api_key=KEY, cache=False
    )
    with dspy.context(lm=model):
        yield model


@pytest.fixture
def judge(endpoint):
    return {
        "model": "openai/my-judge",
        "family": "qwen",
        "api_base": endpoint.url,
        "rubric": ["Is complete."],
    }


@pytest.fixture
def source():
    return SOURCE


@pytest.fixture
def program():
    names = {}
    exec(SOURCE, names)
    return names["Pipeline"]()


@pytest.fixture
def examples():
    return [dspy.Example(question=f"What happened at {n}?").with_inputs("question") for n in range(80)]
