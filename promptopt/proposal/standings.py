"""The pooled model's view of each tried candidate and each option, for people to read."""

from collections.abc import Callable

import numpy as np

from promptopt.proposal.evidence import Evidence, Tally
from promptopt.proposal.goal import objective_gain
from promptopt.records import Choices
from promptopt.results import OptionEffect, Prompt, Trial
from promptopt.spec.space import Objective
from promptopt.spec.variants import Variants
from promptopt.stats.pooled import Pooled

TWO_SIDED_95 = 1.96
RAW_PRIOR_PAIRS = 12
"""Pairs at 0.5 added to a raw win rate before ranking, so that a lucky four do not lead."""
RAW_LEAD = 0.03


def trials_of(
    model: Pooled, evidence: Evidence, objective: Objective, prompt_of: Callable[[Choices], Prompt]
) -> list[Trial]:
    if not evidence.tallies:
        return []
    tried = np.array(list(evidence.tallies), dtype=np.intp)
    forecast = model.forecast(tried)
    errors = TWO_SIDED_95 * np.sqrt(model.quality.variance(model.design.one_hot(tried)))
    alike: dict[str, list[int]] = {}
    for place, choices in enumerate(evidence.tallies):
        alike.setdefault(prompt_of(choices).id, []).append(place)
    entries = list(evidence.tallies.items())
    trials = []
    for places in alike.values():
        choices, tally = entries[places[0]]
        tally = sum((entries[place][1] for place in places[1:]), tally)
        win_rate = float(np.clip(0.5 + forecast.edge[places[0]], 0, 1))
        cost_ratio = float(forecast.cost_ratio[places[0]])
        value, error = win_rate - objective.cost_weight * (cost_ratio - 1), float(errors[places[0]])
        trials.append(
            Trial(
                number=evidence.first_trial[choices],
                prompt=prompt_of(choices),
                win_rate=win_rate,
                cost_ratio=cost_ratio,
                objective=value,
                interval=(value - error, value + error),
                **measured(tally),
            )
        )
    return sorted(trials, key=lambda trial: -trial.objective)


def measured(tally: Tally) -> dict:
    return {
        "pairs": tally.pairs,
        "raw_win_rate": tally.score / tally.pairs,
        "length_ratio": tally.length / tally.baseline_length if tally.baseline_length else 1.0,
        "flip_rate": tally.flips / tally.judged if tally.judged else None,
        "first_position_rate": tally.first_position / tally.judged if tally.judged else None,
    }


def overturned_among(trials: list[Trial], model: Pooled, objective: Objective) -> Trial | None:
    """The raw leader, when it is length or cost, not luck, that put it behind."""
    if not trials:
        return None
    best = trials[0]
    leader = max(trials, key=lambda t: (t.raw_win_rate - 0.5) * t.pairs / (t.pairs + RAW_PRIOR_PAIRS))

    def raw(trial: Trial) -> float:
        return trial.win_rate + model.quality.slope * float(np.tanh(np.log(max(trial.length_ratio, 1e-9))))

    rival_raw, rival = (raw(best), best.objective) if best.objective > 0.5 else (0.5, 0.5)
    ahead = min(raw(leader), leader.raw_win_rate) > rival_raw + RAW_LEAD
    return leader if ahead and leader.objective < rival else None


def effects_of(model: Pooled, evidence: Evidence, variants: Variants) -> list[OptionEffect]:
    named = [
        (slot, name, option, text)
        for slot, (name, texts) in enumerate(variants.dimensions.items())
        for option, text in enumerate(texts)
        if option
    ]
    points = np.zeros((len(named), len(variants.dimensions)), dtype=np.intp)
    for point, (slot, _, option, _) in zip(points, named, strict=True):
        point[slot] = option
    gains = objective_gain(variants.space.objective, model.forecast(points)).tolist()
    errors = (TWO_SIDED_95 * np.sqrt(model.quality.variance(model.design.one_hot(points)))).tolist()
    pairs = evidence.option_pairs()
    return [
        OptionEffect(
            slot=name,
            option=text,
            effect=gain,
            interval=(gain - error, gain + error),
            pairs=pairs[slot, option],
        )
        for (slot, name, option, text), gain, error in zip(named, gains, errors, strict=True)
    ]
