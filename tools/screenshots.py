"""Remakes docs/images from a simulated fleet: `python -m tools.screenshots`. It needs Chromium on PATH."""

import subprocess
import tempfile
from pathlib import Path

from tools.browser import chromium, settle
from tools.gateways import FLEETSIFT, Embedded

IMAGES = Path(__file__).parent.parent / "docs" / "images"
COHORT = "/cohorts/simulated-reach/panda"
SHOTS = {"cohort.png": (COHORT, 1200), "review.png": (f"{COHORT}/review", 1050)}
"""Each with its page and height."""


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, Embedded(Path(folder)) as gateway, chromium() as browser:
        subprocess.run([*FLEETSIFT, "simulate", "--episodes", "600", "--to", gateway.address, "--wait"], check=True)
        for name, (path, height) in SHOTS.items():
            page = browser.new_page(viewport={"width": 1280, "height": height})
            page.goto(gateway.url + path)
            settle(page)
            page.screenshot(path=IMAGES / name)


if __name__ == "__main__":
    main()
