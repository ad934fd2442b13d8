"""The one import of DSPy."""

from promptopt.models.litellm_import import keep_litellm_offline

# DSPy would otherwise fetch litellm's price list on first use.
keep_litellm_offline()

import dspy as dspy  # noqa: E402
