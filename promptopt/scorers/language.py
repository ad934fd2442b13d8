"""Whether a text's prose is clearly in another language than the one wanted."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from promptopt.errors import InputError

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_READ_CHARACTERS = 900
_CODE_WIDTH = 120
_LEAST_BYTES = 14
_ODDS = 15
"""How many times likelier than the wanted language another must be."""

_VARIETIES = {"wuu": "zh", "yue": "zh", "ary": "ar", "arz": "ar", "nn": "no", "pcm": "en"}
_NO_LANGUAGE = "zxx"

_NOT_LATIN = re.compile(r"[^\W\x00-\u024f\u1e00-\u1eff]")
_KANJI_NAME = re.compile(r"[\u4e00-\u9fff 。]{1,12}")
_FENCED = re.compile(r"```.*?(?:```|\Z)|\"{3}.*?\"{3}|'{3}.*?'{3}", re.DOTALL)
_CODE_LINE = re.compile(
    r"[{};]\s*$|\w\([\w\"'*)]|\s[-+*/!=<>]?=\s|^\s*(?:</?\w+[^>]*>\s*$|[$@]|#include|from \S+ import)"
    r"|^\s*(?:(?:import|return) \S+$|(?:SELECT|INSERT|UPDATE|DELETE|CREATE|FROM|WHERE) )"
    r"|^[a-z][\w.-]*(?: [!-~]+){1,4}(?<![.!?,:])$",
    re.ASCII,
)
_COMMAND = re.compile(r"[a-z][\w.-]*(?: [a-z][\w.-]*){0,3} [\[(]*(?:--?[a-zA-Z]|<)", re.ASCII)
_QUOTED = re.compile(r'`[^`\n]*`|"[^"\n]{0,200}"|«[^»\n]{0,200}»|[“„][^”“\n]{0,200}[”“]')
# Identifiers, addresses, options and names are written alike in every language.
_NEUTRAL = re.compile(
    r"(?<![!-~])[!-~]*(?:[0-9_/\\=<>%@|]|[a-z]\.[a-z])[!-~]*"
    r"|(?<![\w-])-[!-~]+|(?<![.!?] )(?<=.)[A-Z][A-Za-z]*|[][(){}*#]"
)


@functools.cache
def _identifier() -> "LanguageIdentifier":
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def known_language(code: str) -> str:
    """The identifier's name for a code such as en or pt-BR."""
    language = re.split("[-_]", code.strip().lower())[0]
    if language not in _identifier().labels:
        known = ", ".join(sorted(label for label in _identifier().labels if len(label) == 2))
        raise InputError(f"language: {code!r} is not a known ISO 639-1 code. Use one of: {known}.")
    return language


def other_language(text: str, wanted: str) -> str | None:
    """The language that a text is in instead. Code, names and a word or two give no ground to object."""
    prose = _prose(text)
    if not _is_phrase(prose) or (wanted == "ja" and _KANJI_NAME.fullmatch(prose)):
        return None
    ranked = _identifier().rank(prose)
    found, chance = ranked[0]
    wanted_chance = max(odds for name, odds in ranked if name == wanted or _VARIETIES.get(name) == wanted)
    return _VARIETIES.get(found, found) if found != _NO_LANGUAGE and chance > _ODDS * wanted_chance else None


def likeliest_language(text: str) -> str | None:
    found, chance = _identifier().classify(_prose(text))
    return found if chance > 0.3 else None


def _is_phrase(text: str) -> bool:
    """More than a label or a borrowed term, which in Latin letters could stand in any language's text."""
    if len(text.encode(errors="replace")) < _LEAST_BYTES:
        return False
    return text.count(" ") >= 2 or bool(_NOT_LATIN.search(text))


def _strings(value: Any) -> Iterator[str]:
    """The text in a JSON value. Its keys are the program's, and not the reader's."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _prose(text: str) -> str:
    text = _FENCED.sub("\n", text).strip()
    if text.startswith(("{", "[", '"')):
        with contextlib.suppress(ValueError, RecursionError):
            text = "\n".join(filter(_is_phrase, _strings(json.loads(text))))
    lines = [line for line in _excerpt(text).splitlines() if line.strip()]
    written = [line for line in lines if not _is_code(line)]
    if len(lines) - len(written) >= 0.2 * len(lines):
        # This is a listing, so its indented lines and comments are code too.
        written = [line for line in written if not line[0].isspace() and not line.startswith(("#", "//"))]
    prose = _QUOTED.sub(" ", "\n".join(written))
    return " ".join(_NEUTRAL.sub(" ", prose.lower() if prose.isupper() else prose).split())


def _is_code(line: str) -> bool:
    # A long line is a paragraph, which may well mention a call or a formula.
    return bool(_COMMAND.match(line) or (len(line) <= _CODE_WIDTH and _CODE_LINE.search(line)))


def _excerpt(text: str) -> str:
    """The start, middle and end, so that a long answer takes no longer than a short one."""
    if len(text) <= _READ_CHARACTERS:
        return text
    part = _READ_CHARACTERS // 3
    middle = (len(text) - part) // 2
    return text[:part] + text[middle : middle + part] + text[-part:]
