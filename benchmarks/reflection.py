"""A simulated task whose one useful instruction can be learned only from the judge's reasons.

python -m benchmarks.reflection [--seeds 20]
"""

import argparse
import contextlib
import random
import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import promptopt
from promptopt.models.prices import estimate_tokens
from promptopt.models.request import Reply, Request
from promptopt.records import digest
from tests.simulation.world import SHOWN_ANSWERS, Outcome, World, outcome_of, text_of

PROMPT = "You answer questions about parcels. Be polite. Keep the answer short."
DETAILS = ("deadline", "price", "weight", "carrier", "depot", "insurance")
TRUE_GAIN = 0.67
"""With the needed instruction, a prompt truly wins 75% of rows."""
TELLING_SHARE = 0.5
"""Of the judge's reasons. The others name a detail that makes no difference."""
COMPLAINT = re.compile(r"lacks the (\w+)")


@dataclass(frozen=True)
class HiddenNeed:
    """The simulated writer knows nothing of the need. It turns the commonest complaint into a rule."""

    seed: int = 0
    gives_reasons: bool = True
    writer_requests: list[Request] = field(default_factory=list)

    @property
    def needed(self) -> str:
        return f"State the {DETAILS[self.seed % len(DETAILS)]}."

    def search(self, reflections: int) -> promptopt.Result:
        world = World([], row_count=300, seed=self.seed)
        prompt = [{"role": "system", "content": PROMPT}, {"role": "user", "content": "{{question}}"}]
        space: dict[str, Any] = world.space(
            prompt=prompt, writer={"reflections": reflections}, budget={"calls": 3000}
        )
        return promptopt.search(space, data=world.rows(), transport=self.transport, track=False)

    def is_found(self, result: promptopt.Result) -> bool:
        return result.winner is not None and self.needed in result.winner.messages[0]["content"]

    async def transport(self, request: Request) -> Reply:
        rng = random.Random(digest(self.seed, request.messages, request.sample))
        asked = request.messages[-1]["content"]
        if request.purpose == "writer":
            self.writer_requests.append(request)
            text = self._written(asked, rng)
        elif shown := SHOWN_ANSWERS.search(asked):
            text = self._verdict(shown[1], shown[2], rng)
        else:
            gain = TRUE_GAIN * (self.needed in request.messages[0]["content"])
            text = text_of(Outcome(gain + rng.gauss(0, 0.5**0.5), round(400 * rng.lognormvariate(0, 0.25))))
        return Reply(text, estimate_tokens(request.messages), len(text) // 4)

    def _written(self, asked: str, rng: random.Random) -> str:
        if complaints := COMPLAINT.findall(asked):
            return f"State the {Counter(complaints).most_common(1)[0][0]}."
        return f"{rng.choice(['Be', 'Stay', 'Sound'])} {rng.choice(['calm', 'warm', 'plain', 'kind'])}."

    def _verdict(self, first: str, second: str, rng: random.Random) -> str:
        vote = World([], seed=self.seed).prefers_first(outcome_of(first), outcome_of(second))
        needed = DETAILS[self.seed % len(DETAILS)]
        detail = needed if rng.random() < TELLING_SHARE else rng.choice([d for d in DETAILS if d != needed])
        reason = f"The weaker answer lacks the {detail}. " if self.gives_reasons else ""
        return reason + ("[[A]]" if vote else "[[B]]")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    for name, reflections, gives_reasons in (
        ("reflection", 3, True),
        ("no reflection", 0, True),
        ("reflection, but a judge that gives no reasons", 3, False),
    ):
        found = confirmed = 0
        for seed in range(seeds):
            task = HiddenNeed(seed, gives_reasons)
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                result = task.search(reflections)
            found += task.is_found(result)
            confirmed += result.decision == "confirmed"
        print(f"{name}: found in {found} of {seeds} simulated searches, confirmed in {confirmed}", flush=True)


if __name__ == "__main__":
    main()
