"""Importing litellm, which takes seconds, on first use and with no call home."""

import functools
import logging
import os
from typing import Any


def keep_litellm_offline() -> None:
    """Call before anything imports litellm: no fetch of its price list, and no stray `.env` file."""
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")


@functools.cache
def litellm() -> Any:
    keep_litellm_offline()
    import litellm

    litellm.suppress_debug_info = True
    # Its log lines repeat URLs and the server's words, either of which may hold a key.
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
    return litellm
