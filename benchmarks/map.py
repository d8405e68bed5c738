"""Times the map of a running server in Chromium, and saves a picture of it.

python benchmarks/map.py URL PICTURE
"""

import shutil
import sys
import time
from collections.abc import Callable

from playwright.sync_api import Page, expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--enable-unsafe-swiftshader",
]
SETTLED = """async () => {
    const { map } = await import("./page/map.js");
    while (!map.loaded() || map.isMoving() || !map.querySourceFeatures("roads").length) {
        await new Promise((resolve) => setTimeout(resolve, 50));
    }
}"""
SCRIPT_TIME = """async (name) => {
    const { map } = await import("./page/map.js");
    const slider = document.querySelector("[type=range]"), times = [];
    for (let i = 0; i < 12; i++) {
        const began = performance.now();
        if (name === "hour") slider.value = i, slider.dispatchEvent(new Event("input"));
        else map.panBy([i % 2 ? 15 : -15, 0], { animate: false });
        map.redraw();
        times.push(performance.now() - began);
        await map.once("idle", map.triggerRepaint());
    }
    return times.sort((a, b) => a - b)[6];
}"""


def timed(page: Page, name: str, act: Callable[[], object]) -> None:
    began = time.perf_counter()
    act()
    expect(page.locator("#leaders button").first).to_be_visible()
    expect(page.locator(".loading:visible")).to_have_count(0)
    page.evaluate(SETTLED)
    print(f"{name:<28}{time.perf_counter() - began:6.1f} s", flush=True)


def main(url: str, picture: str) -> None:
    expect.set_options(timeout=300_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1400, "height": 860}, reduced_motion="reduce")
        timed(page, "the first view", lambda: page.goto(url))
        timed(page, "the same, again", page.reload)
        timed(page, "a click's reasons", page.locator("#leaders button").first.click)
        page.screenshot(path=picture)
        for layer in ("High-injury network", "Crash risk"):
            timed(page, layer, page.get_by_label(layer).check)
        for name in ("hour", "pan"):
            print(f"script time of one {name} step: {page.evaluate(SCRIPT_TIME, name):.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
