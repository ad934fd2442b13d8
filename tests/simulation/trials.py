"""Trials with no client and no store, for the real search loop."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from promptopt.records import Comparison, Proposal
from promptopt.samplers.loop import run_trials
from promptopt.samplers.planner import Planner


@dataclass
class SimulatedTrials:
    planner: Planner
    score: Callable[[Proposal], list[Comparison]]
    earlier: Sequence[Proposal] = ()
    """Trials that are taken as stored."""
    proposals: list[Proposal] = field(default_factory=list)
    _pending: deque[tuple[Proposal, list[Comparison]]] = field(default_factory=deque)

    def run(self, until: Callable[[], bool]) -> str:
        """May be called again, to go on."""
        self._until = until
        return asyncio.run(run_trials(self.planner, self))

    @property
    def pairs(self) -> int:
        return sum(len(proposal.draws) for proposal in self.proposals)

    @property
    def running(self) -> int:
        return len(self._pending)

    def has_room(self) -> bool:
        return True

    def stored(self, number: int) -> Proposal | None:
        return self.earlier[number] if number < len(self.earlier) else None

    def limit(self, number: int) -> str | None:
        return "spent" if self._until() else None

    async def start(self, proposal: Proposal) -> None:
        self.proposals.append(proposal)
        self._pending.append((proposal, self.score(proposal)))

    async def finish_oldest(self) -> tuple[Proposal, list[Comparison]]:
        return self._pending.popleft()
