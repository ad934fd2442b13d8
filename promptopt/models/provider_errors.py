"""Sorting the errors that come through litellm by what should happen next."""

import re

from promptopt.models.failures import Failure, Kind
from promptopt.spec.redaction import redact

_LONGEST_CAUSE = 400
_SPENT_QUOTA = re.compile(r"insufficient_quota|credit balance|billing_hard_limit|PerDay", re.IGNORECASE)


def failure_of(error: Exception) -> Failure:
    status = getattr(error, "status_code", None)
    name, words = type(error).__name__, redact(str(error))
    headers = dict(getattr(error, "litellm_response_headers", None) or {})
    kind: Kind = "transient"
    if status in (401, 402) or _SPENT_QUOTA.search(words):
        kind = "fatal"
    elif name == "ContextWindowExceededError":
        kind = "overflow"
    elif name == "ContentPolicyViolationError":
        kind = "filtered"
    elif status == 429:
        kind = "throttled"
    elif status in (403, 404):
        kind = "denied"
    elif status in (400, 413, 422):
        kind = "rejected"
    return Failure(kind, words[:_LONGEST_CAUSE], maybe_billed=kind == "transient", headers=headers)
