"""/docs in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from fleetcrew.runs import kinds
from fleetcrew.stack import sample_fleet
from tests.support import browser
from tests.support.service import Service

NARROW = {"width": 320, "height": 640}


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as running:
        yield running


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    with Service(folder, **json.loads(sample_fleet.write(folder).read_text())) as running:
        running.start_gateway()
        running.start_worker("-c", "1")
        yield running


@pytest.fixture
def page(chromium, service):
    """Not `browser.tab`, which allows a page no address but its own."""
    with chromium.new_context(viewport=browser.DESKTOP) as context:
        page, errors, elsewhere = context.new_page(), [], []

        def keep_to_the_gateway(route):
            if route.request.url.startswith(f"{service.url}/"):
                route.continue_()
            else:
                elsewhere.append(route.request.url)
                route.abort()

        context.route("**/*", keep_to_the_gateway)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.reply = page.goto(f"{service.url}/docs")
        yield page
        assert (errors, elsewhere) == ([], [])


def opened(page, kind):
    route = page.locator(f"#operations-Jobs-submit_{kind}")
    route.locator(".opblock-summary-control").click()
    expect(route.locator(".responses-table")).to_be_visible()
    return route


def test_the_example_runs_with_the_token_that_the_reader_gives(page, service):
    expect(page.locator("header")).to_contain_text("Authorization: Bearer TOKEN")
    page.locator(".auth-wrapper .authorize").click()
    page.locator(".modal-ux input").fill(service.token)
    page.locator(".modal-ux .authorize").click()
    page.locator(".modal-ux .btn-done").click()

    route = opened(page, "status")
    route.get_by_role("button", name="Try it out").click()
    route.get_by_placeholder("wait").fill("30")
    route.get_by_role("button", name="Execute").click()

    expect(route.locator(".live-responses-table")).to_contain_text('"state": "succeeded"')
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0


def test_a_route_shows_its_required_fields_its_result_and_its_errors(page):
    route = opened(page, "check")
    route.get_by_role("tab", name="Schema").first.click()

    required = route.locator(".json-schema-2020-12-property--required")
    expect(required.first).to_contain_text("manifests")
    expect(route.locator('.response[data-code="200"]')).to_contain_text('"verdict"')
    expect(route.locator('.response[data-code="401"]')).to_contain_text("no token was sent")


def test_nothing_is_wider_than_a_narrow_phone(page):
    page.set_viewport_size(NARROW)
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    route = opened(page, "consolidate")
    route.get_by_role("tab", name="Schema").first.click()
    expect(route.get_by_text("maxEvictions")).to_be_visible()

    assert page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]


def test_the_policy_allows_only_the_pages_own_scripts_and_styles(service):
    first, second = (
        service.http("GET", "/docs", token=None).headers["Content-Security-Policy"]
        for _ in range(2)
    )

    assert re.match(r"default-src 'none'; script-src ('nonce-[\w-]+'); style-src \1;", first)
    assert "unsafe" not in first
    assert first != second


def test_only_the_viewers_own_files_are_served(service):
    assert service.http("GET", "/docs/swagger-ui.css", token=None).status == 200
    assert service.http("GET", "/docs/__init__.py", token=None).json()["code"] == "NotFound"


@pytest.mark.parametrize("kind", kinds.NAMES)
def test_each_example_is_a_request_that_succeeds(service, kind):
    operation = service.http("GET", "/openapi.json").json()["paths"][f"/v1/jobs/{kind}"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]

    job = service.ended(service.client.submit(kind, example))

    assert (job["state"], job["error"]) == ("succeeded", None)
