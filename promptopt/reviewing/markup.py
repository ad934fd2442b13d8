"""A model's text as HTML that holds no tag, link or image of the model's own."""

from markdown_it import MarkdownIt
from markupsafe import escape

from promptopt.report.reading import direction, indented_json, split_tool_calls

# With these rules off, an address stays in sight as text, and nothing can be fetched or followed.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable("table")
    .disable(["link", "image", "autolink", "reference", "entity"])
)


def as_html(answer: str) -> str:
    text, calls = split_tool_calls(answer)
    shown = _code(data) if (data := indented_json(text)) else _markdown(text)
    return shown + "".join(f'<p class="label">Tool call</p>{_code(call)}' for call in calls)


def _code(text: str) -> str:
    return f"<pre><code>{escape(text)}</code></pre>"


def _markdown(text: str) -> str:
    tokens = _MARKDOWN.parse(text)
    opened = []
    for place, token in enumerate(tokens):
        # The page allows no inline style, which is how a table's columns would be aligned.
        token.attrs.pop("style", None)
        if token.nesting > 0:
            opened.append(place)
        elif token.nesting < 0:
            start = opened.pop()
            words = " ".join(inner.content for inner in tokens[start:place] if inner.type == "inline")
            tokens[start].attrSet("dir", direction(words))
    return str(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
