import os
import shutil

import pytest

from tests.harness.requirements import require

TIMEOUT_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright holds the thread's event loop, which async tests need."""
    from playwright.sync_api import expect, sync_playwright

    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = require(next(filter(None, map(shutil.which, names)), None), "Chromium on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Django would take that loop for ours.
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser):
    """A signed-in page. Script errors, policy violations and foreign requests fail the test."""
    contexts, faults = [], []

    def open_page(console, username="admin", password=None, signed_in=True, **options):
        context = browser.new_context(base_url=console.url, **options)
        contexts.append(context)
        context.set_default_timeout(TIMEOUT_MS)
        if signed_in:
            client = console.session(username, password)
            context.add_cookies(
                [{"name": name, "value": value, "url": console.url} for name, value in client.cookies.items()]
            )
            client.close()

        def note_request(request):
            if not request.url.startswith((console.url, "blob:", "data:")):
                faults.append(f"requested {request.url}")

        def note_message(message):
            if "Content Security Policy" in message.text:
                faults.append(f"{message.text[:200]} at {message.location['url']}")

        context.on("request", note_request)
        context.on("console", note_message)
        context.on("weberror", lambda error: faults.append(f"script error: {error.error}"))
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(console, open_page):
    """A blank page, signed in to `console` as admin: `page.goto("/jobs/")`."""
    return open_page(console)
