"""Putting a run's winner where the application reads its prompt."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptopt.errors import CheckTripped, InputError
from promptopt.prompt_files import dspy_state
from promptopt.prompt_files.exporting import parts
from promptopt.prompt_files.exporting.destinations import FileDestination, RegistryDestination
from promptopt.prompt_files.exporting.parts import Part
from promptopt.results import Prompt, Result
from promptopt.sources.formats import ConfigFile
from promptopt.sources.locate import is_messages
from promptopt.spec.documents import value_at
from promptopt.spec.names import quoted, suggestion
from promptopt.spec.redaction import HIDDEN, redact_settings
from promptopt.spec.space import REGISTRY_PREFIX, Braces, Origin, TargetModel
from promptopt.store.folder import RunFolder

Destination = FileDestination | RegistryDestination

USE_ADAPTER = (
    "Load it with program.load(FILE) and run it under promptopt.VerbatimAdapter(): "
    "DSPy's own adapters lay the instructions out in their format."
)
EXPAND_PLACEHOLDER = (
    "The message of role `placeholder` stands for the earlier turns. Put them in its place, "
    "as promptopt.render(messages, row) does."
)


@dataclass(frozen=True)
class Exported:
    to: str
    """The file, or the new version in the registry."""
    diff: list[str]
    """Unified lines. Empty when the winner was there already."""
    notes: list[str]


def export(
    run: str | Path | Result | None = None,
    *,
    to: str | Path | None = None,
    key: str | None = None,
    role: str | None = None,
    braces: Braces | None = None,
    settings: Mapping[str, str] | None = None,
    alias: str | None = None,
    dspy: bool = False,
    partial: bool = False,
    force: bool = False,
) -> Exported:
    """Write a run's winner (by default the latest run's) to a file or to `prompts:/NAME`.

    With no `to`, it goes back to the space's `origin`. `settings` gives the key for each changed setting,
    as in `{"temperature": "llm.temperature"}`. `partial` lets a changed part be left out. `force` accepts an
    unconfirmed winner, and an origin that has been edited since the search.
    """
    folder = RunFolder.find(run.folder if isinstance(run, Result) else run)
    result = folder.result()
    winner, notes = _checked_winner(result, force)
    space = folder.space() if folder.started else None
    origin, target = (space.origin, space.target) if space else (None, None)
    to, keys = _address(to, origin), dict(settings or {})
    if to.startswith(REGISTRY_PREFIX):
        _refuse_unused("the registry", key=key, setting=keys, dspy=dspy)
        destination: Destination = RegistryDestination(to, alias, origin)
    else:
        _refuse_unused("a file", alias=alias)
        destination = FileDestination(Path(to).expanduser(), key, origin, with_settings=bool(keys))
        if dspy or (key is None and _is_for_dspy(result, destination.file)):
            _refuse_unused("DSPy state", key=key, role=role, setting=keys, braces=braces)
            return _export_state(result, destination.file, notes)

    part = _part_for(destination, result.baseline, winner, origin, role, braces)
    changed = parts.changed_settings(winner, target)
    placed = _placed_settings(changed, keys, destination, target)
    unplaced = {name: value for name, value in changed.items() if name not in keys}
    notes += _check_complete(part.left_out(result.baseline, winner), unplaced, destination, partial)
    holds_prompt = any(part.is_in(destination.existing, prompt) for prompt in (result.baseline, winner))
    if destination.is_origin and not holds_prompt:
        notes += _check_edited(destination, force)

    value = part.within(destination.existing, winner)
    if not isinstance(value, str) and any(turn["role"] == "placeholder" for turn in value):
        notes.append(EXPAND_PLACEHOLDER)
    if isinstance(destination, RegistryDestination):
        return Exported(*destination.write(value), notes)
    destination.check_replaceable(holds_prompt)
    notes += destination.notes(value)
    return Exported(*destination.write(value, placed), notes)


def _checked_winner(result: Result, force: bool) -> tuple[Prompt, list[str]]:
    if result.winner is None:
        raise CheckTripped("Nothing beat the baseline in this run, so there is nothing to export.")
    if result.decision == "confirmed":
        return result.winner, []
    state = f"The winner is not confirmed: the decision is `{result.decision}`."
    if not force:
        settle = "To settle it, run `promptopt review`. " if result.decision == "needs_review" else ""
        raise CheckTripped(f"{state} {result.reason}\n{settle}To export it anyway, add --force.")
    return result.winner, [state]


def _address(to: str | Path | None, origin: Origin | None) -> str:
    if to is not None:
        return str(to)
    if origin is None:
        raise InputError("This run's space has no `origin`. Say where the winner goes: --to FILE --key a.b")
    return origin.to


def _refuse_unused(kind: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name} does not apply to {kind}. Leave it out.")


def _is_for_dspy(result: Result, file: ConfigFile) -> bool:
    is_state = value_at(file.document, ("metadata", "dependency_versions")) is not None
    return is_state or dspy_state.is_program(result)


def _export_state(result: Result, file: ConfigFile, notes: list[str]) -> Exported:
    if file.format != "json":
        raise InputError(f"{file.path}: DSPy state is saved as JSON. Give a file that ends in .json.")
    try:
        state = dspy_state.dspy_state(result, file.document)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    file.update((), state)
    file.save()
    is_program = dspy_state.is_program(result)
    return Exported(str(file.path), file.diff(), notes if is_program else [*notes, USE_ADAPTER])


def _part_for(
    destination: Destination,
    baseline: Prompt,
    winner: Prompt,
    origin: Origin | None,
    role: str | None,
    braces: Braces | None,
) -> Part:
    """What was asked for, or else the form that the destination has now."""
    existing = destination.existing
    same_form = origin if destination.is_origin or (destination.like_origin and existing) else None
    role = role or (origin.role if origin and destination.is_origin else None)
    role = role or parts.role_held(existing, baseline, winner) or (same_form.role if same_form else None)
    if role is None and destination.text_only:
        role = parts.only_changed_role(baseline, winner, destination.name)
    if role is not None:
        parts.check_role(role, baseline, winner)
    is_file = isinstance(destination, FileDestination)
    braces = braces or parts.braces_held(existing, winner, origin if is_file else same_form)
    own_turns = existing if same_form and existing and is_messages(existing) else baseline.messages
    holds_placeholder = any(turn["role"] == "placeholder" for turn in own_turns)
    return Part(role, braces, same_form.appended if same_form else 0, holds_placeholder)


def _placed_settings(
    changed: dict[str, Any], keys: dict[str, str], destination: Destination, target: TargetModel | None
) -> dict[str, Any]:
    """Each changed setting's value, by its key in the file."""
    placed = {}
    for name, key in keys.items():
        if name not in changed:
            hint = suggestion(name, changed, "changed settings")
            raise InputError(f"The search did not change {quoted(name)}. {hint}")
        if not isinstance(destination, FileDestination) or destination.text_only:
            raise InputError(f"{destination.name} is plain text, which has no key for a setting.")
        value = changed[name]
        if HIDDEN in str(redact_settings({name: value})):
            raise InputError(f"{quoted(name)} holds a secret, which is not stored. Set it by hand.")
        if name == "model" and target:
            value = _in_the_files_naming(value, target.model, destination.holds(key))
        placed[key] = value
    return placed


def _in_the_files_naming(model: str, baseline: str, written: object) -> str:
    """An application that calls one provider's own library names its model without the provider."""
    provider, _, bare = baseline.partition("/")
    short = model.removeprefix(f"{provider}/")
    return short if written in (bare, short) else model


def _check_complete(
    roles: list[str], settings: dict[str, Any], destination: Destination, partial: bool
) -> list[str]:
    missing = []
    if roles:
        what = "worked examples" if "assistant" in roles else f"the {' and '.join(roles)} message"
        missing.append((what, "export all the messages to a new key or file, with no --role"))
    for name, value in redact_settings(settings).items():
        has_keys = isinstance(destination, FileDestination) and not destination.text_only
        fix = f"add --setting {name}=KEY" if has_keys else "set it in your application"
        missing.append((f"{name} (to {json.dumps(value, ensure_ascii=False)})", fix))
    if partial or not missing:
        return [f"Left out, though the search changed it: {what}." for what, _ in missing]
    lines = "".join(f"\n  {what}: {fix}" for what, fix in missing)
    raise InputError(
        f"The search changed more than {destination.name} would hold, and only the whole was tested:{lines}\n"
        "Or add --partial, and make those changes yourself."
    )


def _check_edited(destination: Destination, force: bool) -> list[str]:
    state = f"{destination.name} no longer holds the baseline that the winner was tested against"
    if not force:
        raise CheckTripped(f"{state}. Search again from the new text, or add --force to overwrite it.")
    return [f"{state}; it was overwritten."]
