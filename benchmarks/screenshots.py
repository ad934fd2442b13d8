"""Remake the manual's screenshots from a finished run: `python -m benchmarks.screenshots RUN`.

It works on a copy of the run, and needs Chromium on PATH.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

import promptopt
from promptopt.report import write_report
from promptopt.store.folder import RunFolder
from promptopt.store.layout import runs_folder

IMAGES = Path(__file__).parents[1] / "docs" / "images"
PHONE_WIDTH, PHONE_HEIGHT, GAP = 390, 820, 24


def shot(page: Page, width: int, height: int) -> Image.Image:
    page.set_viewport_size({"width": width, "height": height})
    # MLflow lays out its table a moment after a resize.
    page.wait_for_timeout(1000)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def report(page: Page, folder: RunFolder) -> dict[str, Image.Image]:
    write_report(folder, folder.result())
    page.goto((folder.path / "report.html").as_uri())
    wide = shot(page, 1100, 900)
    parts = [part for part in ("header", "#edits", "#pairs", "#interval") if page.locator(part).count()][:3]
    narrow = Image.new("RGB", (len(parts) * (PHONE_WIDTH + GAP) - GAP, PHONE_HEIGHT), "white")
    page.set_viewport_size({"width": PHONE_WIDTH, "height": PHONE_HEIGHT})
    for place, part in enumerate(parts):
        page.locator(part).evaluate("part => part.scrollIntoView()")
        narrow.paste(shot(page, PHONE_WIDTH, PHONE_HEIGHT), (place * (PHONE_WIDTH + GAP), 0))
    return {"report": wide, "report-narrow": narrow}


def review(page: Page, folder: RunFolder) -> dict[str, Image.Image]:
    with promptopt.review(folder.path) as served:
        page.set_viewport_size({"width": 1200, "height": 560})
        page.goto(served.url)
        page.locator("#pair").wait_for()
        return {"review": shot(page, 1200, 560)}


def leaderboard(page: Page, folder: RunFolder) -> dict[str, Image.Image]:
    with promptopt.ui(folder.path) as served:
        # MLflow covers the table with its assistant on a first visit.
        page.add_init_script("localStorage.setItem('mlflow.assistant.fab.autoOpenedOnFirstLoad_v1', 'true')")
        page.goto(served.url)
        page.get_by_role("gridcell", name=folder.result().decision, exact=True).wait_for(timeout=120_000)
        return {"leaderboard": shot(page, 1600, 640)}


def main() -> None:
    takers = {taker.__name__: taker for taker in (report, review, leaderboard)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--out", type=Path, default=IMAGES)
    parser.add_argument("--only", nargs="+", choices=takers, default=list(takers))
    args = parser.parse_args()
    run, out = RunFolder.find(args.run).path, args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), sync_playwright() as playwright:
        folder = RunFolder(shutil.copytree(run, runs_folder() / run.name))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page()
        for name in args.only:
            for title, image in takers[name](page, folder).items():
                image.save(out / f"{title}.png", optimize=True)


if __name__ == "__main__":
    main()
