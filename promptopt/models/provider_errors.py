"""Sorting the errors that come through litellm by what should happen next."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptopt.models.failures import Failure, Kind
from promptopt.spec.redaction import redact

_LONGEST_CAUSE = 400
_NO_CREDIT = re.compile(
    r"insufficient[_ ](?:quota|balance)|credit balance is too low|billing_hard_limit|RequestsPerDay"
    r"|spend(?:ing)?[ _](?:limit|cap)|API usage limits|Budget has been exceeded|Key limit exceeded",
    re.IGNORECASE,
)
_WRONG_KEY = re.compile(r"API_KEY_INVALID|API key not valid|invalid_api_key|Incorrect API key")
_OUTPUT_SPENT = re.compile(r"max_tokens or model output limit was reached")
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|size|limit)[ _](?:has been |is |was )?exceeded|exceed_context"
    r"|(?:exceed\w*|longer than|larger than|greater than|beyond|overflows?) [^.\"]{0,60}?"
    r"(?:context(?! deadline| cancel)|model.s max|model token limit"
    r"|max\w*[ _](?:model|input|prompt|sequence|seq))"
    r"|maximum (?:context|prompt) length|(?:prompt|input|messages?) (?:is |are )?too long"
    r"|`inputs`[^.]{0,40}must (?:be <=|have less than)|range of input length"
    r"|too many (?:input tokens|tokens:)|reduce the length of the messages|context the overflows",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|input was flagged|data_inspection_failed")
# Gemini states its wait in the body, and words a limit by the minute as OpenAI does a spent quota.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+s)"')
_GATEWAY_GAVE_UP = (408, 504, 524)
_OVERLOADED = (498, 503, 529)


def failure_of(error: Exception, body: Any) -> Failure:
    """litellm files dropped connections under 500 and unreadable replies under 422, so look at the causes."""
    causes = {type(cause).__name__: cause for cause in _chain(error)}
    if response := getattr(causes.get("HTTPStatusError"), "response", None):
        return _from_status(response.status_code, response.text, dict(response.headers), error)
    words = _brief(str(error).partition("\nTraceback")[0])
    if "ConnectError" in causes:
        return Failure("transient", f"cannot connect ({_brief(str(causes['ConnectError']))})")
    if "Timeout" in causes:
        return Failure("timeout", "timed out")
    # A gateway that has already sent its 200 can report an error only in the body.
    if inner := _inner_error(body):
        return _from_status(*inner, {}, error)
    if "AuthenticationError" in causes:
        return Failure("fatal", f"no usable key: {words}")
    if getattr(error, "status_code", None) == 400:
        return Failure("rejected", words)
    return Failure("transient", f"no readable reply: {words}", maybe_billed=True)


def _inner_error(body: Any) -> tuple[int, str] | None:
    try:
        error = json.loads(body)["error"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    code = str(error.get("code")) if isinstance(error, dict) else ""
    status = int(code) if code.isdecimal() else 429 if "rate_limit" in str(error) else 500
    return (status, json.dumps({"error": error})) if error else None


def _from_status(status: int, body: str, headers: dict[str, str], error: Exception) -> Failure:
    if delay := _RETRY_DELAY.search(body):
        headers.setdefault("retry-after", delay[1])
    kind, meaning = _sorted(status, body, "retry-after" in headers, type(error).__name__)
    return Failure(
        kind,
        f"{meaning} (HTTP {status}: {_brief(_message(body))})",
        maybe_billed=kind in ("transient", "output_spent"),
        timed_out=status in _GATEWAY_GAVE_UP,
        headers=headers,
    )


def _sorted(status: int, body: str, names_a_wait: bool, litellm_name: str) -> tuple[Kind, str]:
    """The words come before the status, since servers and gateways give the same cause any status."""
    # OpenRouter's credit is held by calls in flight, and comes back when they end.
    if status == 402 and names_a_wait:
        return "throttled", "the credit is in use"
    if status == 402 or _NO_CREDIT.search(body):
        return "fatal", "the quota or credit is spent"
    if status == 401 or _WRONG_KEY.search(body):
        return "fatal", "the API key was refused"
    if _OUTPUT_SPENT.search(body):
        return "output_spent", "the output limit was reached"
    # No wait helps a request that is alone over the limit of tokens a minute.
    if status in (413, 429) and "Request too large for" in body:
        return "rejected", "rate limit"
    if status == 429 and not _TOO_LONG.search(body):
        return "throttled", "rate limit"
    if status == 413 or litellm_name == "ContextWindowExceededError" or _TOO_LONG.search(body):
        return "overflow", "too long"
    if status in _OVERLOADED:
        return "overloaded", "overloaded or unavailable"
    if status >= 500 or status in (408, 409):
        return "transient", "server error"
    if litellm_name == "ContentPolicyViolationError" or _FILTERED.search(body):
        return "filtered", "content filter"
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
