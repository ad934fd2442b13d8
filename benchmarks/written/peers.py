"""GEPA with its own reflection, and MIPROv2 with its own proposer, on the same writer, target and judge."""

import logging
import random
import re
from contextlib import suppress
from statistics import fmean
from typing import Any

import gepa
import numpy as np

from benchmarks.peers.arena import OutOfCalls
from benchmarks.peers.genetic import Silent
from benchmarks.peers.mipro import dspy
from benchmarks.written.tasks import Achieved
from promptopt.stats.length import length_term
from tests.simulation.rules import RuleWorld

GEPA_SETUPS = ((3, 30), (12, 30), (12, 80), (24, 50))
"""Rows to reflect on, and to validate on."""
MIPRO_SETUPS = ((6, 4, 30), (12, 8, 30), (6, 16, 30))
"""Candidates, demonstrations, and rows to validate on."""
MOST_IDLE_EVALUATIONS = 100


class Arena:
    """Counts calls as a cache would. A peer's pick at any budget is its best on the validation rows."""

    def __init__(self, world: RuleWorld, budget: int, validation_rows: int) -> None:
        self.world, self.calls = world, 0
        rows = random.Random(world.seed).sample(range(world.row_count), world.row_count)
        self.validation, self.train = rows[:validation_rows], rows[validation_rows:]
        self._budget, self._labels = budget, [row["label"] for row in world.rows()]
        self._scored: dict[tuple[str, int], tuple[float, str, str]] = {}
        self._picks, self._best, self._idle = [(0, world.prompt)], -np.inf, 0

    def spend(self, calls: int) -> None:
        if self.calls >= self._budget:
            raise OutOfCalls
        self.calls += calls

    def evaluate(self, prompt: str, rows: list[int]) -> list[tuple[float, str, str]]:
        """Each row's score, answer and feedback. An evaluation that starts within the budget may finish."""
        before = self.calls
        self.spend(0)
        found = [self._score(prompt, row) for row in rows]
        self._idle = self._idle + 1 if self.calls == before else 0
        if self._idle > MOST_IDLE_EVALUATIONS:
            raise OutOfCalls
        if set(rows) == set(self.validation) and (mean := fmean(one[0] for one in found)) >= self._best:
            self._best = mean
            self._picks.append((before, prompt))
        return found

    def achieved(self, calls: int) -> Achieved:
        return Achieved.by(self.world, [prompt for began, prompt in self._picks if began < calls][-1], calls)

    def _score(self, prompt: str, row: int) -> tuple[float, str, str]:
        if (prompt, row) in self._scored:
            return self._scored[prompt, row]
        world, answer = self.world, self.world.answer(prompt, row)
        self.calls += 1
        if world.scored_by == "labels":
            score = float(answer == self._labels[row])
            feedback = "" if score else f"The right answer is: {self._labels[row]}"
        elif world.scored_by == "metric":
            score, feedback = float(not world.broken_in(answer)), world.reason(answer)
        elif prompt == world.prompt:
            score, feedback = 0.5, world.reason(answer)
        else:
            # Both orders, less the true taste for length. The reason against its own answer is free.
            ours, theirs = world.outcome(answer), world.outcome(self._score(world.prompt, row)[1])
            votes = world.judge.prefers_first(ours, theirs) + (not world.judge.prefers_first(theirs, ours))
            bias = world.judge.length_bias * float(
                length_term(ours.length, theirs.length) / length_term(2, 1)
            )
            score, feedback = votes / 2 - bias, world.reason(answer)
            self.calls += 2
        return self._scored.setdefault((prompt, row), (score, answer, feedback))


class _GepaAdapter:
    propose_new_texts = None

    def __init__(self, arena: Arena) -> None:
        self._arena = arena

    def evaluate(self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False) -> Any:
        found = self._arena.evaluate(candidate["system"], batch)
        traces = [
            {"Input": self._arena.world.question(row), "Output": answer, "Feedback": feedback}
            for row, (_, answer, feedback) in zip(batch, found, strict=True)
        ]
        return gepa.EvaluationBatch(batch, [one[0] for one in found], traces if capture_traces else None)

    def make_reflective_dataset(self, candidate: Any, batch: Any, components: list[str]) -> Any:
        return {"system": batch.trajectories}

    def reflect(self, request: str) -> str:
        self._arena.spend(1)
        _, prompt, _, cases, *_ = request.split("```")
        feedback = " ".join(re.findall(r"## Feedback\n(.*)", cases))
        return f"```\n{self._arena.world.rewrite(prompt.strip(), feedback, self._arena.calls)}\n```"


def run_gepa(world: RuleWorld, budget: int, setup: tuple[int, ...]) -> Arena:
    arena = Arena(world, budget, setup[1])
    adapter = _GepaAdapter(arena)
    with suppress(OutOfCalls):
        gepa.optimize(
            seed_candidate={"system": world.prompt},
            trainset=arena.train,
            valset=arena.validation,
            adapter=adapter,
            reflection_lm=adapter.reflect,
            reflection_minibatch_size=setup[0],
            skip_perfect_score=world.scored_by != "judge",
            max_metric_calls=100 * budget,
            track_best_outputs=False,
            logger=Silent(),
            seed=world.seed,
        )
    return arena


class _Served(dspy.Adapter):
    """Answers DSPy's calls in place of a model. A demonstration teaches the target its rule outright."""

    def __init__(self, arena: Arena) -> None:
        super().__init__()
        self._arena, self._world = arena, arena.world

    def prompt(self, instructions: str, demos: list[Any]) -> str:
        shown = {demo["label"] for demo in demos}
        return "\n".join(
            [instructions, *(rule.sentence() for rule in self._world.rules if rule.code in shown)]
        )

    def __call__(self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: Any) -> Any:
        if "label" in signature.output_fields:
            row = int(re.findall(r"\d+", inputs["question"])[0])
            return [{"label": self._arena.evaluate(self.prompt(signature.instructions, demos), [row])[0][1]}]
        self._arena.spend(1)
        # Its summaries pass on every label that they were shown, and the writer takes each for evidence.
        seen = [rule.code for rule in self._world.rules for _ in range(str(inputs).count(rule.code))]
        text = " ".join(seen) or "Nothing."
        if "proposed_instruction" in signature.output_fields:
            feedback = " ".join(f"right answer is: {code}" for code in seen)
            text = self._world.rewrite(self._world.prompt, feedback, self._arena.calls)
        return [dict.fromkeys(signature.output_fields, text)]


class _Mipro(dspy.MIPROv2):
    """Only its evaluation is replaced, by the arena's, which is the same but counts calls."""

    evaluate: Any

    def _optimize_prompt_parameters(self, program: Any, options: Any, demos: Any, _: Any, *rest: Any) -> Any:
        return super()._optimize_prompt_parameters(program, options, demos, self.evaluate, *rest)


def run_mipro(world: RuleWorld, budget: int, setup: tuple[int, ...]) -> Arena:
    """For labels alone: its proposer reads labelled rows, and never a judge's or a metric's feedback."""
    candidates, demos, validation_rows = setup
    arena, rows, unused = Arena(world, budget, validation_rows), world.rows(), dspy.LM("openai/unused")
    served = _Served(arena)

    def evaluate(program: Any, devset: list[int], **_: Any) -> Any:
        found = arena.evaluate(served.prompt(program.signature.instructions, program.demos), devset)
        return dspy.Prediction(score=100 * fmean(one[0] for one in found))

    logging.getLogger("dspy").setLevel(logging.CRITICAL)
    logging.getLogger("optuna.study._optimize").disabled = True
    optimiser = _Mipro(
        lambda gold, answer, trace=None: gold.label == answer.label,
        *(unused, unused, None, 1, demos),
        auto=None,
        num_candidates=candidates,
        seed=world.seed,
    )
    optimiser.evaluate = evaluate
    with dspy.context(lm=unused, adapter=served), suppress(OutOfCalls):
        optimiser.compile(
            dspy.Predict(dspy.Signature("question -> label", world.prompt)),
            trainset=[dspy.Example(**rows[row]).with_inputs("question") for row in arena.train],
            valset=arena.validation,
            num_trials=60,
            minibatch=False,
            program_aware_proposer=False,
        )
    return arena
