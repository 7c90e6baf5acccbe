import pytest
from playwright.sync_api import expect, sync_playwright

from tests.programs import need

expect.set_options(timeout=40_000)


@pytest.fixture
def browser():
    program = need("chromium", "/usr/bin/chromium-browser", "/usr/bin/google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.fixture
def page(browser):
    """Fails its test on a script error, or on anything that the content policy blocks."""
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda note: "Content Security" in note.text and errors.append(note.text))
    page.set_default_timeout(20_000)
    yield page
    assert errors == []
