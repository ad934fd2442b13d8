"""What one run has spent, and what is assumed for the calls whose bill never came."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

FORMAT = 2
MARGIN_UNDER_A_CAP = 2
"""On the average bill, for a call that sent none. The dearest bill so far is added once."""
MARGIN_PAST_THE_LIMIT = 3
"""On the dearest bill, once a provider has billed more than the output limit allows."""

Basis = Literal[
    "billed",  # the provider counted it
    "estimated",  # a reply came with no count, so its text was measured
    "lost",  # no reply came, though the provider may have done the work
    "maybe long",  # as that, and there are signs that it ran to the output limit
    "unsent",
]


@dataclass(slots=True)
class Hold:
    """One attempt's claim on the budget."""

    purpose: str
    kind: str
    """The purpose and the model, whose calls are tallied together."""
    input_usd: float
    """As estimated from the text."""
    usd: float
    """Under a cap, the most that it should cost. Otherwise, a typical cost."""
    unproven_usd: float
    """What it might cost if the output limit turns out not to bind."""
    priced: bool
    granted: bool = False
    granted_at: float = 0.0


class Bill(NamedTuple):
    basis: Basis
    usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


class Unbilled(NamedTuple):
    calls: int = 0
    input_usd: float = 0.0
    most_usd: float = 0.0

    def plus(self, calls: int, input_usd: float, most_usd: float) -> "Unbilled":
        return Unbilled(self.calls + calls, self.input_usd + input_usd, self.most_usd + most_usd)


class _Sample(NamedTuple):
    """What replies have cost beyond their estimated input."""

    calls: int = 0
    usd: float = 0.0
    dearest: float = 0.0

    def plus(self, usd: float) -> "_Sample":
        return _Sample(self.calls + 1, self.usd + usd, max(self.dearest, usd))


@dataclass
class _Tally:
    """One model in one role. Lost calls are priced afresh as more is learnt, whichever worker lost them."""

    billed: _Sample = field(default_factory=_Sample)
    estimated: _Sample = field(default_factory=_Sample)
    unbilled: Unbilled = field(default_factory=Unbilled)
    passes_limit: bool = False

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        samples = (_Sample(*stored[name]) for name in ("billed", "estimated"))
        return cls(next(samples), next(samples), Unbilled(*stored["unbilled"]), stored["passes_limit"])

    def assumed_usd(self, capped: bool) -> float:
        sample, unbilled = self.billed if self.billed.calls else self.estimated, self.unbilled
        if not (sample.calls and unbilled.calls):
            return unbilled.most_usd
        likely = unbilled.input_usd + unbilled.calls * sample.usd / sample.calls
        if not capped:
            return likely
        high = MARGIN_UNDER_A_CAP * likely + sample.dearest
        return high if self.passes_limit else min(high, unbilled.most_usd)


@dataclass
class Account:
    calls: int = 0
    usd: float = 0.0
    """What was billed, and `assumed_usd`."""
    assumed_usd: float = 0.0
    """For the calls that count at their worst case."""
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced_calls: int = 0
    assumed_calls: int = 0
    calls_by_purpose: dict[str, int] = field(default_factory=dict)
    tallies: dict[str, _Tally] = field(default_factory=dict)
    in_flight: dict[str, dict[str, Unbilled]] = field(default_factory=dict)
    """By worker and kind."""
    began_in_format: int = FORMAT

    @classmethod
    def of(cls, document: dict[str, Any] | None) -> Self:
        if not document:
            return cls()
        fields = {"began_in_format": 1, **document}
        # Format 1 counted the calls in flight in `usd`, at their worst.
        fields["assumed_usd"] += sum(fields.pop("held", {}).values())
        fields["tallies"] = {kind: _Tally.of(tally) for kind, tally in document.get("tallies", {}).items()}
        fields["in_flight"] = {
            worker: {kind: Unbilled(*held) for kind, held in kinds.items()}
            for worker, kinds in document.get("in_flight", {}).items()
        }
        return cls(**fields)

    def document(self) -> dict[str, Any]:
        return {**vars(self), "tallies": {kind: vars(tally) for kind, tally in self.tallies.items()}}

    def estimated_usd(self, capped: bool) -> float:
        """For the calls with no bill that are not in `usd`."""
        return sum(tally.assumed_usd(capped) for tally in self.tallies.values())

    def most_usd(self, hold: Hold) -> float:
        tally = self.tallies.get(hold.kind)
        if tally and tally.passes_limit:
            return max(hold.usd, hold.input_usd + MARGIN_PAST_THE_LIMIT * tally.billed.dearest)
        return hold.usd

    def at_risk(self, hold: Hold) -> float:
        tally = self.tallies.get(hold.kind)
        proven = tally and (tally.billed.calls or tally.estimated.calls)
        return self.most_usd(hold) if proven else hold.unproven_usd

    def count(self, hold: Hold, calls: int) -> None:
        self.calls += calls
        self.unpriced_calls += 0 if hold.priced else calls
        self.calls_by_purpose[hold.purpose] = self.calls_by_purpose.get(hold.purpose, 0) + calls

    def settle(self, hold: Hold, bill: Bill, capped: bool) -> None:
        self.input_tokens += bill.input_tokens
        self.output_tokens += bill.output_tokens
        tally = self.tallies.setdefault(hold.kind, _Tally())
        beyond_input = max(0.0, bill.usd - hold.input_usd)
        if bill.basis == "unsent":
            self.count(hold, -1)
        elif bill.basis == "billed":
            self.usd += bill.usd
            if bill.input_tokens:
                tally.billed = tally.billed.plus(beyond_input)
                tally.passes_limit |= capped and bill.usd > hold.usd
        elif bill.basis == "maybe long" and capped:
            self.assumed_calls += 1
            self.assumed_usd += self.most_usd(hold)
            self.usd += self.most_usd(hold)
        else:
            self.assumed_calls += 1
            tally.unbilled = tally.unbilled.plus(1, hold.input_usd, max(hold.usd, bill.usd))
            if bill.basis == "estimated":
                tally.estimated = tally.estimated.plus(beyond_input)

    def lose(self, worker: str) -> None:
        """What a dead worker had in flight was lost, and nobody waits for it."""
        for kind, lost in self.in_flight.pop(worker).items():
            tally = self.tallies.setdefault(kind, _Tally())
            tally.unbilled = tally.unbilled.plus(*lost)
            self.assumed_calls += lost.calls
