"""The search's own gates, as a filter for answers in production."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ValidationError

from promptopt.bridge import wait_for
from promptopt.errors import CallFailed, InputError, ProviderDown
from promptopt.models.client import Client
from promptopt.models.endings import ending_of
from promptopt.models.request import Request, Transport
from promptopt.records import Answer
from promptopt.scorers.gates import FreeGates, Reason
from promptopt.scorers.judge import short_form, wire
from promptopt.spec.space import Gates, Judge, Model

if TYPE_CHECKING:
    from promptopt.loading import SpaceLike


@dataclass(frozen=True, slots=True)
class GateResult:
    """True when the answer may go out."""

    passed: bool
    reasons: tuple[Reason, ...] = ()
    """Why it was blocked. One that passed unchecked has the reason `model_down`."""

    def __bool__(self) -> bool:
        return self.passed


class Gate:
    """Blocks an answer that is empty, cut off, in the wrong language or format, or plainly rude.

    Rudeness is checked only with a `model`, by one call for an answer that passed the rest. If that
    gives no verdict within `timeout` seconds, `when_down` says what happens. Nothing is stored.
    """

    def __init__(
        self,
        *,
        language: str | None = None,
        format: Literal["json"] | None = None,
        pattern: str | None = None,
        json_schema: Mapping[str, Any] | None = None,
        model: str | Model | Mapping[str, Any] | None = None,
        when_down: Literal["block", "pass"] = "block",
        timeout: float = 10,
        transport: Transport | None = None,
    ) -> None:
        if when_down not in ("block", "pass"):
            raise InputError(f'Gate: when_down must be "block" or "pass", and is {when_down!r}.')
        try:
            self._free = FreeGates(Gates(language=language, format=format, pattern=pattern), json_schema)
            settings = {"model": model} if isinstance(model, str) else dict(model or {})
            self._model = Judge(**settings | {"rubric": [wire.RUDE_QUESTION]}) if settings else None
        except ValidationError as error:
            mistake = error.errors()[0]
            raise InputError(f"Gate: {mistake['loc'][0]}: {mistake['msg']}.") from None
        self.when_down = when_down
        self._timeout = timeout
        self._transport = transport
        if self._model:
            Client(None, None, transport).check([self._model])
        if self._model and self._model.is_local and not transport:
            from promptopt.models import local

            # A download would outlast the time-out of the first check.
            wait_for(local.prepare(self._model))

    @classmethod
    def from_space(cls, space: "SpaceLike", **options: Any) -> Self:
        """The gates that the space's searches apply. `options` are those of `Gate`."""
        from promptopt.loading import load_space

        loaded = load_space(space)
        return cls(**{**dict(loaded.gates), "json_schema": loaded.target.json_schema, **options})

    def check(self, answer: str | None, *, finish_reason: str | None = None) -> GateResult:
        """Pass on the provider's `finish_reason`: the text alone cannot show that it was cut off."""
        free = self._check_free(answer, finish_reason)
        return wait_for(self._check_manners(self._model, answer or "")) if free and self._model else free

    async def check_async(self, answer: str | None, *, finish_reason: str | None = None) -> GateResult:
        free = self._check_free(answer, finish_reason)
        return await self._check_manners(self._model, answer or "") if free and self._model else free

    def _check_free(self, text: str | None, finish_reason: str | None) -> GateResult:
        ending = ending_of(finish_reason)
        refusal = (finish_reason or "").lower() if ending == "refused" else None
        reasons = self._free.failures(Answer(text or "", cut_off=ending == "cut_off", refusal=refusal))
        if ending == "broken":
            reasons.insert(0, Reason("cut_off", f"it is not known to be complete ({finish_reason})"))
        return GateResult(not reasons, tuple(reasons))

    async def _check_manners(self, model: Judge, text: str) -> GateResult:
        if model.is_local:
            request = short_form.must_request(model, "", wire.RUDE_QUESTION, text)
        else:
            request = Request(model, wire.rudeness_messages(text), "gate")
        try:
            # A client that has seen an outage gives up for good, so each check has its own.
            async with asyncio.timeout(self._timeout), Client(None, None, self._transport) as client:
                reply = await client.complete(request)
        except TimeoutError:
            return self._unchecked(f"no reply within {self._timeout:g} s")
        except (CallFailed, ProviderDown) as error:
            return self._unchecked(str(error))
        if reply.refusal:
            # The text itself caused this, so it is no outage that `when_down` could wave through.
            return GateResult(False, (Reason("refused", f"the model would not read it ({reply.refusal})"),))
        rude = short_form.read_must(reply) if model.is_local else wire.read_yes(reply)
        if rude is None:
            return self._unchecked("the model's reply held no verdict")
        return GateResult(False, (Reason("rude", "it is plainly rude"),)) if rude else GateResult(True)

    def _unchecked(self, why: str) -> GateResult:
        outcome = "passed" if self.when_down == "pass" else "was blocked"
        detail = f"rudeness could not be checked, so the answer {outcome}: {why}"
        return GateResult(self.when_down == "pass", (Reason("model_down", detail),))
