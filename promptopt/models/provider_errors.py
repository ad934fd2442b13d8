"""Sorting the errors that come through litellm by what should happen next."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptopt.models.failures import Failure, Kind
from promptopt.spec.redaction import redact

_LONGEST_CAUSE = 400
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low|billing_hard_limit|RequestsPerDay")
_WRONG_KEY = re.compile(r"API_KEY_INVALID|API key not valid")
_TOO_LONG = re.compile(r"context_length_exceeded|maximum context length|exceeds the context length")
_FILTERED = re.compile(r"content_filter|content_policy_violation|input was flagged")
# Gemini states its wait in the body, and words a limit by the minute as OpenAI does a spent quota.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+s)"')
_GATEWAY_GAVE_UP = (408, 504, 524)


def failure_of(error: Exception) -> Failure:
    """litellm files dropped connections under 500 and unreadable replies under 422, so look at the causes."""
    causes = {type(cause).__name__: cause for cause in _chain(error)}
    if response := getattr(causes.get("HTTPStatusError"), "response", None):
        return _from_response(response, error)
    words = _brief(str(error).partition("\nTraceback")[0])
    if "ConnectError" in causes:
        return Failure("transient", f"cannot connect ({_brief(str(causes['ConnectError']))})")
    if "Timeout" in causes:
        return Failure("timeout", "timed out", maybe_billed=True)
    if "AuthenticationError" in causes:
        return Failure("fatal", f"no usable key: {words}")
    if getattr(error, "status_code", None) == 400:
        return Failure("rejected", words)
    return Failure("transient", f"no readable reply: {words}", maybe_billed=True)


def _from_response(response: Any, error: Exception) -> Failure:
    status, body, headers = response.status_code, response.text, dict(response.headers)
    if delay := _RETRY_DELAY.search(body):
        headers.setdefault("retry-after", delay[1])
    kind, meaning = _sorted(status, body, type(error).__name__)
    cause = f"{meaning} (HTTP {status}: {_brief(_message(body))})"
    return Failure(kind, cause, maybe_billed=status in _GATEWAY_GAVE_UP, headers=headers)


def _sorted(status: int, body: str, litellm_name: str) -> tuple[Kind, str]:
    if status in (503, 529):
        return "overloaded", "overloaded or unavailable"
    if status >= 500 or status in (408, 409):
        return "transient", "server error"
    if status == 402 or _NO_CREDIT.search(body):
        return "fatal", "the quota or credit is spent"
    if status == 401 or _WRONG_KEY.search(body):
        return "fatal", "the API key was refused"
    if status == 413 or litellm_name == "ContextWindowExceededError" or _TOO_LONG.search(body):
        return "overflow", "too long"
    if litellm_name == "ContentPolicyViolationError" or _FILTERED.search(body):
        return "filtered", "content filter"
    # No wait helps a request that is alone over the limit of tokens a minute.
    if status == 429 and "Request too large" not in body:
        return "throttled", "rate limit"
    if status in (403, 404):
        return "denied", "access was denied" if status == 403 else "no such model or address"
    return "rejected", "the request was rejected"


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _message(body: str) -> str:
    try:
        error = json.loads(body)["error"]
        return str(error if isinstance(error, str) else error["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return body


def _brief(words: str) -> str:
    """One line with no key and no escape code. Keys go first, since a cut could leave half of one."""
    line = " ".join(redact(words).split())[:_LONGEST_CAUSE]
    return "".join(filter(str.isprintable, line))
