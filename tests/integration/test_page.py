import json
import os
import re
import signal
import time
from urllib.parse import quote

import pytest
import yaml
from playwright.sync_api import expect

import fleetcrew
from fleetcrew.settings import Settings
from fleetcrew.stack import sample_fleet
from fleetcrew.state import trends
from fleetcrew.state.mirror import leases
from tests.support import browser, memory
from tests.support.browser import PHONE, refreshed
from tests.support.objects import deployment, node, pod
from tests.support.service import Service
from tests.support.stored import SWEEP, Stored
from tests.support.waiting import until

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

    def make(*names, **settings):
        service = make_service(**{"clusters": [{"name": name} for name in names]} | settings)
        service.gateway, service.stored = service.start_gateway(), Stored(service)
        return service

    return make


def ended(service, kind, request):
    return service.ended(service.client.submit(kind, request))["id"]


def view_of(service, cluster):
    return f"{service.url}/?cluster={cluster}"


def names_on(page):
    return page.locator(".cluster .name").all_inner_texts()


def shows(page, names):
    refreshed(page, lambda: names_on(page) == list(names))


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
    page = visit(demo)
    row = page.locator(f"#cluster-{cluster}")

    for name, requested, offered, percent, *_ in resources:
        if name != "pods":
            meter = row.locator(f'[data-resource="{name}"]')
            expect(meter).to_contain_text(f"{percent} {requested.split()[0]} of {offered}")
            track, filled = (meter.locator(p).last.bounding_box()["width"] for p in ("svg", "rect"))
            assert 100 * filled / track == pytest.approx(int(percent[:-1]) + 0.5, abs=1)
    expect(row.locator(".nodes")).to_contain_text(re.search(r"(\d+ of \d+) nodes", printed)[1])
    counts = ", ".join(f"{count} in grade {grade}" for grade, count in grades if count != "0")
    expect(row.locator(".histogram")).to_have_attribute("aria-label", counts)
    row.get_by_role("link").click()
    table = page.locator(".resources tr:has(td)")
    expect(table).to_have_count(len(resources))
    assert [line.strip().split("\t") for line in table.all_inner_texts()] == resources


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
                "default/Deployment/",
                "an hour. Buy 1 ",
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
    crowded = sums(
        node(markup("node"), pods="0", **{f"example.com/{'r' * 60}{markup('resource')}": "1"})
    )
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

    own_view = visit(demo, viewport=PHONE, url=view_of(demo, "odd"))
    filtered = visit(demo, viewport=PHONE, url=f"{demo.url}/?filter={quote(markup('filter'))}")
    on_both = ("key", "label", "fault", "pause", "written", "outcome", "why", "said")
    for page, places in (
        (live, (*on_both, "pod", "error")),
        (own_view, (*on_both, "context", "node", "version", "resource")),
        (filtered, ()),
    ):
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        text = page.locator("main").inner_text()
        assert [place for place in places if markup(place) not in text] == []
        assert page.locator("img, main script").count() == 0
        assert browser.right_edge(page) <= PHONE["width"]
    expect(filtered.get_by_role("searchbox")).to_have_value(markup("filter"))


def test_a_clusters_view_says_how_to_get_each_answer_and_then_shows_it(demo, visit):
    page = visit(demo, url=view_of(demo, "west"), viewport=PHONE)
    advised = [yaml.safe_load(text) for text in page.locator("pre").all_inner_texts()[1::2]]
    schedules = Settings.model_validate({"schedules": [each for [each] in advised]}).schedules
    assert [each.job for each in schedules] == ["usage", "usage", "drill", "consolidate"]

    own = {"drill": {"each": "node"}}  # a cluster need not have zones
    groups, spaces, drill, plan = (
        demo.client.run(each.job, own.get(each.job, each.request) | {"cluster": "west"})
        for each in schedules
    )
    refreshed(page, lambda: page.locator("pre").count() == 0)

    expect(page.locator("#price")).to_contain_text(f"{groups['hourlyPrice']:.4f}")
    expect(page.locator("#idle")).to_contain_text(f"{groups['idlePrice']:.4f}")
    for card, result in (("#by-nodeGroup", groups), ("#by-namespace", spaces)):
        shown = page.locator(f"{card} th[scope]").all_inner_texts()
        assert shown == [row["name"] for row in result["rows"]] != []
    expect(page.locator("#drill")).to_contain_text(f"Losing {drill['scenarios'][0]['name']}")
    saved = plan["currentPrice"] - plan["plannedPrice"]
    expect(page.locator("#saving")).to_contain_text(f"{saved or plan['currentPrice']:.4f} USD")
    assert page.locator("#trend figcaption b").all_inner_texts() == [
        *("CPU", "Memory", "Price, USD an hour")
    ]
    assert browser.broken_words(page) == []
    assert browser.right_edge(page) <= PHONE["width"]
    fleet = visit(demo, viewport=PHONE)
    expect(fleet.locator("#cluster-west .price")).to_contain_text(f"{groups['hourlyPrice']:.4f}")
    assert browser.broken_words(fleet, "#totals, #cluster-east, #cluster-west, #queues") == []


def test_a_trend_holds_a_week_and_launched_nodes_are_listed(idle, visit):
    service, now = idle("east"), int(time.time())
    client = service.stored.client
    for hours_ago in range(400, 0, -1):
        if hours_ago not in (50, 51, 52):
            trends.add(
                client, "east", trends.Requests(now - 3600 * hours_ago, hours_ago, 500, 1, 2)
            )
    service.stored.status("east", sums(node("n"), pod("p", "n", cpu="1500m")))
    service.stored.launch("east", "abc", price=0.25)

    page = visit(service, url=view_of(service, "east"))

    assert client.hlen("fleetcrew:trend:east:requests") == 168
    cpu = page.locator("#trend figure").first
    expect(cpu).to_contain_text("Requested: from 167 to 1.5")
    path = cpu.locator("path").first.get_attribute("d")
    assert (path.count("M"), path.count("L")) == (2, 163)
    row = page.locator("#launches tr:has(td)")
    expect(row).to_have_text(re.compile(r"fleetcrew-abc\s+Launched\s+general.*0\.2500", re.DOTALL))


def test_a_fit_of_a_custom_kind_is_one_entry_that_names_it(demo, visit, tmp_path):
    (tmp_path / "app.json").write_text(json.dumps(sample_fleet.CHECKOUT))
    last_before = ended(demo, "status", {"cluster": "west"})

    assert demo.cli("fit", "-f", tmp_path / "app.json", "--cluster", "west").returncode == 0

    jobs = visit(demo).locator(".job")
    expect(jobs.first.locator(".subject")).to_contain_text(
        "fit of shop/Storefront/checkout in west"
    )
    expect(jobs.nth(1)).to_have_id(f"job-{last_before}")


def test_a_snapshot_is_as_old_as_its_file(demo, visit):
    lab = next(c for c in json.loads(demo.config.read_text())["clusters"] if c["name"] == "lab")
    os.utime(demo.folder / lab["snapshot"], (time.time() - 30.5 * 86400,) * 2)
    demo.client.run("status", {"cluster": "lab"})

    expect(visit(demo).locator("#cluster-lab .state")).to_contain_text("Saved 30 d ago")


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

    demo.client.run("drill", {"cluster": "west", "lose": {"cluster": True}, "into": ["east"]})

    def seen(query, token="western-secret"):
        reply = demo.http("GET", f"/?{query}", token=token)
        return reply.status, reply.data.decode().partition("<main")[2].partition("</main>")[0]

    assert seen("cluster=east") == seen("cluster=nowhere")
    assert seen("cluster=east")[0] == 404
    assert "east" not in seen(f"keep=cluster-east&keep=job-{of_others[0]}")[1]
    assert "The worst scenario" in seen("cluster=west", demo.token)[1]
    assert "The worst scenario" not in seen("cluster=west")[1]


def test_a_refresh_keeps_the_readers_place(demo, visit):
    with_password = demo.url.replace("//", f"//anyone:{demo.token}@")
    page = visit(demo, None, url=with_password, viewport={"width": 1280, "height": 400})
    page.get_by_role("searchbox").fill("env=prod")
    shows(page, ["east", "west"])
    east, link = page.locator("#cluster-east"), page.locator("#cluster-east a")
    link.focus()
    east.evaluate("row => row.scrollIntoView()")
    before = east.bounding_box()

    job = ended(demo, "status", {"cluster": "west"})
    demo.http("PUT", "/v1/pause/lab?reason=a-line-above-the-rows")
    refreshed(page, page.get_by_text("a-line-above-the-rows").count)

    assert page.locator(".job").first.get_attribute("id") == f"job-{job}"
    assert east.bounding_box() == pytest.approx(before, abs=1)
    expect(link).to_be_focused()
    assert names_on(page) == ["east", "west"]


def test_the_row_in_focus_and_an_open_job_outlast_newer_ones(idle, visit):
    names = [f"c{number:02}" for number in range(30)]
    service, small = idle(*names), sums(node("n"))
    for name in names[:-1]:
        service.stored.status(name, small)
    opened = service.stored.job("status", small)
    page = visit(service)
    page.locator(f"#job-{opened} summary").click()
    page.locator("#cluster-c29 a").focus()

    service.stored.status("c29", small)
    newest = [service.stored.job("status", small) for _ in range(25)][-1]
    refreshed(page, page.locator(f"#job-{newest}").count)

    assert names_on(page) == [*names[:20], "c29"]
    expect(page.locator("#cluster-c29 a")).to_be_focused()
    expect(page.locator(".job").last).to_have_id(f"job-{opened}")
    expect(page.locator(".job").last).to_have_attribute("open", "")

    service.stored.status("c29", small, 0, "refused")
    shows(page, ["c29", *names[:19]])
    expect(page.locator("#cluster-c29 a")).to_be_focused()


def test_old_and_missing_numbers_are_marked_and_come_first_in_a_large_fleet(idle, visit):
    healthy = [f"a-{number:03}" for number in range(34)]
    service = idle(*healthy, "busy", "down", "empty", "late", "new", "refused", schedules=[SWEEP])
    small = sums(node("n"))
    for name in (*healthy, "refused"):
        service.stored.status(name, small)
    service.stored.status("busy", sums(node("n"), pod("p", "n", cpu="6")))
    service.stored.status("down", small, 3 * 3600, "connection refused")
    service.stored.status("empty", small | {"nodeSummary": {"totalNum": 1, "readyNum": 0}})
    service.stored.status("late", small, 600)
    service.stored.sweep("refused", fleetcrew.JobError("pods is forbidden", "ClusterUnavailable"))
    for _ in range(1100):
        service.stored.job("status", {}, "a-000", "schedule:sweep")
    for _ in range(2):
        service.client.submit("estimate", {"cluster": "new"})
    page = visit(service)

    rows = page.locator(".cluster")
    expect(rows).to_have_count(20)
    for row, pattern in zip(
        rows.all(),
        [
            "down.*Not ready.*Last known 3 h ago.*connection refused",
            "refused.*Check failed.*Last known.*pods is forbidden",
            "empty.*No ready node",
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
    page.get_by_role("link", name="Next").click()
    shows(page, [*healthy[15:], "busy"])
    page.get_by_role("searchbox").fill("BUSY")
    shows(page, ["busy"])
    expect(rows).to_have_text([re.compile(r"150%\s+6 of 4\s+Overcommitted.*1 ungraded", re.DOTALL)])

    page.get_by_role("searchbox").fill("check failed")
    shows(page, ["refused"])
    service.stored.sweep("refused", small)
    refreshed(page, page.get_by_text("No cluster matches").is_visible)


def test_the_table_sorts_by_any_column_and_takes_a_selector(idle, visit):
    labels = {"a": {"env": "prod", "gpu": "yes"}, "b": {"env": "prod-dr"}, "c": {"env": "dev"}}
    service = idle(clusters=[{"name": n, "labels": labels.get(n, {})} for n in "abcd"])
    for name, nodes, cpu in (("a", 2, "1"), ("b", 1, "3"), ("c", 3, "3")):
        objects = [*(node(f"n{n}") for n in range(nodes)), pod("p", "n0", cpu=cpu)]
        service.stored.status(name, sums(*objects))
        service.stored.usage(name, fleetcrew.run("usage", {"objects": objects}))
    page = visit(service)

    for column, order in [
        *(("price", "cabd"), ("price", "bacd"), ("cpu", "bcad")),
        *(("nodes", "cabd"), ("name", "abcd"), ("name", "dcba")),
    ]:
        page.locator(f"#sort-{column}").click()
        shows(page, order)
    page.reload()
    assert names_on(page) == list("dcba")
    for column in ("state", "memory", "gpu", "grades"):
        assert service.http("GET", f"/?sort=-{column}").data.count(b'class="name"') == 4
    for typed, found in [
        ("env=prod", "a"),
        ("env != prod", "dcb"),
        ("env in (prod, dev), !gpu", "c"),
        ("env!=dev ready", "ba"),
        ("gpu", "a"),
        ("env=(", ""),
    ]:
        page.get_by_role("searchbox").fill(typed)
        shows(page, found)
    expect(page.get_by_text("The filter is not a selector")).to_be_visible()


def test_a_fleet_job_in_which_every_cluster_failed_is_red(idle, visit):
    service, error = idle(), {"code": "Timeout", "message": "late"}
    service.stored.job("fit", {"clusters": [{"name": name, "error": error} for name in "ab"]})

    badge = visit(service).locator(".job .badge")

    expect(badge).to_have_text("2 failed")
    expect(badge).to_have_class("badge bad")


def test_workers_and_watchers_that_died_are_shown_but_not_those_that_left(idle, visit):
    service = idle(leaseSeconds=2)
    page = visit(service)
    box, counts = page.locator("#processes"), page.locator("#queues .more")
    expect(box).to_contain_text("No worker reports")
    leaving, dying = (service.start_worker("-c", "1") for _ in range(2))
    refreshed(page, lambda: "2 workers and 0 watchers" in counts.inner_text())
    expect(box).to_have_count(0)

    os.kill(leaving.pid, signal.SIGTERM)
    until(lambda: not leaving.is_alive)
    dying.kill()
    leases.renew(service.stored.client, "lost-watcher", [], 0.001)
    refreshed(page, lambda: "0 workers" in counts.inner_text())

    expect(box).to_contain_text(re.compile(rf"1 worker is down: \S+:{dying.pid}\."))
    expect(box).to_contain_text("1 watcher is down: lost-watcher.")


def test_a_replaced_token_is_told_to_sign_in_again(idle, visit, tmp_path):
    (secret := tmp_path / "secret").write_text("first-secret")
    service = idle(tokens=[{"name": "viewer", "tokenFile": str(secret), "scopes": ["plan"]}])
    page = visit(service, "first-secret")

    secret.write_text("the-second-secret")
    refreshed(page, page.get_by_role("link", name="Sign in again").count)

    expect(page.get_by_role("alert")).to_contain_text("The token is no longer accepted.")
    page.errors[:] = [error for error in page.errors if "Failed to load resource" not in error]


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
