"""The ask/tell loop over the user's own options. A resume and every worker run this same loop."""

from collections.abc import Sequence
from itertools import count
from typing import Protocol

from promptopt.records import Comparison, Proposal
from promptopt.samplers.planner import Planner


class Trials(Protocol):
    """Runs trials side by side, and gives them back in the order in which they began."""

    @property
    def running(self) -> int: ...

    def has_room(self) -> bool:
        """Whether the budget would see one more trial through, beside those that are running."""

    def stored(self, number: int) -> Proposal | None:
        """The trial that an earlier command or another worker ran under this number."""

    def limit(self, number: int) -> str | None:
        """Why this trial may not begin."""

    async def start(self, proposal: Proposal) -> None: ...

    async def finish_oldest(self) -> tuple[Proposal, Sequence[Comparison]] | None:
        """None when the budget refused it."""


async def run_trials(planner: Planner, trials: Trials) -> str:
    """Returns why the trials ended. Results are told in a fixed order, so timing changes no proposal."""

    async def tell_oldest() -> None:
        if finished := await trials.finish_oldest():
            planner.tell(*finished)

    reason = None
    for number in count(planner.asked):
        while trials.running and (trials.running >= planner.lag or not trials.has_room()):
            await tell_oldest()
        proposal = trials.stored(number)
        if proposal is None and not (reason := trials.limit(number) or planner.reason_to_stop()):
            proposal = planner.propose(number)
        if proposal is None:
            break
        planner.expect(proposal)
        await trials.start(proposal)
    while trials.running:
        await tell_oldest()
    return reason or "every variant had been tried"
