"""An answer's words, code and formulas without its Markdown, since judges reward the markup itself."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAY_BE_MARKUP = re.compile(r"[*_`#|>•\[]|~~|^\s*(?:[-+=]|\d+[.)])", re.MULTILINE)
_BULLET = re.compile(r"^([ \t]*)•(?=\s)", re.MULTILINE)
# What the parser leaves as text: a bullet that is indented too far, and bold that a cut left open.
_STRAY = re.compile(r"^[*+-] {2,}|(?<!\S)\*\*(?!kwargs)(?=\w)")
_VERBATIM = re.compile(
    r"""
    \$\$[^$`]+\$\$ | \$(?=[^\s$])[^$`\n]+(?<=\S)\$(?!\d)    # formulas, and not prices
    | \\\([^`\n]{1,500}?\\\) | \\\[[^`]{1,2000}?\\\]
    | (?<=[\w)])\*{1,2}(?=[\w(])                            # 2*3 and x**2
    | \b__[a-z]+__\b                                        # __init__
    | [\ue000\ue001]
    """,
    re.VERBOSE,
)
_KEPT = re.compile("\ue000(\\d+)\ue001")
_CODE_LINE = re.compile(
    r"[{};]$|^\s*(?:(?:def|class|import|return|SELECT|FROM|WHERE)\b|[\w.\[\]]+ [-+*]?= |[a-z_][\w-]*:(?: |$))"
)
_LEAST_CODE_LINES = 1 / 3
_CODE_BLOCKS = ("fence", "code_block")
_PLAIN_TOKENS = ("paragraph_open", "inline", "text", "softbreak", "hardbreak", *_CODE_BLOCKS)


class _Parsed(NamedTuple):
    plain: str
    markup: Counter[str]


def in_plain_form(first: str, second: str) -> tuple[str, str]:
    """Both without markup where their markup differs, and otherwise both as written."""
    if not (_MAY_BE_MARKUP.search(first) or _MAY_BE_MARKUP.search(second)):
        return first, second
    one, other = _parsed(first), _parsed(second)
    return (first, second) if one.markup == other.markup else (one.plain, other.plain)


def plain_form(text: str) -> str:
    """Headings, list items, table rows and paragraphs become sentences that run on."""
    return _parsed(text).plain


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Backslashes, entities and tags are left as typed, since they may be the answer.
    parser = MarkdownIt("js-default").disable(["escape", "entity", "reference", "autolink"])
    parser.normalizeLink = lambda url: url  # type: ignore[method-assign]
    return parser


@lru_cache(maxsize=256)
def _parsed(text: str) -> _Parsed:
    if _is_bare_code(text):
        return _Parsed(text, Counter())
    kept: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        kept.append(match[0])
        return f"\ue000{len(kept) - 1}\ue001"

    tokens = _parser().parse(_BULLET.sub(r"\1-", _VERBATIM.sub(set_aside, text)))
    kinds = (
        token.type for block in tokens for token in (block, *(block.children or ())) if token.nesting >= 0
    )
    plain = _KEPT.sub(lambda match: kept[int(match[1])], "".join(_blocks(tokens)).strip())
    return _Parsed(plain or text, Counter(kind for kind in kinds if kind not in _PLAIN_TOKENS))


def _is_bare_code(text: str) -> bool:
    """JSON, or a program with no fence, whose comments and indents a parser would take for markup."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        lines = [line.rstrip() for line in text.splitlines() if line.strip()]
        code = sum(bool(_CODE_LINE.search(line)) for line in lines)
        return "```" not in text and code > _LEAST_CODE_LINES * len(lines)
    return True


def _blocks(tokens: Sequence["Token"]) -> Iterator[str]:
    for place, token in enumerate(tokens):
        if token.type in _CODE_BLOCKS:
            fence = token.markup or "```"
            yield f"\n{fence}{token.info}\n{token.content.rstrip()}\n{fence}\n"
        elif token.type == "list_item_open" and token.info:
            # The number may be referred to, or be the answer.
            yield f"({token.info}) "
        elif token.type == "inline" and (words := "".join(_inline(token.children or ())).strip()):
            if tokens[place + 1].tag in ("td", "th") and tokens[place + 2].tag != "tr":
                yield f"{words}; "
            else:
                yield f"{words}. " if words[-1].isalnum() else f"{words} "


def _inline(tokens: Sequence["Token"]) -> Iterator[str]:
    address = ""
    for token in tokens:
        if token.type == "link_open":
            address = str(token.attrs["href"])
        elif token.type == "link_close":
            yield f" ({address})"
        elif token.type == "image":
            yield f"{token.content} ({token.attrs['src']})"
        elif token.type in ("s_open", "s_close"):
            # Struck-out words would otherwise read as claims.
            yield "(struck out: " if token.type == "s_open" else ")"
        elif token.type == "text":
            yield _STRAY.sub("", token.content)
        else:
            yield "\n" if token.type.endswith("break") else token.content
