"""A decision in plain words."""

from promptopt.decision.doubts import length_shift
from promptopt.decision.rule import Look

SETTLE = "A person's blind labels can settle it."


def explain(look: Look, saving_per_thousand: float | None) -> str:
    """What the holdout showed, and why that gives this decision."""
    match look.finding:
        case "holds":
            return _holds(look, saving_per_thousand)
        case "one_reply":
            return (
                "The finalist gave one fixed reply to every held-out input, and the baseline did not. "
                "A judge can be fooled by that, so it cannot win."
            )
        case "not_cheaper":
            return f"The finalist is not cheaper: on the holdout it costs {_cost(look)}."
        case "only_longer" if look.cut:
            evidence = look.evidence
            return (
                f"On {evidence.rows:,} held-out rows the finalist wins {evidence.raw.value:.0%}, but it is "
                f"only longer. Its answers are {evidence.length_ratio:.2f} times as long as the baseline's. "
                f"With both cut to equal length it wins {look.cut.raw.value:.0%}, at {_cost(look)}."
            )
        case "failed_rows":
            return (
                f"{_scores(look)} But it gave no answer in {1 - look.evidence.answered.value:.0%} of pairs, "
                "and with those counted as losses it is behind."
            )
        case "within_noise":
            lead = "It may be cheaper and no worse" if look.for_savings else "It is ahead"
            caveat = "" if look.leads_strictly else ", though at best as a result that needs review"
            return (
                f"{_scores(look)} {lead}, but within noise. "
                f"About {look.rows_to_settle:,} more held-out rows would settle it{caveat}."
            )
        case "behind":
            return f"{_scores(look)} {_shortfall(look)}, so keep the baseline."
    return f"{_scores(look)} {_doubt(look)} {SETTLE}"


def _holds(look: Look, saving_per_thousand: float | None) -> str:
    if look.for_savings:
        saving = f"{1 - look.evidence.cost_ratio.value:.0%} of the cost"
        if saving_per_thousand is not None:
            saving += (
                f", or ${saving_per_thousand:,.{2 if saving_per_thousand >= 0.1 else 4}f} a thousand requests"
            )
        claim = f"It saves {saving}, and is no worse within the margin"
    else:
        claim = "It is better than the baseline"
    cut = " It also holds with both answers cut to equal length." if look.cut else ""
    credit = "shorter" if look.for_savings else "shorter or cheaper"
    return (
        f"{_scores(look)} {claim}: with no credit for being {credit}, its lower bound is "
        f"{look.strict_bound:.1%}, above the {look.strict_floor:.1%} needed.{cut}"
    )


def _shortfall(look: Look) -> str:
    if look.for_savings:
        return f"That is not above the {look.floor:.0%} that the margin allows"
    return (
        "That gain does not pay for its cost" if look.evidence.controlled.value > 0.5 else "That is no better"
    )


def _doubt(look: Look) -> str:
    longer = f"Its answers are {look.evidence.length_ratio:.2f} times as long as the baseline's"
    if look.finding == "mostly_one_reply":
        return "But it gave the same reply to most inputs, unlike the baseline, and that can fool a judge."
    if look.finding == "noisy_judge":
        return (
            "That is within the margin, but the judge changed its verdict with the order so often that "
            "it could have missed a larger loss."
        )
    if look.finding == "length_unclear":
        return f"{longer}. It holds at full length and cut to equal length, but not under length control."
    if look.finding == "only_full_length":
        if look.cut is None:
            return f"{longer}, and the budget ended before they could be judged at equal length."
        return (
            f"{longer}, and it holds only at full length: with both cut to equal length it wins "
            f"{look.cut.raw.value:.0%}, which does not rule out a gain from length alone."
        )
    if look.controlled.lower(look.alpha) > look.floor:
        return f"{longer}, and it holds only with credit for being shorter, which may be a real loss."
    credit = "shorter and cheaper" if length_shift(look.pairs) < 0 else "cheaper"
    return f"It holds only with credit for being {credit}. To test for a saving, set objective.goal: cheaper."


def _scores(look: Look) -> str:
    evidence = look.evidence
    raw, controlled = f"{evidence.raw.value:.0%}", f"{evidence.controlled.value:.0%}"
    rate = raw if raw == controlled else f"{controlled} after length control ({raw} before)"
    return f"On {evidence.rows:,} held-out rows the finalist wins {rate}, at {_cost(look)}."


def _cost(look: Look) -> str:
    return f"{look.evidence.cost_ratio.value:.2f} times the baseline's cost"
