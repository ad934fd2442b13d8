"""Filling the report's templates so that users' and models' text stays text."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from promptopt import text
from promptopt.report import reading
from promptopt.report.changes import edit_evidence
from promptopt.report.figures import LEAST_ROWS
from promptopt.report.view import View

# A mention would notify a stranger, and an address would become a link.
LIVE_WORD = re.compile(r"(`[^`]+`|(?<!\S)\S*(?:@|://|www\.|#\d)\S*)")


class Markdown(str):
    """Text that is already safe to put into Markdown."""


def _clean(value: str) -> str:
    return text.plain(value.replace("\r\n", "\n"))


def _fence(value: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", value))])


def _code(value: str) -> Markdown:
    line = " ".join(_clean(value).split())
    fence, gap = _fence(line, 1), " " if "`" in line else ""
    return Markdown(f"{fence}{gap}{line or ' '}{gap}{fence}")


def _cell(value: str) -> Markdown:
    return Markdown(_code(value).replace("|", r"\|"))


def code_block(value: str, language: str = "text") -> Markdown:
    value = _clean(value)
    return Markdown(f"{_fence(value, 3)}{language}\n{value}\n{_fence(value, 3)}")


def _prose(value: str) -> str:
    parts = LIVE_WORD.split(" ".join(_clean(value).split()))
    parts[1::2] = [_code(part.strip("`")) for part in parts[1::2]]
    parts[::2] = [re.sub(r"[\\`*_\[\]<>&|~$#]", r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def _for_markdown(value: Any) -> Any:
    return _prose(value) if isinstance(value, str) and not isinstance(value, Markdown) else value


def _for_page(value: Any) -> Any:
    return _clean(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(value: str) -> Markup:
    """Our own sentences name commands in backticks."""
    parts = re.split(r"`([^`]+)`", _clean(value))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def render(template: str, view: View) -> str:
    is_page = template.endswith(".html")
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=is_page,
        finalize=_for_page if is_page else _for_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    numbers = (text.percent, text.percent_range, text.points, text.times, text.counted, text.option_label)
    layouts = (reading.transcript, reading.turns, reading.direction, reading.laid_out, edit_evidence)
    environment.filters |= {function.__name__: function for function in (*numbers, *layouts)}
    environment.filters |= {"code": _code, "cell": _cell, "block": code_block, "markdown": Markdown}
    environment.filters |= {"clipped": text.shorten, "with_code": _with_code, "grouped": "{:,}".format}
    return environment.get_template(f"{template}.jinja").render(
        view=view, result=view.result, least_rows=LEAST_ROWS
    )
