"""Which of a prompt's messages the user's own files hold."""

from collections.abc import Sequence

from promptopt.records import Message
from promptopt.spec.space import Source, Space
from promptopt.spec.texts import named_messages
from promptopt.spec.tools import descriptions
from promptopt.spec.variants import Variants


def sources_of(space: Space) -> list[Source]:
    """Where `export` puts the winner. An `origin` holds each of several prompts under its name."""
    if space.origin is None:
        return space.sources
    fields, key = space.origin.model_dump(), space.origin.key
    named = [Source(**fields | {"prompt": n, "key": f"{key}.{n}" if key else n}) for n in space.prompts]
    return named or [Source(**fields)]


def held_by(source: Source, messages: Sequence[Message]) -> list[int]:
    """The positions of the messages that one file holds."""
    if source.role is None:
        return list(range(source.preceded, len(messages) - source.appended))
    own = [index for index, turn in enumerate(messages) if turn["role"] == source.role]
    # Worked examples come as earlier user turns.
    return (own[::-1] if source.role == "user" else own)[source.nth : source.nth + 1]


def editable_texts(space: Space) -> set[str]:
    """The names of the texts that `export` could write back. A space with no file exports to a new one."""
    baseline, sources = Variants(space).baseline, sources_of(space)
    names = set(descriptions(baseline.tools)) if space.target.tools_file or not sources else set()
    for prompt, messages in ((None, baseline.messages), *baseline.prompts.items()):
        held = {at for source in sources if source.prompt == prompt for at in held_by(source, messages)}
        for index, (name, turn) in enumerate(named_messages(messages, prompt)):
            if (index in held or not sources) and turn["role"] not in ("placeholder", "tool"):
                names.add(name)
    return names
