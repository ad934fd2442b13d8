"""The manual, read as GitHub reads it."""

import functools
import re
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]}


@functools.cache
def tokens(path):
    return MarkdownIt("commonmark").enable("table").parse(path.read_text(encoding="utf-8"))


def fences(page):
    return [(token.info, token.content) for token in tokens(PAGES[page]) if token.type == "fence"]


def blocks(page, language):
    return [text for info, text in fences(page) if info == language]


def commands(language, text):
    if language == "console":
        return re.findall(r"^\$ (.*)", text, re.MULTILINE)
    lines = text.replace("\\\n", "").splitlines() if language == "sh" else []
    return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]


def inline(page):
    return [child for token in tokens(PAGES[page]) if token.type == "inline" for child in token.children]


def code_spans(page):
    return [token.content for token in inline(page) if token.type == "code_inline"]


def links(page):
    return [link for token in inline(page) if (link := token.attrGet("href") or token.attrGet("src"))]


def anchors(path):
    found = tokens(path)
    titles = [found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
