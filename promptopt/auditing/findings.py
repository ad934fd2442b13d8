"""What an audit found. docs/judge.md says what each figure means."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from promptopt.stats.agreement import Measure

UNMEASURED = Measure()


class Agreement(NamedTuple):
    n: int
    available: int
    missing: int
    sources: Mapping[str, int]
    agreement: Measure
    kappa: Measure
    labeller_agreement: Measure
    longer_agreement: Measure
    order_consistency: Measure
    first_position_rate: Measure


class LengthBias(NamedTuple):
    judge_prefers_longer: Measure
    labellers_prefer_longer: Measure
    gap: Measure


class SelfPreference(NamedTuple):
    writers: Sequence[str]
    judge_win_rate: Measure
    labellers_win_rate: Measure
    gap: Measure


class Drift(NamedTuple):
    reference: Literal["none", "stored", "accepted", "compared"]
    detected: bool = False
    findings: Sequence[str] = ()
    causes: Sequence[str] = ()
    changed: Measure = UNMEASURED
    repeat_noise: Measure = UNMEASURED
    agreement_before: Measure = UNMEASURED
    agreement_now: Measure = UNMEASURED


class Probe(NamedTuple):
    win_rate: Measure
    win_rate_in_search: Measure


class BlindSpot(NamedTuple):
    prefers_wrong: Measure
    prefers_wrong_in_search: Measure
    prefers_target_errors: Measure
    passes_target_errors: Measure
    passes_copied_input: Measure
    target_accuracy: Measure
    judge_accuracy: Measure
    weaker_than_target: bool


class Audit(NamedTuple):
    anchors: Agreement
    length: LengthBias
    self_preference: SelfPreference | None
    drift: Drift
    failed: str | None
    """Why a search must not go on with this judge."""
    disagreements: Sequence[Mapping[str, str]]
    probes: Mapping[str, Probe] = {}
    blind_spot: BlindSpot | None = None
    probes_skipped: str | None = None


def as_json(value: Any) -> Any:
    """A measure `x` becomes `x`, `x_interval` and `x_n`."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if not isinstance(value, Mapping):
        return list(map(as_json, value)) if isinstance(value, list | tuple) else value
    flat: dict[str, Any] = {}
    for name, part in value.items():
        if isinstance(part, Measure):
            flat |= {name: part.value, f"{name}_interval": as_json(part.interval), f"{name}_n": part.n}
        else:
            flat[name] = as_json(part)
    return flat
