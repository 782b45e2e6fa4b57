"""Headless Chromium, and tabs that note whatever a page should never do."""

import contextlib
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.hot_node import program
from tests.support.waiting import until

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 320, "height": 740}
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


def right_edge(page):
    """Cards clip what sticks out of them, so the document's own width would not tell."""
    return page.locator("body, body *:not(.scrolls *)").evaluate_all(
        "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    )


def broken_words(page, within="main"):
    """The words that run over two lines."""
    return page.locator(within).evaluate_all(
        """all => all.flatMap(root => {
          const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT), broken = [];
          while (texts.nextNode()) {
            for (const word of texts.currentNode.nodeValue.matchAll(/\\w+/g)) {
              const range = new Range();
              range.setStart(texts.currentNode, word.index);
              range.setEnd(texts.currentNode, word.index + word[0].length);
              const lines = new Set([...range.getClientRects()].map(box => box.top));
              if (lines.size > 1) broken.push(word[0]);
            }
          }
          return broken;
        })"""
    )


def refreshed(page, condition):
    """Lets the page's own timer fire until the condition holds."""

    def holds():
        page.clock.fast_forward(5000)
        return condition()

    until(holds, interval=0.3)
