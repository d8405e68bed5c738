import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="session")
def client(town, tmp_path_factory):
    """For the demo's city."""
    with serving(town.file, tmp_path_factory.mktemp("serve") / "log") as (_, client):
        yield client


@pytest.fixture
def page():
    """A page of Chromium, on which any error or any request to another host fails the test."""
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=[*QUIET, "--enable-unsafe-swiftshader"]
        )
        page, faults = (
            browser.new_page(viewport={"width": 1100, "height": 700}, reduced_motion="reduce"),
            [],
        )
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "console",
            lambda m: (
                m.type == "error" and "Failed to load" not in m.text and faults.append(m.text)
            ),
        )
        page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
        yield page
        browser.close()
    assert not faults
