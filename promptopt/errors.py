"""Failures that a user can act on. Each carries its exit code."""

from collections.abc import Iterable


class PromptoptError(Exception):
    """The command could not finish."""

    exit_code = 1


class InputError(PromptoptError):
    """Bad input. The message names the file, the key or row, and the fix."""

    exit_code = 2


class CheckTripped(PromptoptError):
    """A regression, drift, a failed judge, or an export of an unconfirmed winner."""

    exit_code = 3


class BudgetSpent(PromptoptError):
    """The next call does not fit in the budget."""


class CallFailed(PromptoptError):
    """One call had no reply after its retries. That is missing data, never a score."""


class ProviderDown(PromptoptError):
    """No call to this model can succeed: a wrong key, a spent quota, a lasting outage."""


def listed(problems: Iterable[str]) -> str:
    """One message for all that is wrong, so that nobody mends it one run at a time."""
    distinct = list(dict.fromkeys(problems))
    return "\n- ".join([f"{len(distinct)} things need mending:", *distinct] if distinct[1:] else distinct)


def refuse(problems: Iterable[str]) -> None:
    if message := listed(problems):
        raise InputError(message)
