"""Opens a run's report in Chromium, and checks that it draws, keeps names as text, and fetches nothing.

python scripts/check_report.py [--screenshot FILE.png]
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import evocnn
from PIL import Image
from playwright.sync_api import sync_playwright

CLASSES = ["<img src=x onerror=alert(1)>", "<script>alert(2)", "a & b ]]> \"'"]
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def make_run(folder: Path) -> Path:
    """Noise, so that there are mistakes to show."""
    generator, run = np.random.default_rng(0), folder / "run"
    for index in range(150):
        (folder / "data" / CLASSES[index % 3]).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(generator.integers(0, 256, (12, 12, 3), np.uint8))
        image.save(folder / "data" / CLASSES[index % 3] / f"{index}.png")
    evocnn(
        "evolve", "--dataset", folder / "data", "--config=quick", "--max-macs=100k", "--seed=1", "--out", run
    )
    evocnn("eval", run)
    (run / "diagram.svg").write_text(evocnn("decode", run, "--format=svg").output["source"])
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--screenshot", type=Path)
    arguments = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        run, requests, complaints = make_run(Path(folder)), [], []
        page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((run / "report.html").as_uri())
        page.locator(".mark.winner").last.hover()
        shown = page.locator(".mark:hover title").text_content() or ""
        images = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        candidates = len((run / "candidates.jsonl").read_text().splitlines())
        checks = {
            "fetches nothing": [url for url in requests if not url.startswith("data:")] == [page.url],
            "has no script, and no complaint": page.locator("script").count() == 0 and not complaints,
            "has a point for each candidate": page.locator(".mark").count() == candidates,
            "shows an architecture on hover": shown.startswith(evocnn("decode", run).output["arch"]),
            "draws four plots": page.locator("figure > svg:has(polyline)").count() == 4,
            "keeps names as text": page.locator("#confusion th.name").all_inner_texts()[1:] == CLASSES,
            "shows the mistakes": set(images) == {12},
        }
        if arguments.screenshot:
            page.screenshot(path=arguments.screenshot, full_page=True)
        page.goto((run / "diagram.svg").as_uri())
        checks["has a diagram that stands alone"] = page.locator("text").all_text_contents()[-3:] == CLASSES
    for claim, holds in checks.items():
        print("ok  " if holds else "FAIL", claim)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
