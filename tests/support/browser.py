"""Headless Chromium, and tabs that note whatever a page should never do."""

import contextlib
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.hot_node import program
from tests.support.waiting import until

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
_QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)

expect.set_options(timeout=30_000)


@contextlib.contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextlib.contextmanager
def tab(browser, url, token, viewport=DESKTOP, **options):
    """Sends the token only when challenged, as a person would. `errors` must end empty."""
    login = token and {"username": "anyone", "password": token}
    with browser.new_context(http_credentials=login, viewport=viewport, **options) as context:
        page = context.new_page()
        page.errors, asked = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: asked.append(request.url))
        page.clock.install()
        page.reply = page.goto(url)
        yield page
        assert page.errors == []
        assert {_place(address) for address in asked} == {_place(url)}


def _place(url):
    parts = urlsplit(url)
    return parts.hostname, parts.port, parts.path or "/"


def refreshed(page, condition):
    """Lets the page's own timer fire until the condition holds."""

    def holds():
        page.clock.fast_forward(5000)
        return condition()

    until(holds, interval=0.3)
