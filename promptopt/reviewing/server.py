"""The labelling page's server. Only its own page, opened by the printed link, can read or label."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import asdict, replace
from http import HTTPStatus
from typing import Any, get_args

from flask import Flask, Response, abort, request
from markupsafe import escape
from werkzeug.serving import WSGIRequestHandler, make_server

from promptopt.errors import PromptoptError
from promptopt.records import Anchor, Side
from promptopt.report.reading import turns
from promptopt.reviewing.markup import as_html
from promptopt.reviewing.sessions import ReviewSession
from promptopt.serving import LOOPBACK, Page
from promptopt.spec.task import Task
from promptopt.spec.template import fill

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
STALE = "That was not saved: another tab had gone further. The page now shows where the labels stand."


class QuietHandler(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Every path holds the link's secret."""


def serve(session: ReviewSession, port: int) -> Page:
    root = f"/{secrets.token_urlsafe(16)}"
    busy = threading.Lock()
    server = make_server(LOOPBACK, port, _app(session, root, busy), True, request_handler=QuietHandler)
    thread = threading.Thread(target=server.serve_forever, name="promptopt-review", daemon=True)
    thread.start()
    page = Page(f"http://{LOOPBACK}:{port}{root}/", is_up=thread.is_alive)
    # Taken for good: a label being saved may finish, and no later one begins.
    page.cleanup.callback(busy.acquire)
    page.cleanup.callback(server.shutdown)
    return page


def _app(session: ReviewSession, root: str, busy: threading.Lock) -> Flask:
    app = Flask(__name__, static_url_path=root)
    app.config.update(TRUSTED_HOSTS=[LOOPBACK, "localhost"], MAX_CONTENT_LENGTH=1024)

    def after(change: Callable[[], bool]) -> dict[str, Any]:
        with busy:
            session.labels.reload()
            notice = {} if change() else {"notice": STALE}
            return _state(session) | notice

    @app.before_request
    def refuse_other_origins() -> None:
        if request.origin not in (None, request.host_url.rstrip("/")):
            abort(HTTPStatus.FORBIDDEN)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(PromptoptError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, HTTPStatus.INTERNAL_SERVER_ERROR

    @app.get(f"{root}/")
    def index() -> Response:
        return app.send_static_file("index.html")

    @app.get(f"{root}/state")
    def state() -> dict[str, Any]:
        return after(lambda: True)

    @app.post(f"{root}/label")
    def label() -> dict[str, Any]:
        match request.json:
            case {"id": str(pair_id), "side": side} if side in get_args(Side):
                return after(lambda: _label(session, pair_id, side))
        return abort(HTTPStatus.BAD_REQUEST)

    @app.post(f"{root}/undo")
    def undo() -> dict[str, Any]:
        match request.json:
            case {"id": str(pair_id)}:
                return after(lambda: _undo(session, pair_id))
        return abort(HTTPStatus.BAD_REQUEST)

    return app


def _label(session: ReviewSession, pair_id: str, side: Side) -> bool:
    pair = session.labels.next_pair
    if pair is None or pair.id != pair_id or session.status().done:
        return False
    session.add(replace(pair, labels=(side,)))
    return True


def _undo(session: ReviewSession, pair_id: str) -> bool:
    session.status()
    if pair_id != session.labels.last_id:
        return False
    session.remove(pair_id)
    return True


def _state(session: ReviewSession) -> dict[str, Any]:
    status, labels = session.status(), session.labels
    pair = None if status.done else labels.next_pair
    return {
        **asdict(status),
        "name": session.space.name,
        "labels": len(labels.sides),
        "last": labels.last_id,
        "pair": _shown(session, pair) if pair else None,
    }


def _shown(session: ReviewSession, pair: Anchor) -> dict[str, Any]:
    """The page takes what is under `html` as markup, and all else as text."""
    space, row = session.space, pair.row or {}
    judge, metric = space.judge, space.metric
    reference = (judge and judge.reference) or (metric and metric.expected) or ""
    context_a, context_b = session.contexts(pair)
    chat = (
        (f'<p class="label">{escape(speaker)}</p>' if speaker else "") + as_html(text)
        for speaker, text in turns(pair.input, row)
    )
    return {
        "id": pair.id,
        "input": pair.input,
        "a": pair.answer_a,
        "b": pair.answer_b,
        "context_a": context_a,
        "context_b": context_b,
        "reference": fill(reference, row),
        "rubric": "\n".join(fill(line, row) for line in (*judge.rubric, *judge.must)) if judge else "",
        "task": Task(space, ()).instructions,
        "html": {
            "input": "".join(f'<div class="turn">{turn}</div>' for turn in chat),
            "a": as_html(pair.answer_a),
            "b": as_html(pair.answer_b),
        },
    }
