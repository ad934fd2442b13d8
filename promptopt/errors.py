"""Failures that a user can act on. Each carries its exit code."""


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
