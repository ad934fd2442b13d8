"""Putting a run's winner where the application reads its prompt."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from promptopt.errors import CheckTripped, InputError
from promptopt.prompt_files import dspy_state, export_checks
from promptopt.prompt_files.moved import space_of
from promptopt.results import Prompt, Result
from promptopt.sources.changes import Change, Changes
from promptopt.sources.destinations import Destination, Files, Finder
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import MESSAGES, PROMPTS, TOOLS, Written
from promptopt.sources.settings import FIELDS, KINDS
from promptopt.spec.documents import value_at
from promptopt.spec.places import sources_of
from promptopt.spec.space import REGISTRY_PREFIX, Braces, Source
from promptopt.store.folder import RunFolder

USE_ADAPTER = (
    "Load it with program.load(FILE) and run it under promptopt.VerbatimAdapter(): "
    "DSPy's own adapters lay the instructions out in their format."
)


@dataclass(frozen=True)
class Exported:
    to: str
    """The file, or the new version in the registry. Of several, the first that changed."""
    diff: list[str]
    """Unified lines. Empty when the winner was there already."""
    notes: list[str]
    others: list[str] = field(default_factory=list)
    """The other files that changed."""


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

    With no `to`, each part goes back where it was read from. `settings` gives the key for a changed setting,
    as in `{"temperature": "llm.temperature"}`. `partial` lets a changed part be left out. `force` accepts an
    unconfirmed winner, and overwrites a text that is not the baseline's.
    """
    folder = RunFolder.find(run.folder if isinstance(run, Result) else run)
    result = folder.result()
    winner, notes = _checked_winner(result, force)
    space = space_of(folder)
    sources, files = sources_of(space) if space else [], Files()
    address = _address(to, sources, needs_one=bool(key or role or braces or dspy))
    if address.startswith(REGISTRY_PREFIX):
        _refuse_unused("the registry", key=key, setting=settings, dspy=dspy)
    else:
        _refuse_unused("a file", alias=alias)
        if dspy or (key is None and _is_for_dspy(result, files.at(address))):
            _refuse_unused("DSPy state", key=key, role=role, setting=settings, braces=braces)
            return _export_state(result, files.at(address), notes)

    finder = Finder(result.baseline, winner, sources, files)
    changes = Changes(space, result.baseline, winner, files, settings or {})
    with_more = bool(changes.changed or winner.tools or winner.prompts)
    places = finder.own() if to is None and key is None else finder.at(address, key, with_more=with_more)
    places = [finder.as_asked(place, role, braces) for place in places]
    placed = changes.placed(places, is_whole=with_more and _is_whole(places[0]))
    notes += export_checks.complete(list(changes.missing(places, placed)), places[0], partial)
    for place in places:
        export_checks.is_replaceable(place)
    notes += export_checks.unedited(
        [*export_checks.edited(places, result.baseline, winner), *changes.edited(places)], force
    )
    notes += export_checks.setting_keys(placed, changes, force)
    # An unchanged part stays as it is written, space and all.
    unchanged = [p for p in places if p.is_own and _written(p, winner) == _written(p, result.baseline)]
    due = [place for place in places if place not in unchanged]
    notes += [note for place in due for note in export_checks.notes_on(place, _written(place, winner))]
    return _write(due, winner, placed, files, alias, Exported(address, [], notes))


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


def _address(to: str | Path | None, sources: list[Source], *, needs_one: bool) -> str:
    if to is not None:
        return str(to)
    if not sources:
        raise InputError("This run's space names no file for its prompt. Say where it goes: --to FILE")
    if needs_one and len({source.to for source in sources}) > 1:
        raise InputError("This run's prompts are in several files. Say which is meant: --to FILE")
    return sources[0].to


def _refuse_unused(kind: str, **options: object) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"--{name} does not apply to {kind}. Leave it out.")


def _is_for_dspy(result: Result, file: PromptFile) -> bool:
    is_state = value_at(file.document, ("metadata", "dependency_versions")) is not None
    return is_state or dspy_state.is_program(result)


def _export_state(result: Result, file: PromptFile, notes: list[str]) -> Exported:
    if file.format.name != "json":
        raise InputError(f"{file.path}: DSPy state is saved as JSON. Give a file that ends in .json.")
    try:
        state = dspy_state.dspy_state(result, file.document)
    except InputError as error:
        raise InputError(f"{file.path}: {error}") from None
    file.update((), state)
    file.save()
    return Exported(
        str(file.path), file.diff(), notes if dspy_state.is_program(result) else [*notes, USE_ADAPTER]
    )


def _is_whole(place: Destination) -> bool:
    """Whether the file is one of our own making, which holds the settings and the tools at its top."""
    file = place.file
    is_ours = place.key[:1] in ((MESSAGES,), (PROMPTS,)) and not place.is_own
    return (
        file is not None
        and file.has_keys
        and bool(place.key)
        and (file.is_new or (is_ours and _holds_only_ours(file)))
    )


def _holds_only_ours(file: PromptFile) -> bool:
    return set(file.document) <= {MESSAGES, PROMPTS, TOOLS, *FIELDS, *KINDS}


def _written(place: Destination, prompt: Prompt) -> Written:
    return place.part.value_for(place.messages(prompt))


def _write(
    places: list[Destination],
    winner: Prompt,
    placed: Mapping[str, Change],
    files: Files,
    alias: str | None,
    nothing: Exported,
) -> Exported:
    """Every edit is made and read back before any file is saved."""
    for place in places:
        if place.file:
            place.file.update(place.key, _written(place, winner))
    for name, (file, key, value) in placed.items():
        (file.update if name == TOOLS else file.replace)(key, value)
    diffs = dict(_register(place, winner, alias) for place in places if place.file is None)
    for file in files.values():
        if diff := file.diff():
            file.save()
            diffs[str(file.path)] = diff
    if not diffs:
        return nothing
    first, *others = diffs
    lines = [line for name, diff in diffs.items() for line in ([f"--- {name}"] if others else []) + diff]
    return Exported(first, lines, nothing.notes, others)


def _register(place: Destination, winner: Prompt, alias: str | None) -> tuple[str, list[str]]:
    from promptopt.sources.registry import register_prompt

    value = _written(place, winner)
    version = register_prompt(place.name, value, alias, is_jinja=place.part.source.braces == "jinja")
    return version, list(difflib.unified_diff(_lines(place.part.existing or []), _lines(value), lineterm=""))[
        2:
    ]


def _lines(prompt: Written) -> list[str]:
    if isinstance(prompt, str):
        return prompt.split("\n")
    return [line for turn in prompt for line in (f"[{turn['role']}]", *turn["content"].split("\n"))]
