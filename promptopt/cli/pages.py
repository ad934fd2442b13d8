"""What the commands that serve a page share."""

import argparse
import contextlib
import sys
import threading
import webbrowser

from promptopt.serving import Page
from promptopt.text import plain


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="The port on 127.0.0.1. By default, any free one.")
    parser.add_argument("--no-browser", action="store_true", help="Only print the link.")


def show(page: Page, title: str, args: argparse.Namespace) -> int:
    """Print the link, and serve until Ctrl-C."""
    with contextlib.suppress(KeyboardInterrupt), page:
        _print_notes(page)
        print(f"{title}: {page.url}", flush=True)
        if not args.no_browser:
            # A browser in the terminal would not return until it is closed.
            opener = threading.Thread(target=webbrowser.open, args=(page.url,), daemon=True)
            opener.start()
            opener.join(timeout=5)
        if page.is_up:
            print("Press Ctrl-C to stop.", file=sys.stderr)
        page.wait()
    _print_notes(page)
    return 0


def _print_notes(page: Page) -> None:
    while page.notes:
        print(plain(page.notes.pop(0)), flush=True)
