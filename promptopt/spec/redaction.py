"""Keeping keys out of whatever is stored or shown."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"

_SECRET_NAME = r"(?:key|key_id|token|secret|password|credentials|authorization|signature|sig)"
_IS_SECRET_NAME = re.compile(rf"(?:^(?!key$)|[_-]|api|pg){_SECRET_NAME}$", re.IGNORECASE)
# Digests keep to the narrower pattern above, so that stored replies and runs are still found.
_IN_CAMEL_CASE = re.compile(
    r"(?:[aA]ccess|[aA]uth|[bB]earer|[pP]rivate|[rR]efresh|[sS]ecret|[sS]ession|[sS]ubscription)(?:Key|Token)"
    r"(?:Id)?$|[a-z](?:Secret|Password|Credentials)$"
)
# This one only names a prompt, in words that its answers may use too.
_NAMES_A_CACHE = re.compile(r"cache[_-]key$", re.IGNORECASE)
# In each, the group is the secret. None crosses a quote or a backslash, so redacted JSON stays JSON.
_IN_URLS = (
    re.compile(r"://(?:[^\s/:@?#\"\\]*:|(?![^\s/@]*[?#]))([^\s/\"\\]+)@"),
    re.compile(rf"[?&](?:[\w-]{{0,40}}[_-]|api)?(?:{_SECRET_NAME}|auth|code)=([^\s&#\"'\\]+)", re.IGNORECASE),
)
_IN_TEXT = (
    re.compile(r"\b(?:Bearer|Basic) (?=[\w.~+/=-]{0,200}\d)([\w.~+/=-]{12,})"),
    re.compile(r"\b(sk-(?=[\w*-]{0,200}\d)[\w*-]{20,}|AIza[\w-]{30,})"),
)
_HEADERS = ("extra_headers", "default_headers", "headers")
_SCHEMAS = ("tools", "json_schema")
_SIGNS_IN = re.compile(r"auth|cookie|token|key|secret|session|pass", re.IGNORECASE)
_RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|[\da-f]{8}(?:-[\da-f]{4}){3}", re.IGNORECASE)
_remembered: set[str] = set()
_credentials: set[str] = set()
_doubtful: set[str] = set()
"""Cache keys, and the values of headers that do not sign in."""


def redact(text: str) -> str:
    """For errors, logs and settings: hides the keys that we know, and whatever looks like one."""
    return _redact(text, _with_environment(*_remembered, *_credentials, *_doubtful))


def redact_settings(settings: Any) -> Any:
    """A copy of JSON-like settings that is fit to store: with no key, and no header's value."""
    return _fit_to_store(without_keys(settings))


def without_keys(settings: Any) -> Any:
    """For a digest, which a new key must not change. Other headers stay, as one may choose the model."""
    if isinstance(settings, Mapping):
        return {
            name: HIDDEN if _holds_secret(name, value) else without_keys(value)
            for name, value in settings.items()
        }
    if isinstance(settings, list | tuple):
        return [without_keys(value) for value in settings]
    if isinstance(settings, str):
        return _redact(settings, _with_environment(*_remembered))
    return settings


def secrets_in_replies() -> list[str]:
    """A reply is scored, so only a sure key is hidden in it: one that we send, or a random-looking one."""
    sent = _secrets_in({name: value for name, value in os.environ.items() if name.endswith("API_KEY")})
    others = filter(_RANDOM.search, (*_secrets_in(os.environ), *_doubtful))
    return _forms({*sent, *_credentials, *others})


def hide(part: Any, secrets: Sequence[str]) -> Any:
    """In text, or in all the text of something JSON-like. What merely looks like a key stays as it is."""
    if isinstance(part, Mapping):
        return {hide(name, secrets): hide(value, secrets) for name, value in part.items()}
    if isinstance(part, list | tuple):
        return [hide(value, secrets) for value in part]
    for secret in secrets if isinstance(part, str) else ():
        part = part.replace(secret, HIDDEN)
    return part


def remember(settings: Any) -> None:
    """Note the keys in a URL or in request parameters, so that they are hidden when echoed bare."""
    _remembered.update(_secrets_in(settings))
    for name, value in _texts_in(settings):
        if _holds_secret(name, value) or _IN_CAMEL_CASE.search(name):
            (_doubtful if _NAMES_A_CACHE.search(name) else _credentials).add(_bare(value))
        else:
            _credentials.update(_secrets_in(value))
    for headers in (settings.get(name) for name in _HEADERS) if isinstance(settings, Mapping) else ():
        for name, value in headers.items() if isinstance(headers, Mapping) else ():
            # A scheme or a cookie's name may be left out of an echo.
            parts = {str(value), *re.findall(r"[ =]([^\s;=]+)", str(value))}
            (_credentials if _SIGNS_IN.search(str(name)) else _doubtful).update(parts)


def _redact(text: str, secrets: Sequence[str]) -> str:
    text = hide(text, secrets)
    for pattern in (*_IN_URLS, *_IN_TEXT):
        text = pattern.sub(_without_group, text)
    return text


def _without_group(found: re.Match[str]) -> str:
    return found.string[found.start() : found.start(1)] + HIDDEN + found.string[found.end(1) : found.end()]


def _fit_to_store(settings: Any, name: Any = None) -> Any:
    if isinstance(settings, Mapping) and name not in _SCHEMAS:
        return {
            key: HIDDEN if name in _HEADERS else _fit_to_store(value, key) for key, value in settings.items()
        }
    if isinstance(settings, list):
        return [_fit_to_store(value, name) for value in settings]
    return HIDDEN if isinstance(settings, str) and _IN_CAMEL_CASE.search(str(name)) else settings


def _with_environment(*secrets: str) -> list[str]:
    return _known(secrets, tuple(os.environ.items()))


@functools.lru_cache(maxsize=4)
def _known(secrets: tuple[str, ...], environment: tuple[tuple[str, str], ...]) -> list[str]:
    """Cached, since every cell of a table is redacted."""
    return _forms({*secrets, *_secrets_in(dict(environment))})


def _forms(secrets: Iterable[str]) -> list[str]:
    """Longest first, as one may hold another."""
    forms = {form for secret in secrets for form in (secret, quote(secret, safe=""), unquote(secret))}
    return sorted(filter(_is_distinctive, forms), key=len, reverse=True)


def _is_distinctive(secret: str) -> bool:
    # Servers that need no key are given words such as "anything", which also occur in honest text.
    return len(secret) >= 12 or (len(secret) >= 6 and not secret.isdigit() and any(map(str.isdigit, secret)))


def _holds_secret(name: Any, value: Any) -> bool:
    return isinstance(value, str) and bool(_IS_SECRET_NAME.search(str(name)))


def _secrets_in(settings: Any) -> Iterator[str]:
    for name, value in _texts_in(settings):
        if _holds_secret(name, value):
            yield _bare(value)
        elif "://" in value:
            yield from (secret for pattern in _IN_URLS for secret in pattern.findall(value))


def _texts_in(settings: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from _texts_in(value, str(key))
    elif isinstance(settings, str):
        yield name, settings


def _bare(secret: str) -> str:
    return secret.strip().removeprefix("Bearer ")
