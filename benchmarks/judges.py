"""The audit on real judges' recorded verdicts: its figures, and how often it notices drift."""

import argparse
import asyncio
import contextlib
import os
import random
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import promptopt
from promptopt.auditing.anchor_audit import AnchorAudit
from promptopt.loading import load_task
from promptopt.models.client import Client
from promptopt.models.request import Reply, Request, Transport
from promptopt.scorers.chain import ScorerChain
from promptopt.spec.task import Task
from promptopt.stats.drift import OddOnes, agreement_moved
from promptopt.stats.proportions import wilson
from promptopt.store.database import open_store
from tests.simulation.replay import ROWS, RecordedJudge, read_lines, replay_space
from tests.simulation.server import serve

JUDGES = {
    "llmbar-natural": ("GPT-4", "ChatGPT", "LLaMA2"),
    "llmbar-adversarial": ("GPT-4", "ChatGPT"),
    "prd-vicuna80": ("gpt4", "bard", "vicuna-13b", "claude"),
}
CHANGES = (
    ("GPT-4", "ChatGPT", 0),
    ("ChatGPT-0301", "ChatGPT", 0),
    ("ChatGPT-0301", "ChatGPT", 0.05),
    ("GPT-4", "GPT-4", 0.05),
    ("ChatGPT", "ChatGPT", 0.05),
    ("GPT-4", "GPT-4", 0.2),
)
"""The judge before and after, and the share of replies that each flips at random."""


def report_figures(data: Path) -> None:
    print("Through a loopback endpoint: agreement, order consistency, first position, self-preference")
    for folder, names in JUDGES.items():
        for name in names:
            with serve(RecordedJudge.load(data / folder, name).reply, record=False) as endpoint:
                space = replay_space(data / folder / "pairs.jsonl", endpoint.url, f"openai/{name}")
                found = promptopt.audit(space, data=ROWS[:2], storage="sqlite://", track=False)
            anchors, own = found["anchors"], found["self_preference"]
            rates = (
                f"{anchors[key]:.3f}" for key in ("agreement", "order_consistency", "first_position_rate")
            )
            gap = f"{100 * own['gap']:+.1f}" if own else ""
            print(f"  {folder:19} {name:11}", *rates, gap, "stops a search" if found["failed"] else "")


def flipping(judge: RecordedJudge, rate: float, rng: random.Random) -> Transport:
    async def transport(request: Request) -> Reply:
        text = judge.reply(request.messages)
        flipped = {"[[A]]": "[[B]]", "[[B]]": "[[A]]"}.get(text, text)
        return Reply(flipped if rng.random() < rate else text, 1, 1)

    return transport


async def alarms(task: Task, before: Transport, after: Transport) -> bool:
    with open_store("sqlite://") as database:
        for transport in (before, after):
            async with Client(None, None, transport) as client:
                judge = ScorerChain(client, task, "audit")
                found = await AnchorAudit(task, database, judge, 0).run(
                    len(task.anchors), transport is before
                )
    return found.drift.detected


async def report_drift(folder: Path, draws: int) -> None:
    print(f"Drift alarms over {draws} draws of 50 anchors")
    task, rng = load_task(replay_space(folder / "pairs.jsonl"), ROWS[:1]), random.Random(0)
    for before, after, noise in CHANGES:
        old, new = (flipping(RecordedJudge.load(folder, name), noise, rng) for name in (before, after))
        samples = (replace(task, anchors=tuple(rng.sample(task.anchors, 50))) for _ in range(draws))
        count = sum([await alarms(sample, old, new) for sample in samples])
        low, high = wilson(count, draws)
        print(f"  {before:12} to {after:7} flips {noise:3.0%}: {count / draws:.1%} ({low:.1%} to {high:.1%})")


def report_false_alarms(folder: Path, draws: int = 20_000) -> None:
    """The two tests alone, since 200 whole audits leave a small rate's interval wide."""
    print(f"False alarms over {draws} draws of 50 anchors, with 5% of replies flipped")
    labels = {pair["id"]: pair["labels"][0] for pair in read_lines(folder / "pairs.jsonl")}
    rng = np.random.default_rng(0)
    for name in ("GPT-4", "ChatGPT"):
        verdicts = read_lines(folder / f"verdicts-{name}.jsonl")
        right = np.array(
            [[row[order] == labels[row["id"]] for order in ("a_first", "b_first")] for row in verdicts]
        )
        count = 0
        for _ in range(draws):
            # Indexed by anchor, by asking (reference, now, again) and by order.
            votes = rng.choice(right, 50, replace=False)[:, None] ^ (rng.random((50, 3, 2)) < 0.05)
            count += OddOnes.among(votes.tolist()).significant or agreement_moved(
                votes[:, :2].mean(2).tolist()
            )
        low, high = wilson(count, draws)
        print(f"  {name:12} {count / draws:.1%} ({low:.1%} to {high:.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("PROMPTOPT_TEST_DATA"))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--only", choices=("figures", "drift"))
    args = parser.parse_args()
    if args.data is None:
        parser.error("name the folder of public data with --data or PROMPTOPT_TEST_DATA")
    data = args.data.resolve()
    os.environ["OPENAI_API_KEY"] = "loopback-needs-no-key"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if args.only != "drift":
            report_figures(data)
        if args.only != "figures":
            asyncio.run(report_drift(data / "llmbar-natural", args.draws))
            report_false_alarms(data / "llmbar-natural")


if __name__ == "__main__":
    main()
