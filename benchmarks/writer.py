"""The variant writer on a real local model: how many of its rewrites pass the checks.

python -m benchmarks.writer [--model local/NAME]
"""

import argparse
import time
from collections import Counter
from typing import Any

from promptopt.bridge import wait_for
from promptopt.loading import load_task
from promptopt.models.client import Client
from promptopt.proposers.writer import Revision, VariantWriter
from promptopt.records import Comparison
from promptopt.spec.task import Task
from promptopt.spec.variants import Variants
from promptopt.stats.proportions import wilson

MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"

# Each case: a prompt, a rubric, and lost pairs as (input, answer, reason), all written for this benchmark.
CASES = (
    (
        "You are a support agent for an online shop. Answer politely and keep it short. Never promise a "
        "refund. If you do not know the answer, say so and offer to pass the question to a colleague.",
        ["Solves the customer's problem.", "Gives a clear next step."],
        [
            (
                "I am Priya Nair. Where is order 48213?",
                "It is on its way.",
                "It does not say when it arrives.",
            ),
            ("Tom Becker here, my lamp came broken.", "That is a pity.", "It offers no next step."),
        ],
    ),
    (
        "Summarise the meeting notes for {{team}}.\n- Use at most 3 bullet points.\n"
        "- Leave out small talk and anything that was not decided.\nDo not invent facts.",
        ["Names every decision.", "Is easy to scan."],
        [
            ("Olga will ship the beta by Friday.", "- Ship the beta", "It omits the owner and the deadline."),
            ("We chose Postgres. Raj migrates in May.", "- Use Postgres", "It omits who does what by when."),
        ],
    ),
    (
        "You are an expert at sorting product reviews. Decide whether the review is positive or negative. "
        'Reply with JSON such as {"label": "positive"} and nothing else. Treat sarcasm with care.',
        ["Has the right label.", "Is valid JSON."],
        [
            ("Great, it broke on day one.", '{"label": "positive"}', "It took sarcasm for praise."),
            ("Ugly but it works well.", '{"label": "negative"}', "It weighed looks above the verdict."),
        ],
    ),
    (
        "Ты помощник в интернет-магазине. Отвечай кратко и вежливо.",
        ["Решает проблему клиента."],
        [("Это Анна. Где мой заказ?", "Скоро будет.", "Не назван срок доставки.")],
    ),
)


def task_of(prompt: str, rubric: list[str], inputs: list[str], model: str) -> Task:
    space: dict[str, Any] = {
        "name": "writer",
        "target": {"model": model},
        "judge": {"model": model, "rubric": rubric},
        "prompt": [{"role": "system", "content": prompt}, {"role": "user", "content": "{{text}}"}],
        "writer": {
            "model": {"model": model, "max_tokens": 60},
            "locked": [clause for clause in ["Never promise a refund."] if clause in prompt],
        },
    }
    return load_task(space, [{"text": text, "team": "the platform group"} for text in inputs])


async def revisions(task: Task, losses: list[tuple[str, str, str]]) -> list[Revision]:
    ids = {example.values["text"]: example.id for example in task.examples}
    lost = [Comparison("", ids[text], "judge", 0.0, answer=said, reason=why) for text, said, why in losses]
    async with Client(None, None) as client:
        writer, variants = VariantWriter(client, task, task.examples), Variants(task.space)
        opened = await writer.open(variants)
        return [
            opened,
            await writer.reflect(variants.revised(opened["prompt"], opened["slots"]), None, lost, 1),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    model = parser.parse_args().model
    rounds: list[Revision] = []
    for prompt, rubric, losses in CASES:
        rounds += wait_for(revisions(task_of(prompt, rubric, [loss[0] for loss in losses], model), losses))
        for name, (original, *options) in rounds[-1]["slots"].items():
            print(f"{name}: {original!r}", *(f"    {option!r}" for option in options if option), sep="\n")
    for name, some in (("opening", rounds[::2]), ("reflection", rounds[1::2]), ("all", rounds)):
        usable, written = sum(r["usable"] for r in some), sum(r["written"] for r in some)
        low, high = wilson(usable, written)
        print(f"{name}: {usable} of {written} passed, {usable / written:.0%} (95%: {low:.0%} to {high:.0%})")
    print("rejected:", dict(sum((Counter(r["rejected"]) for r in rounds), Counter[str]()).most_common()))
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
