"""A prompt that is written in its space, against the file that it was copied from."""

from pathlib import Path

from promptopt.errors import InputError
from promptopt.sources.file import PromptFile
from promptopt.sources.locate import place_name, prompt_path
from promptopt.sources.parts import part_at
from promptopt.sources.settings import read_settings, sent, source_near
from promptopt.spec.names import listed
from promptopt.spec.places import sources_of
from promptopt.spec.space import Source, Space
from promptopt.spec.variants import Variants, target_for


def stale_notes(space: Space) -> list[str]:
    sources = [one for one in sources_of(space) if Path(one.to).is_file()] if space.origin else []
    try:
        return list(dict.fromkeys(note for source in sources for note in _notes(space, source)))
    except InputError as error:
        return [f"`origin` cannot be read. {error}"]


def _notes(space: Space, source: Source) -> list[str]:
    baseline, file, notes = Variants(space).baseline, PromptFile(Path(source.to)), []
    messages = baseline.prompts[source.prompt] if source.prompt else baseline.messages
    key = prompt_path(file, source.key)
    if not part_at(file, source.key, source, [messages], is_like=True).holds(messages):
        notes.append(
            f"{place_name(Path(file.path.name), key)} has moved on: it no longer holds the baseline that is "
            "written in the space. "
            "To follow the file, write `prompt: [{file: …, key: …}, …]` in place of the copy and `origin`."
        )
    model = target_for(space.target, baseline)
    near, tested = source_near(file, key, model.model), sent(model.model_dump(mode="json"))
    held = read_settings(file, near) if near and not space.target.function else {}
    if differing := [name for name, value in held.items() if value != tested.get(name)]:
        notes.append(
            f"{file.path.name} and the space differ in {listed(differing)}. "
            "To follow the file, give it as `target.settings`."
        )
    return notes
