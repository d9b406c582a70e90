import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """Not for the session, because Playwright's event loop would be in other modules' way."""
    from playwright.sync_api import expect, sync_playwright

    if not (shutil.which("chromium") or os.environ.get("CI")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
