"""Which family a model belongs to, whoever serves it. Judges favour their own."""

import re

from promptopt.errors import InputError
from promptopt.spec.space import UNNAMED_MODEL, Model, Space

# A fine-tune counts as its base, and a maker's open models as its closed ones.
_NAMES = {
    "gpt": r"(?:chat)?gpt(?![-_]?(?:j|neox?|2|4all)\b)|^(?:ft:)?o[1-9](?!\d)|codex|davinci|babbage",
    "claude": r"claude|sonnet|haiku|opus",
    "gemini": r"gemini|(?:code|med|pali)?gemma|bard|palm|bison|learnlm",
    "llama": r"(?:code|tiny)?llama|vicuna|alpaca",
    "mistral": r"(?:mis|mix|minis|magis|codes|devs|pix|maths|vox)tral|zephyr",
    "qwen": r"(?:code)?qwen|qwq|qvq",
    "deepseek": r"deepseek",
    "grok": r"grok",
    "command": r"command|aya",
    "phi": r"phi",
    "nova": r"nova|titan",
    "kimi": r"kimi|moonshot",
    "glm": r"(?:chat)?glm",
    "smollm": r"smollm",
    "t5": r"(?:m|by)?t5|flan",
    **{
        name: name
        for name in (
            *("dbrx", "ernie", "falcon", "gigachat", "granite", "hunyuan", "internlm", "jamba"),
            *("minimax", "nemotron", "olmo", "yandexgpt", "yi"),
        )
    },
}
_PATTERNS = {family: re.compile(rf"(?<![a-z])(?:{names})(?![a-z])") for family, names in _NAMES.items()}
_MAKERS = {
    "openai": "gpt",
    "anthropic": "claude",
    "google": "gemini",
    "meta": "llama",
    "alibaba": "qwen",
    "xai": "grok",
    "cohere": "command",
    "amazon": "nova",
}


def families_named(name: str) -> list[str]:
    """The families that a name mentions, in its order. A distilled model mentions two."""
    # What comes before the last slash is a provider, a gateway or a folder, which can serve anything.
    last = name.lower().rstrip("/").rpartition("/")[2]
    found = {
        family: match.start() for family, pattern in _PATTERNS.items() if (match := pattern.search(last))
    }
    return sorted(found, key=found.__getitem__)


def _families(model: Model) -> list[str]:
    if stated := (model.family or "").strip().lower():
        return families_named(stated) or [_MAKERS.get(stated, stated)]
    return families_named(model.model)


def family_of(model: Model) -> str | None:
    """The stated family, or else the one that the model's name tells."""
    return next(iter(_families(model)), None)


def is_own_writer(judge: Model, writer: str) -> bool:
    """Whether the model that an anchor names is the judge, or of its family."""
    same_name = writer.lower().rpartition("/")[2] == judge.model.lower().rpartition("/")[2]
    return same_name or not set(_families(judge)).isdisjoint(families_named(writer) or [writer.lower()])


def guard_families(space: Space) -> list[str]:
    """Refuse a judge of a target's own family. Where the space allows it, return notes that say so."""
    if (judge := space.judge) is None:
        return []
    targets = {"target": space.target, **{f"models[{i}]": model for i, model in enumerate(space.models)}}
    targets |= {"baseline": space.baseline} if space.baseline else {}
    notes = []
    if space.target.model == UNNAMED_MODEL and not space.target.family:
        del targets["target"]
        notes.append("`target` names no model or `family`, so the judge may be favouring its own family.")
    for key, model in {"judge": judge, **targets}.items():
        if _families(model):
            continue
        unknown = f"{key}.model: the name {model.model!r} does not tell the model's family"
        if not judge.allow_same_family:
            raise InputError(
                f"{unknown}, and a judge must not be of its target's family. "
                f"Add `family` under `{key}`, such as `family: qwen`."
            )
        notes.append(f"{unknown}, so the judge may favour its own family (judge.allow_same_family is set).")
    for key, model in targets.items():
        shared = [family for family in _families(model) if family in _families(judge)]
        if not shared:
            continue
        same = f"The judge {judge.model} and {key} {model.model} are of the same family, {shared[0]}"
        if not judge.allow_same_family:
            raise InputError(
                f"{same}, and judges favour their own family's answers. Set `judge.model` to a model "
                "of another family, or accept the bias with `judge.allow_same_family: true`."
            )
        notes.append(f"{same} (judge.allow_same_family is set): it may favour answers in its own style.")
    return notes
