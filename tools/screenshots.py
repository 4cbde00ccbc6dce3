"""Remakes docs/images from simulated episodes: `python -m tools.screenshots`.

It needs Chromium on PATH. The pictures look best if the font Inter is installed.
"""

import tempfile
from pathlib import Path

from fleetsift.simulate import simulate_fleet
from fleetsift.simulate.cameras import film_fleet
from fleetsift.simulate.grasps import MISSED
from tests.console.fleet import with_defect
from tests.fleet.week import Week
from tests.gateway.samples import store
from tests.gateways import backends_of
from tools.browser import chromium, settle
from tools.gateways import Embedded

IMAGES = Path(__file__).parent.parent / "docs" / "images"
COHORT = "/cohorts/simulated-pick/panda"


def open_page(browser, url, height):
    page = browser.new_page(viewport={"width": 1280, "height": height})
    page.goto(url, timeout=120_000)
    page.locator("[data-stale]").wait_for(state="detached", timeout=120_000)
    settle(page)
    return page


def stop_at_defect(page):
    page.locator("#defects button").first.click()
    page.wait_for_function("() => [...document.querySelectorAll('video')].every((each) => each.readyState > 1)")
    page.locator("#choices:enabled").wait_for()
    page.mouse.move(0, 0)


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        gateway = Embedded(Path(folder), {"FLEETSIFT_VIDEO_WORKERS": "0"})  # `store` analyses the videos itself
        with gateway, backends_of(gateway) as backends:
            store(backends, Week(1, Path(folder)).episodes())
            open_page(browser, gateway.url, 1100).screenshot(path=IMAGES / "fleet.png")
            picks = list(simulate_fleet(150, task="simulated-pick", operators=5, missed_grasps=0.06))
            store(backends, film_fleet(picks, Path(folder), faults=0))
            open_page(browser, gateway.url + COHORT, 1226).screenshot(path=IMAGES / "cohort.png")
            missed = with_defect(picks, MISSED)
            stop_at_defect(page := open_page(browser, f"{gateway.url}{COHORT}/review?id={missed.id}", 800))
            page.screenshot(path=IMAGES / "review.png")


if __name__ == "__main__":
    main()
