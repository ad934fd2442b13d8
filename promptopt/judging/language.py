"""Whether a text is clearly in another language than the one wanted."""

import functools
import re
from typing import TYPE_CHECKING

from promptopt.errors import InputError

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier


@functools.cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def known_language(code: str) -> str:
    """The identifier's name for a code such as en or pt-BR."""
    language = re.split("[-_]", code.strip().lower())[0]
    if language not in _identifier().labels:
        known = ", ".join(sorted(label for label in _identifier().labels if len(label) == 2))
        raise InputError(f"language: {code!r} is not a known ISO 639-1 code. Use one of: {known}.")
    return language


def other_language(text: str, wanted: str) -> str | None:
    found, chance = _identifier().classify(text)
    return found if found != wanted and chance > 0.9 else None


def likeliest_language(text: str) -> str | None:
    found, chance = _identifier().classify(text)
    return found if chance > 0.5 else None
