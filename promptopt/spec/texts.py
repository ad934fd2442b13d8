"""A prompt as a mapping of named texts: what the writer edits, and what a diff shows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from promptopt.records import Candidate, Message
from promptopt.results import Prompt
from promptopt.spec.tools import descriptions, with_descriptions


def named_messages(messages: Sequence[Message], prompt: str | None = None) -> Iterator[tuple[str, Message]]:
    """Names such as system and user.2, or in a named prompt route and reply.system."""
    seen: Counter[str] = Counter()
    for message in messages:
        role = message["role"]
        seen[role] += 1
        own = role if seen[role] == 1 else f"{role}.{seen[role]}"
        yield own if prompt is None else prompt if len(messages) == 1 else f"{prompt}.{own}", message


def messages_of(prompt: Candidate | Prompt) -> dict[str, Message]:
    found = dict(named_messages(prompt.messages))
    for name, messages in prompt.prompts.items():
        found.update(named_messages(messages, name))
    return found


def texts_of(prompt: Candidate | Prompt) -> dict[str, str]:
    """Every message, then every tool description."""
    contents = {name: message["content"] for name, message in messages_of(prompt).items()}
    return contents | descriptions(prompt.tools)


def with_texts(candidate: Candidate, texts: Mapping[str, str]) -> Candidate:
    """A text that is left out stays as it is."""

    def changed(messages: Sequence[Message], prompt: str | None = None) -> tuple[Message, ...]:
        named = named_messages(messages, prompt)
        return tuple(turn | {"content": texts.get(name, turn["content"])} for name, turn in named)

    return replace(
        candidate,
        messages=changed(candidate.messages),
        prompts={name: changed(messages, name) for name, messages in candidate.prompts.items()},
        tools=with_descriptions(candidate.tools, texts.get),
    )
