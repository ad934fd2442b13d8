"""Keeping keys out of whatever is stored or shown."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

_SECRET_NAME = r"(?:key|key_id|token|secret|password|credentials|authorization|signature|sig)"
_IS_SECRET_NAME = re.compile(rf"(?:^(?!key$)|[_-]|api|pg){_SECRET_NAME}$", re.IGNORECASE)
# In each, the group is the secret. None crosses a quote or a backslash, so redacted JSON stays JSON.
_IN_URLS = (
    re.compile(r"://(?:[^\s/:@?#\"\\]*:|(?![^\s/@]*[?#]))([^\s/\"\\]+)@"),
    re.compile(rf"[?&](?:[\w-]{{0,40}}[_-]|api)?(?:{_SECRET_NAME}|auth|code)=([^\s&#\"'\\]+)", re.IGNORECASE),
)
_IN_TEXT = (
    re.compile(r"\b(?:Bearer|Basic) (?=[\w.~+/=-]{0,200}\d)([\w.~+/=-]{12,})"),
    re.compile(r"\b(sk-(?=[\w*-]{0,200}\d)[\w*-]{20,}|AIza[\w-]{30,})"),
)
_remembered: set[str] = set()


def redact(text: str) -> str:
    """For errors, logs and settings: hides the keys that we know, and whatever looks like one."""
    text = hide(text, known_secrets())
    for pattern in (*_IN_URLS, *_IN_TEXT):
        text = pattern.sub(_without_group, text)
    return text


def _without_group(found: re.Match[str]) -> str:
    return found.string[found.start() : found.start(1)] + HIDDEN + found.string[found.end(1) : found.end()]


def redact_settings(settings: Any) -> Any:
    """A copy of JSON-like settings without keys, whether in a URL or under a name such as `api_key`."""
    if isinstance(settings, Mapping):
        return {
            name: HIDDEN if _holds_secret(name, value) else redact_settings(value)
            for name, value in settings.items()
        }
    if isinstance(settings, list | tuple):
        return [redact_settings(value) for value in settings]
    return redact(settings) if isinstance(settings, str) else settings


def hide(text: str, secrets: Iterable[str]) -> str:
    """For a model's reply, where text that merely looks like a key must stay as it is."""
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text


def remember(settings: Any) -> None:
    """Note the keys in a URL or in request parameters, so that they are hidden when echoed bare."""
    _remembered.update(_secrets_in(settings))


def known_secrets() -> list[str]:
    """Longest first, as one may hold another."""
    found = {*_secrets_in(os.environ), *_remembered}
    forms = {form for secret in found for form in (secret, quote(secret, safe=""), unquote(secret))}
    return sorted(filter(_is_distinctive, forms), key=len, reverse=True)


def _is_distinctive(secret: str) -> bool:
    # Servers that need no key are given words such as "anything", which also occur in honest text.
    return len(secret) >= 12 or (len(secret) >= 6 and not secret.isdigit() and any(map(str.isdigit, secret)))


def _holds_secret(name: Any, value: Any) -> bool:
    return isinstance(value, str) and bool(_IS_SECRET_NAME.search(str(name)))


def _secrets_in(settings: Any) -> Iterator[str]:
    if isinstance(settings, Mapping):
        for name, value in settings.items():
            if _holds_secret(name, value):
                yield value.strip().removeprefix("Bearer ")
            else:
                yield from _secrets_in(value)
    elif isinstance(settings, str) and "://" in settings:
        for pattern in _IN_URLS:
            yield from pattern.findall(settings)
