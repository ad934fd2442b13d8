"""What a provider's reason for ending a reply means. The client and `Gate` share this rule."""

from typing import Literal

Ending = Literal["complete", "cut_off", "refused", "broken"]

_REASONS: dict[Ending, str] = {
    "complete": "stop end_turn stop_sequence eos eos_token complete completed "
    "tool_calls tool_call tool_use function_call",
    "cut_off": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "refused": "content_filter content_filtered refusal safety recitation blocklist prohibited_content spii "
    "language guardrail_intervened sensitive error_toxic",
}
_ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}


def ending_of(reason: str | None) -> Ending:
    """Only a known good reason is complete. Some servers give none at all, and their text has to stand."""
    return _ENDINGS.get(reason.lower(), "broken") if reason else "complete"
