"""What stops an export before anything is written, and what a user is told about one that goes ahead."""

from collections.abc import Iterator, Mapping

from promptopt.errors import CheckTripped, InputError
from promptopt.results import Prompt
from promptopt.sources.changes import Change, Changes, Missing
from promptopt.sources.destinations import Destination
from promptopt.sources.locate import Written, is_prompt, likely_keys, place_name
from promptopt.spec.documents import dotted, known_part, value_at
from promptopt.spec.names import nearest, quoted

EXPAND_PLACEHOLDER = (
    "The message of role `placeholder` stands for the earlier turns. Put them in its place, "
    "as promptopt.render(messages, row) does."
)
EMPTY: tuple[object, ...] = (None, "", [], {})


def complete(missing: list[Missing], place: Destination, partial: bool) -> list[str]:
    if partial or not missing:
        return [f"Left out, though the search changed it: {one.what}." for one in missing]
    lines = "".join(f"\n  {one.what}: {one.fix}" for one in missing)
    raise InputError(
        f"The search changed more than {place.name} would hold, and only the whole was tested:{lines}\n"
        "Or add --partial, and make those changes yourself."
    )


def is_replaceable(place: Destination) -> None:
    """Not even --force replaces a mapping, a number or code."""
    existing = place.part.existing
    if existing not in EMPTY and not is_prompt(existing):
        raise InputError(
            f"{place.name} holds something other than a text or messages, which would be lost."
            + (likely_keys(existing, place.key) or " Give another --key.")
        )


def edited(places: list[Destination], baseline: Prompt, winner: Prompt) -> Iterator[str]:
    for place in places:
        if place.holds(baseline) or place.holds(winner):
            continue
        if place.is_own:
            yield f"{place.name} no longer holds the baseline that the winner was tested against"
        elif place.file and place.part.existing not in EMPTY:
            yield f"{place.name} holds a text other than the baseline that the winner was tested against"


def unedited(states: list[str], force: bool) -> list[str]:
    if states and not force:
        raise CheckTripped(f"{states[0]}. Search again from the file as it is, or add --force to go ahead.")
    return [f"{state}; --force went ahead." for state in states]


def setting_keys(placed: Mapping[str, Change], changes: Changes, force: bool) -> list[str]:
    """A key given for a setting must not hold something of another kind, such as an API key."""
    states = []
    for name in changes.keys:
        file, key, value = placed[name]
        held, old = value_at(file.document, key), changes.old.get(name)
        is_old = held == old or (isinstance(held, str) and str(old).endswith(f"/{held}"))
        if held not in EMPTY and held != value and not is_old and not isinstance(held, int | float):
            states.append(f"{place_name(file.path, key)} does not hold the baseline's {quoted(name)}")
    return unedited(states, force)


def notes_on(place: Destination, value: Written) -> Iterator[str]:
    existing = place.part.existing
    if (
        not isinstance(value, str)
        and any(turn["role"] == "placeholder" for turn in value)
        and not place.is_own
    ):
        yield EXPAND_PLACEHOLDER
    if place.file is None:
        return
    if isinstance(existing, str) and existing and not isinstance(value, str):
        yield f"{place.name} held a text and now holds messages. For one message's text, give --role."
    known, parent = known_part(place.file.document, place.key)
    if known != place.key and isinstance(parent, dict) and parent:
        close = nearest(str(place.key[len(known)]), parent)
        yield f"{quoted(dotted(place.key))} is a new key." + (
            f" Did you mean {quoted(close)}?" if close else ""
        )
