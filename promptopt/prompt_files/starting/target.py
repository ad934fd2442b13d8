"""A new space's target, which follows the application's config where that has the settings."""

import os
from collections.abc import Mapping
from typing import Any

from promptopt.errors import InputError
from promptopt.models.prices import price_of
from promptopt.prompt_files.starting.scoring import MODELS
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import TOOLS, is_tools
from promptopt.sources.settings import places_in, read_settings, source_near
from promptopt.spec.documents import KeyPath, dotted, key_path, value_at
from promptopt.spec.names import listed, loosely, quoted
from promptopt.spec.space import Model, SettingsSource
from promptopt.spec.tools import name_of

PROVIDERS = ("openai", "anthropic", "gemini", "mistral", "xai", "deepseek")
NOT_READ = {
    **dict.fromkeys(("baseurl", "apibase", "endpoint"), "api_base"),
    **dict.fromkeys(("output", "outputs", "outputschema"), "json_schema"),
    TOOLS: TOOLS,
}
DEFAULT_TARGET = MODELS["OPENAI_API_KEY"]


def target_of(
    given: Mapping[str, Any], file: PromptFile | None, prompt: KeyPath
) -> tuple[dict[str, Any], str, list[str]]:
    """The space's `target`, its model's name, and notes. `prompt` is the key that the settings are near."""
    target, notes, held = dict(given), list[str](), dict[str, Any]()
    if file and (source := source_near(file, prompt, target.get("model", ""))):
        source = _with_provider(file, source)
        held = read_settings(file, source)
        if unread := [name for name in places_in(file, source.key) if name not in held | target]:
            notes.append(f"{file.path} works out {listed(unread)} as it runs. Set that under `target`.")
        if "/" not in held.get("model", "/"):
            notes.append(
                f"The provider of {quoted(held.pop('model'))} is not known. Give --target PROVIDER/NAME."
            )
        # What the flags repeat is left to the file, so that the space follows it.
        target = {name: value for name, value in target.items() if held.get(name) != value}
        if stated := [name for name in target if name in held]:
            notes.append(f"The flags differ from {file.path} in {listed(stated)}, and the flags are used.")
        if held:
            target = {"settings": source.model_dump(exclude_defaults=True), **target}
    if file and file.has_keys and "model" in given and "model" not in held:
        notes.append("The model is written in the space. To follow your config instead, give --settings.")
    if "model" not in held | target:
        with_key = [model for name, model in MODELS.items() if os.environ.get(name)]
        target = {
            "model": DEFAULT_TARGET if DEFAULT_TARGET in with_key or not with_key else with_key[0],
            **target,
        }
        notes.append(
            f"The target is set to {target['model']}. Make it the model that your application calls."
        )
    if file and TOOLS not in target and (tools := _tools_near(file, prompt)):
        target[TOOLS] = {"file": str(file.path), "key": dotted(tools)}
    around = value_at(file.document, prompt[:-1]) if file and prompt else None
    for name in around if isinstance(around, dict) else ():
        if (own := NOT_READ.get(loosely(name))) and own not in target:
            notes.append(
                f"{quoted(name)} beside the prompt is not read. If the model needs it, set `target.{own}`."
            )
    return target, (held | target)["model"], notes


def key_inside(file: PromptFile, key: str | None) -> KeyPath:
    """A key inside the mapping that the user named, as a prompt's key would be."""
    inside = (*key_path(file.document, key), "")
    if source_near(file, inside) is None:
        raise InputError(f"{file.path} has no `model` or other setting there. Give --settings-key.")
    return inside


def _with_provider(file: PromptFile, source: SettingsSource) -> SettingsSource:
    """With no flag to say it, the provider is the one whose price list has the name."""
    name = read_settings(file, source).get("model", "/")
    if "/" in name:
        return source
    if any("azure" in str(step).lower() for step in places_in(file, source.key)["model"]):
        return source.model_copy(update={"provider": "azure"})
    known = (provider for provider in PROVIDERS if price_of(Model(model=f"{provider}/{name}")))
    return source.model_copy(update={"provider": next(known, None)})


def _tools_near(file: PromptFile, prompt: KeyPath) -> KeyPath | None:
    for key in (
        (*prompt[:depth], name) for depth in reversed(range(len(prompt))) for name in (TOOLS, "TOOLS")
    ):
        if is_tools(tools := value_at(file.document, key)) and all(map(name_of, tools)):
            return key
    return None
