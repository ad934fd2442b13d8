"""Prompts in the MLflow prompt registry."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from promptopt.errors import InputError, PromptoptError
from promptopt.records import Message
from promptopt.spec.redaction import redact
from promptopt.spec.template import ENGINE, VARIABLE, variables
from promptopt.tracking import mlflow_module

_URI = re.compile(r"prompts:/(?P<name>[\w.-]+)(?:/(?P<version>\d+)|@(?P<alias>[\w-]+))?", re.ASCII)
_ALIAS = re.compile(r"(?!(?:latest|v?\d+)$)[\w-]{1,255}", re.ASCII | re.IGNORECASE)
_VARIABLE_OR_JINJA = re.compile(VARIABLE.pattern + r"|\{(?=[{%#\r\n])|\r|\n\Z")
_JINJA_ESCAPES = {"{": "{{ '{' }}", "\r": r"{{ '\r' }}", "\n": r"{{ '\n' }}"}
_JINJA_MARK = "{% if false %}{% endif %}"
_ESCAPED = re.compile("|".join(map(re.escape, _JINJA_ESCAPES.values())))

Template = list[Message] | str


def load_prompt(uri: str) -> Template:
    """The prompt at prompts:/NAME (its latest version), prompts:/NAME/3 or prompts:/NAME@ALIAS."""
    name, version, alias = _parse(uri)
    with _registry(uri) as client:
        found = _load(client, name, f"/{version}" if version else f"@{alias or 'latest'}")
    if found is None:
        raise InputError(f"{uri}: the MLflow registry has no such prompt. Check MLFLOW_TRACKING_URI.")
    return _from_registry(uri, found.template)


def register_prompt(uri: str, prompt: Template, alias: str | None = None, *, is_jinja: bool = False) -> str:
    """Add a version, unless the latest is the same already, and return its address.

    Only `alias` is moved. One in `uri` names the version to take the model settings from.
    """
    name, version, source_alias = _parse(uri)
    if alias is not None and not _ALIAS.fullmatch(alias):
        raise InputError(f"{alias!r} cannot be an alias. Use a word such as staging or production.")
    template = _for_registry(uri, prompt, is_jinja)
    with _registry(uri) as client:
        latest = _load(client, name, "@latest")
        source = _load(client, name, f"/{version}" if version else f"@{source_alias or 'latest'}") or latest
        settings = _settings(source)
        if latest is None or (latest.template, _settings(latest)) != (template, settings):
            latest = client.register_prompt(name, template, "Exported by promptopt.", **settings)
        if alias is not None:
            client.set_prompt_alias(name, alias, latest.version)
    return f"prompts:/{name}/{latest.version}"


def _parse(uri: str) -> tuple[str, str | None, str | None]:
    found = _URI.fullmatch(uri)
    if found is None:
        raise InputError(
            f"{uri}: write prompts:/NAME, prompts:/NAME/VERSION or prompts:/NAME@ALIAS, "
            "with only letters, digits, dots, hyphens and underscores in the name."
        )
    return found["name"], found["version"], found["alias"]


@contextmanager
def _registry(uri: str) -> Iterator[Any]:
    mlflow = mlflow_module()
    try:
        yield mlflow.MlflowClient()
    except mlflow.MlflowException as error:
        raise PromptoptError(f"{uri}: the MLflow registry failed: {redact(str(error))}") from None


def _load(client: Any, name: str, suffix: str) -> Any:
    return client.load_prompt(f"prompts:/{name}{suffix}", allow_missing=True, cache_ttl_seconds=0)


def _settings(version: Any) -> dict[str, Any]:
    """What a version holds besides its text, and a new one must not lose."""
    return {name: getattr(version, name, None) for name in ("response_format", "model_config")}


def _texts(prompt: Template) -> list[str]:
    return [prompt] if isinstance(prompt, str) else [message["content"] for message in prompt]


def _with_texts(prompt: Template, texts: list[str]) -> Template:
    if isinstance(prompt, str):
        return texts[0]
    return [old | {"content": text} for old, text in zip(prompt, texts, strict=True)]


def _is_jinja(prompt: Template) -> bool:
    """MLflow's own rule. One such message makes it render all of them with Jinja."""
    return any("{%" in text and "%}" in text for text in _texts(prompt))


def _for_registry(uri: str, prompt: Template, is_jinja: bool) -> Template:
    """A template that MLflow's `format` turns into the messages that were evaluated."""
    if not isinstance(prompt, str) and any(message["role"] == "placeholder" for message in prompt):
        raise InputError(
            f"{uri}: the registry cannot hold a placeholder for earlier turns. "
            "Export the system text alone, with --role system."
        )
    engines = set() if isinstance(prompt, str) else {message.get(ENGINE) for message in prompt}
    if engines - {None}:
        raise InputError(f"{uri}: MLflow would not render this template as it was tested. Export to a file.")
    if is_jinja or not _is_jinja(prompt):
        return prompt
    if odd := [name for name in variables(*_texts(prompt)) if not name.isidentifier()]:
        raise InputError(
            f"{uri}: MLflow reads a prompt that holds {{% %}} as Jinja, in which {odd[0]!r} cannot be a "
            "variable. Rename that column, or export to a file."
        )
    first, *others = map(_escape, _texts(prompt))
    return _with_texts(prompt, [_JINJA_MARK + first, *others])


def _escape(text: str) -> str:
    """Jinja would run literal tags, drop a last line break and change carriage returns."""
    return _VARIABLE_OR_JINJA.sub(lambda found: _JINJA_ESCAPES.get(found[0], found[0]), text)


def _from_registry(uri: str, prompt: Template) -> Template:
    if not all(isinstance(text, str) for text in _texts(prompt)):
        raise InputError(f"{uri}: a message holds images or other parts, and promptopt tunes only text.")
    first, *others = _texts(prompt)
    if not first.startswith(_JINJA_MARK):
        return _with_texts(prompt, _texts(prompt))
    plain = {escaped: character for character, escaped in _JINJA_ESCAPES.items()}
    texts = [first.removeprefix(_JINJA_MARK), *others]
    return _with_texts(prompt, [_ESCAPED.sub(lambda found: plain[found[0]], text) for text in texts])
