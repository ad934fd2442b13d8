"""The free gates' speed, and how often the language gate is wrong either way.

The texts are other people's: translations from the system's gettext catalogues, functions from Python's
standard library, and models' English answers from the public data. Those named under TUNING shaped the
gate, so the reported figures come from the others.
"""

import argparse
import gettext
import inspect
import json
import os
import random
import re
import time
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from promptopt import Gate
from promptopt.stats.proportions import wilson

LANGUAGES = {"en": "de", "ru": "ru", "de": "de", "fr": "fr", "es": "es", "ja": "ja", "zh": "zh_CN"}
"""Each with the locale whose catalogues hold its texts. Their originals are the English ones."""
PLACEHOLDER = re.compile(r"%(?:\d+\$)?[-.*\d]*l*[a-zA-Z]|\(_\w\)|(?<!\w)_")
EACH_KIND = 400


class Sources(NamedTuple):
    catalogues: tuple[str, ...]
    modules: tuple[str, ...]
    answers: str


TUNING = Sources(
    ("glib20", "gtk30", "PackageKit", "apt", "git", "gnupg2", "system-config-printer", "software-properties"),
    ("shutil", "textwrap", "json", "ast", "statistics", "tempfile", "base64", "difflib", "pydoc"),
    "llmbar-natural",
)
REPORTING = Sources(
    ("coreutils", "dpkg", "wget", "tar", "shadow", "psql-15", "gstreamer-1.0", "appstream", "Linux-PAM"),
    ("inspect", "gettext", "zipfile", "mimetypes", "traceback", "uuid", "platform", "urllib.parse"),
    "prd-vicuna80",
)


def messages(sources: Sources, language: str, locales: Path) -> list[str]:
    found = set()
    for name in sources.catalogues:
        path = locales / LANGUAGES[language] / "LC_MESSAGES" / f"{name}.mo"
        if not path.exists():
            continue
        with path.open("rb") as stream:
            catalogue = vars(gettext.GNUTranslations(stream))["_catalog"]
        for original, translated in catalogue.items():
            if isinstance(original, str) and original and translated != original.rpartition("\x04")[2]:
                text = original.rpartition("\x04")[2] if language == "en" else translated
                found.add(" ".join(PLACEHOLDER.sub("", text).split()))
    return sorted(found - {""})


def functions(sources: Sources) -> list[str]:
    members = (inspect.getmembers(import_module(name), inspect.isfunction) for name in sources.modules)
    return [inspect.getsource(function) for listed in members for _, function in listed]


def texts(sources: Sources, language: str, locales: Path) -> dict[str, list[str]]:
    """Right answers in one language, by kind. Sizes are in bytes, which suits Chinese and Japanese too."""
    rng = random.Random(0)
    found = messages(sources, language, locales)
    sentences = [text for text in found if len(text.encode()) >= 50]
    code = functions(sources)
    kinds = {
        "short": [text for text in found if len(text.encode()) < 50],
        "sentence": sentences,
        "paragraph": [" ".join(rng.sample(sentences, 5)) for _ in range(EACH_KIND)],
        "code": code,
        "explained code": [f"{rng.choice(sentences)}\n\n```python\n{source}```" for source in code],
    }
    return {kind: rng.sample(listed, min(EACH_KIND, len(listed))) for kind, listed in kinds.items()}


def model_answers(sources: Sources, data: Path) -> list[str]:
    pairs = map(json.loads, (data / sources.answers / "pairs.jsonl").read_text().splitlines())
    return sorted({pair[side] for pair in pairs for side in ("answer_a", "answer_b")})


def blocked(gate: Gate, answers: Iterable[str]) -> list[bool]:
    return [any(reason.gate == "language" for reason in gate.check(text).reasons) for text in answers]


def rate(outcomes: list[bool]) -> str:
    low, high = wilson(sum(outcomes), len(outcomes))
    return f"{sum(outcomes) / len(outcomes):.2%} ({low:.2%} to {high:.2%}, n={len(outcomes)})"


def report_languages(corpus: dict[str, dict[str, list[str]]]) -> None:
    wrongly: dict[str, list[bool]] = {}
    rightly: dict[str, list[bool]] = {}
    for language, kinds in corpus.items():
        gate = Gate(language=language)
        for kind, answers in kinds.items():
            outcomes = blocked(gate, answers)
            wrongly.setdefault(language, []).extend(outcomes)
            wrongly.setdefault(kind, []).extend(outcomes)
        for other in corpus.keys() - {language}:
            for kind in corpus[other].keys() - {"code"}:
                outcomes = blocked(gate, corpus[other][kind][:100])
                rightly.setdefault(kind, []).extend(outcomes)
    for title, rates in (("Right answers blocked", wrongly), ("Wrong-language answers blocked", rightly)):
        print(title)
        for name in sorted(rates, key=lambda name: (name not in corpus, name)):
            print(f"  {name:15} {rate(rates[name])}")


def report_speed(corpus: dict[str, dict[str, list[str]]]) -> None:
    print("CPU milliseconds for a 2 KB answer")
    schema = {"type": "object", "required": ["reply"], "properties": {"reply": {"type": "string"}}}
    for language, kinds in corpus.items():
        long = (
            " ".join(kinds["paragraph"][i : i + 9]).encode()[:2048].decode(errors="ignore")
            for i in range(200)
        )
        answers = [json.dumps({"reply": text}, ensure_ascii=False) for text in long]
        gate = Gate(language=language, json_schema=schema, pattern="reply")
        start = time.process_time()
        blocked(gate, answers)
        print(f"  {language:15} {(time.process_time() - start) * 1000 / len(answers):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="use the texts that the gate was tuned on")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"))
    args = parser.parse_args()
    sources = TUNING if args.tuning else REPORTING
    if not all(messages(sources, language, args.locales) for language in LANGUAGES):
        parser.error(f"{args.locales} lacks translations of {', '.join(sources.catalogues)}")
    corpus = {language: texts(sources, language, args.locales) for language in LANGUAGES}
    if data := os.environ.get("PROMPTOPT_TEST_DATA"):
        corpus["en"]["model's answer"] = model_answers(sources, Path(data))
    report_languages(corpus)
    report_speed(corpus)


if __name__ == "__main__":
    main()
