"""The model and its settings, as applications' configs name them."""

from collections.abc import Iterator, Mapping
from typing import Any

from promptopt.sources.file import PromptFile
from promptopt.spec.documents import KeyPath, dotted, key_path, value_at
from promptopt.spec.names import loosely
from promptopt.spec.space import SettingsSource

FIELDS = ("model", "api_base", "temperature", "max_tokens")
"""A model's fields that change a request. Its prices and rate limits do not."""
NUMBER = (int, float)
KINDS: dict[str, Any] = {
    **dict.fromkeys(("model", "reasoning_effort", "verbosity"), str),
    **dict.fromkeys(("temperature", "top_p", "frequency_penalty", "presence_penalty"), NUMBER),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "top_k"), int),
    "stop": (str, list),
    "response_format": dict,
}
NAMES = {
    **{loosely(name): name for name in KINDS},
    **dict.fromkeys(("modelname", "modelid", "azuredeployment", "deploymentname"), "model"),
    "maxoutputtokens": "max_tokens",
    "stopsequences": "stop",
}
GROUPS = (
    *("model", "llm", "parameters", "params", "options", "config", "configuration", "settings"),
    *("modelparameters", "modelkwargs", "modelconfig", "generationconfig"),
)
ONLY_IN_GROUPS = ("topk", "verbosity")
"""Elsewhere in a config, these belong to a retriever or a log."""
PROVIDERS = {"googleai": "gemini", "vertexai": "vertex_ai"}
"""Dotprompt's names for litellm's providers."""


def places_in(file: PromptFile, key: str | None) -> dict[str, KeyPath]:
    """Where each setting is: under a key, in a group there such as `parameters`, or above up to the model."""
    start, places = key_path(file.document, key), dict[str, KeyPath]()
    for above in (start[:depth] for depth in range(len(start), -1, -1)):
        for name, path in sorted(_places(value_at(file.document, above), above), key=lambda one: len(one[1])):
            places.setdefault(name, path)
        if "model" in places:
            break
    return places


def _places(value: Any, path: KeyPath) -> Iterator[tuple[str, KeyPath]]:
    for key, item in value.items() if isinstance(value, dict) else ():
        name = loosely(key)
        if name in GROUPS and isinstance(item, dict):
            yield from _places(item, (*path, key))
        elif name in NAMES and (name not in ONLY_IN_GROUPS or (path and loosely(str(path[-1])) in GROUPS)):
            yield NAMES[name], (*path, key)
        elif name in ("id", "name") and path and loosely(str(path[-1])) == "model":
            yield "model", (*path, key)


def source_near(file: PromptFile, prompt: KeyPath, model: str = "") -> SettingsSource | None:
    """The nearest mapping around a prompt that has settings. `model` shows what its names leave out."""
    keys = [dotted(prompt[:depth]) or None for depth in reversed(range(len(prompt)))]
    starts = ((key, key_path(file.document, key)) for key in keys)
    for key in (key for key, start in starts if any(_places(value_at(file.document, start), start))):
        source = SettingsSource(file=str(file.path), key=key)
        written = read_settings(file, source).get("model", "")
        if "/" in written and model.endswith(f"/{written}"):
            return source.model_copy(update={"prefix": model.removesuffix(written)})
        return source.model_copy(update={"provider": model.partition("/")[0] if "/" in model else None})
    return None


def read_settings(file: PromptFile, source: SettingsSource) -> dict[str, Any]:
    """By the request's own names. A value that the application works out as it runs is left out."""
    values = {name: value_at(file.document, path) for name, path in places_in(file, source.key).items()}
    found = {name: v for name, v in values.items() if isinstance(v, KINDS[name]) and "${" not in str(v)}
    if "model" in found:
        provider, slash, rest = found["model"].partition("/")
        if source.prefix or not slash:
            prefix = source.prefix or (f"{source.provider}/" if source.provider else "")
            found["model"] = prefix + found["model"]
        else:
            found["model"] = f"{PROVIDERS.get(provider, provider)}/{rest}"
    return found


def named_as(model: str, old: str, written: object) -> str:
    """A new model's name, with the provider spelt or left out as it is in the file's name for the old."""
    if not isinstance(written, str) or not written:
        return model
    if old.endswith(f"/{written}"):
        return model.removeprefix(old.removesuffix(written))
    provider, _, name = model.partition("/")
    own = written.partition("/")[0]
    is_bare = "/" not in written and provider == old.partition("/")[0]
    return f"{own}/{name}" if PROVIDERS.get(own) == provider else name if is_bare and name else model


def sent(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A model's fields, by the request's own names."""
    return {**{name: fields.get(name) for name in FIELDS}, **(fields.get("params") or {})}


def with_settings(fields: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """A model's fields with these settings. None takes a setting away."""
    params = {**(fields.get("params") or {}), **{n: v for n, v in settings.items() if n not in FIELDS}}
    own = {name: value for name, value in settings.items() if name in FIELDS}
    return {**fields, **own, "params": {name: value for name, value in params.items() if value is not None}}
