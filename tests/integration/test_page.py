import json
import re

import pytest
from playwright.sync_api import expect

import fleetcrew
from fleetcrew.stack import sample_fleet
from tests.support import browser, memory
from tests.support.browser import PHONE, refreshed
from tests.support.objects import deployment, node, pod
from tests.support.service import Service
from tests.support.stored import Stored

FLOWER = "http://127.0.0.1:1/flower/"


def markup(label):
    return f"""</q>"'><img src=x onerror=alert(1)><script>{label}()</script>{{{{7*7}}}}"""


def sums(*objects):
    return fleetcrew.run("status", {"objects": list(objects)})


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as running:
        yield running


@pytest.fixture
def visit(chromium, cleanup):
    def visit(service, token=..., **options):
        token = service.token if token is ... else token
        return cleanup(browser.tab(chromium, options.pop("url", service.url), token, **options))

    return visit


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's fleet, and a cluster whose every text is markup."""
    folder = tmp_path_factory.mktemp("page")
    settings = json.loads(sample_fleet.write(folder).read_text())
    labels = {markup("key"): markup("label"), "long": "x" * 200}
    settings["clusters"].append({"name": "odd", "context": markup("context"), "labels": labels})
    tokens = [
        {"name": "alerts", "tokenFile": "alerts", "scopes": ["trigger"]},
        {"name": "western", "tokenFile": "western", "scopes": ["plan"], "clusters": ["west"]},
    ]
    for token in tokens:
        (folder / token["name"]).write_text(f"{token['name']}-secret")
    with Service(folder, **settings, tokens=tokens, flowerUrl=FLOWER) as service:
        service.start_gateway()
        service.start_worker("-c", "1")
        for name in sample_fleet.NAMES:
            service.client.run("status", {"cluster": name})
        service.stored = Stored(service)
        yield service


@pytest.fixture
def idle(make_service):
    """Makes a gateway without workers."""

    def make(*names):
        service = make_service(clusters=[{"name": name} for name in names])
        service.gateway, service.stored = service.start_gateway(), Stored(service)
        return service

    return make


def ended(service, kind, request):
    return service.ended(service.client.submit(kind, request))["id"]


def test_a_browser_is_asked_for_a_token_of_the_scope_plan(demo, visit):
    wants_html = {"Accept": "text/html"}
    challenge = demo.http("GET", "/", token=None, headers=wants_html)
    lacking = demo.http("GET", "/", token="alerts-secret", headers=wants_html)
    page = visit(demo)

    assert challenge.status == 401
    assert challenge.headers["WWW-Authenticate"] == 'Basic realm="fleetcrew"'
    assert (lacking.status, b"lacks the scope plan" in lacking.data) == (403, True)
    assert b"east" not in challenge.data + lacking.data
    assert demo.http("GET", "/", token="wrong").json()["code"] == "Unauthorized"
    assert page.reply.headers["content-security-policy"].startswith("default-src 'none'; ")
    expect(page.get_by_role("link", name="Flower")).to_have_attribute("href", FLOWER)


@pytest.mark.parametrize("cluster", ["east", "lab"])
def test_the_numbers_are_those_of_the_status_command(demo, visit, cluster):
    printed = demo.cli("status", "--cluster", cluster).stdout
    resources, grades = (
        [re.split(r"\s{2,}", line.strip()) for line in table.splitlines()[1:]]
        for table in re.sub("[█░#.]{20}|[█#]+", "", printed).split("\n\n")[1:]
    )
    row = visit(demo).locator(f"#cluster-{cluster}")
    row.locator("summary").click()

    table = row.locator(".resources tr:has(td)").all_inner_texts()
    assert [line.strip().split("\t") for line in table] == resources
    for name, requested, offered, percent, *_ in resources:
        if name != "pods":
            meter = row.locator(f'[data-resource="{name}"]')
            expect(meter).to_contain_text(f"{percent} {requested.split()[0]} of {offered}")
            track, filled = (meter.locator(p).last.bounding_box()["width"] for p in ("svg", "rect"))
            assert 100 * filled / track == pytest.approx(int(percent[:-1]) + 0.5, abs=1)
    expect(row.locator(".nodes")).to_contain_text(re.search(r"(\d+ of \d+) nodes", printed)[1])
    counts = ", ".join(f"{count} in grade {grade}" for grade, count in grades if count != "0")
    expect(row.locator(".histogram")).to_have_attribute("aria-label", counts)


def test_each_kind_of_job_is_explained(demo, visit):
    wanted = {"namespace": "shop", "resourceRequest": {"cpu": "2", "memory": "4Gi"}}
    for_sale = {"instanceTypes": sample_fleet.catalog()}
    hot = {"cluster": "east", "node": sample_fleet.HOT_NODE, "policy": memory.POLICY}
    jobs = {
        ended(demo, kind, request): words
        for kind, request, *words in [
            ("status", {"cluster": "lab"}, "4 of 4 nodes ready", "Pending: cpu 9, memory 24 GiB"),
            (
                "estimate",
                {"cluster": "west", "replicaRequirements": wanted},
                "Room for 28 more replicas, limited by the quota compute.",
            ),
            (
                "interpret",
                {"operation": "InterpretReplica", "object": sample_fleet.CHECKOUT},
                "by a customization: 12 replicas, each of cpu 2, memory 4Gi.",
            ),
            (
                "evict",
                hot | {"now": memory.NOW},
                "Plan: 1 pod would go from general-3. Nothing was evicted.",
                "Chosen: batch/reindex, holding 9 GiB.",
            ),
            (
                "hints",
                {"cluster": "west", "pod": sample_fleet.DATABASE},
                "fits on 1 of 2 nodes",
                "large-1 fits with score 100, on NUMA 2.",
                "1 TopologyAffinityError",
            ),
            ("provision", {"cluster": "lab", **for_sale}, "3 pending pods", "Nothing was bought."),
            (
                "fit",
                {"clusters": ["lab", "odd", "west"], "workload": deployment(cpu="15"), **for_sale},
                "2 of 3 clusters answered. Best is west. Of 1 replica, 1 on existing nodes.",
                "lab: Of 1 replica, 0 on existing nodes, 1 on 1 new node for 0.7000 USD an hour.",
                "odd failed.",
            ),
        ]
    }
    jobs[demo.stored.job("forecast", {"days": 3})] = ["Succeeded.", "days: 3"]
    page = visit(demo)

    for job, words in jobs.items():
        for phrase in words:
            assert phrase in page.locator(f"#job-{job}").text_content()
    newest = page.locator(".job").evaluate_all("all => all.map(each => each.id)")[: len(jobs)]
    assert newest == [f"job-{job}" for job in reversed(jobs)]


def test_markup_stays_text_and_nothing_is_wider_than_a_phone(demo, visit):
    live = visit(demo, viewport=PHONE, color_scheme="dark")
    crowded = sums(node(markup("node"), pods="0", **{f"example.com/{'r' * 60}": "1"}))
    demo.stored.status(
        "odd", crowded | {"kubernetesVersion": markup("version")}, 0, markup("fault")
    )
    demo.stored.action("odd", markup("written"), markup("outcome"), markup("why"), markup("said"))
    demo.http("PUT", "/v1/pause/odd", json={"reason": markup("pause")})
    hot = [*memory.node("hot", 95), *memory.pod(markup("pod"), "hot", 20)]
    ended(demo, "evict", {"objects": hot, "policy": memory.POLICY, "now": memory.NOW})
    script = f"function InterpretHealth(object) error([[{markup('error')}]]) end"
    target = {"apiVersion": "apps/v1", "kind": "Deployment"}
    rules = {"target": target, "customizations": {"healthInterpretation": {"luaScript": script}}}
    failing = {"kind": "ResourceInterpreterCustomization", "metadata": {"name": "a"}, "spec": rules}
    question = {"operation": "InterpretHealth", "object": deployment()}
    ended(demo, "interpret", question | {"customizations": [failing]})
    refreshed(live, lambda: markup("error") in live.locator("#jobs").text_content())

    for page in (live, visit(demo, viewport=PHONE)):
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        text = page.locator("main").inner_text()
        for place in ("key", "label", "context", "node", "version", "fault", "pause", "pod"):
            assert markup(place) in text
        for place in ("error", "written", "outcome", "why", "said"):
            assert markup(place) in text
        assert page.locator("img, main script").count() == 0
        # Cards clip what sticks out of them, so the document's own width would not tell.
        edges = page.locator("body, body *").evaluate_all(
            "all => all.map(each => each.getBoundingClientRect().right)"
        )
        assert max(edges) <= PHONE["width"]


def test_a_limited_token_sees_only_its_clusters_with_their_jobs_writes_and_pauses(demo, visit):
    for cluster in ("east", "west"):
        demo.stored.action(cluster, f"pod-of-{cluster}", "Bound", "chosen")
        demo.http("PUT", f"/v1/pause/{cluster}?action=bind&reason=upgrade-of-{cluster}")
    own = ended(demo, "status", {"cluster": "west"})
    of_others = [
        ended(demo, "status", request)
        for request in ({"cluster": "east"}, {"clusterSelector": {}}, {"objects": [node("a")]})
    ]

    page = visit(demo, "western-secret")

    text = page.locator("main").inner_html()
    assert page.locator(".cluster .name").all_inner_texts() == ["west"]
    assert [word for word in (own, "pod-of-west", "upgrade-of-west") if word not in text] == []
    assert [word for word in (*of_others, "east") if word in text] == []
    expect(page.locator("#totals")).to_contain_text("8 of 8")


def test_a_refresh_keeps_the_readers_place(demo, visit):
    with_password = demo.url.replace("//", f"//anyone:{demo.token}@")
    page = visit(demo, None, url=with_password, viewport={"width": 1280, "height": 400})
    page.get_by_role("searchbox").fill("env=prod")
    east, summary = page.locator("#cluster-east"), page.locator("#cluster-east summary")
    summary.click()
    east.evaluate("row => row.scrollIntoView()")
    before = east.bounding_box()

    job = ended(demo, "status", {"cluster": "west"})
    demo.http("PUT", "/v1/pause/lab?reason=a-line-above-the-rows")
    refreshed(page, page.get_by_text("a-line-above-the-rows").count)

    assert page.locator(".job").first.get_attribute("id") == f"job-{job}"
    assert east.bounding_box() == pytest.approx(before, abs=1)
    expect(east).to_have_attribute("open", "")
    expect(summary).to_be_focused()
    assert page.locator(".cluster:visible .name").all_inner_texts() == ["east", "west"]


def test_old_and_missing_numbers_are_marked_and_come_first_in_a_large_fleet(idle, visit):
    healthy = [f"a-{number:03}" for number in range(195)]
    service = idle(*healthy, "busy", "down", "late", "new", "refused")
    small = sums(node("n"))
    for name in (*healthy, "refused"):
        service.stored.status(name, small)
    service.stored.status("busy", sums(node("n"), pod("p", "n", cpu="6")))
    service.stored.status("down", small, 3 * 3600, "connection refused")
    service.stored.status("late", small, 600)
    refusal = fleetcrew.JobError("pods is forbidden", "ClusterUnavailable")
    service.stored.job("status", refusal, "refused", "schedule:sweep")
    for _ in range(2):
        service.client.submit("estimate", {"cluster": "new"})
    page = visit(service)

    rows = page.locator(".cluster:visible > summary")
    expect(rows).to_have_count(12)
    for row, pattern in zip(
        rows.all(),
        [
            "down.*Not ready.*Last known 3 h ago.*connection refused",
            "refused.*Check failed.*Last known.*pods is forbidden",
            "late.*Stale.*Last known 10 min ago",
            "new.*Not observed.*No numbers yet",
            r"a-000.*Ready\s+\d+ s ago.*No GPUs",
        ],
        strict=False,
    ):
        assert re.search(pattern, row.inner_text(), re.DOTALL)
    expect(page.locator("#totals")).to_contain_text("last known numbers of 3 clusters")
    expect(page.locator("#queue-estimate td").first).to_have_text("2")
    expect(page.locator(".job")).to_have_count(2)
    page.get_by_role("button", name="Show all 200 clusters").click()
    expect(rows).to_have_count(200)
    page.get_by_role("searchbox").fill("BUSY")
    expect(rows).to_have_text([re.compile(r"150%\s+6 of 4\s+Overcommitted.*1 ungraded", re.DOTALL)])

    service.stored.status("down", small)
    page.get_by_role("searchbox").fill("not-ready")
    refreshed(page, page.get_by_text("No cluster matches").is_visible)
    assert page.locator(".cluster .name").all_text_contents() == [
        *("refused", "late", "new", *healthy, "busy", "down")
    ]


def test_the_page_says_that_it_is_stale_while_redis_or_the_gateway_is_down(idle, visit):
    service = idle()
    page = visit(service)
    warning = page.get_by_role("alert")
    for phrase in ("No clusters yet", "No recent jobs", "No writes", "Nothing is paused"):
        expect(page.get_by_text(phrase)).to_be_visible()
    expect(page.get_by_role("link", name="Flower")).to_have_count(0)

    service.redis.kill()
    refreshed(page, lambda: "Redis is not available" in warning.text_content())
    expect(warning).to_contain_text("This page is stale")
    expect(page.get_by_text("No clusters yet")).to_be_visible()
    assert page.reload().status == 503
    expect(warning).to_have_text("Redis is not available. Trying again.")

    service.redis.start()
    refreshed(page, page.get_by_text("No clusters yet").is_visible)
    expect(warning).to_have_text("")

    service.gateway.kill()
    refreshed(page, lambda: "The gateway does not answer" in warning.text_content())
    expect(page.locator("#freshness")).to_have_text("Not updating")
    page.errors[:] = [error for error in page.errors if "Failed to load resource" not in error]


def test_a_result_is_read_once_and_a_page_reads_only_so_much(idle):
    service = idle()
    for mebibytes in (9, 9, 17):
        service.stored.job("status", sums(node("n")) | {"padding": "x" * (mebibytes << 20)})

    def load():
        before = service.redis.client.info("stats")["total_net_output_bytes"]
        text = service.http("GET", "/").data.decode()
        read = service.redis.client.info("stats")["total_net_output_bytes"] - before
        assert "Its result of 17 MiB is too large" in text
        return text.count("1 of 1 node ready"), read >> 20

    assert [load() for _ in range(3)] == [(1, 9), (2, 9), (2, 0)]
