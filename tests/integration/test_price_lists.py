import json

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from fleetcrew import cli, validation
from fleetcrew.jobs.request import Request
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.prices.cache import Cache, Region
from fleetcrew.prices.updating import Updater
from fleetcrew.runs import prices
from fleetcrew.runs.context import Context
from fleetcrew.settings import Settings
from tests.support.price_lists import PLACES, SIZES, TYPES, PriceServer, cloud_node
from tests.support.waiting import until
from tests.support.web import Answer, WebServer

AWS = Region("aws", PLACES["aws"])
AZURE = Region("azure", PLACES["azure"])
GCP = Region("gcp", PLACES["gce"])
FILES = {"locations": AWS, "pricing": AWS, "spot": AWS, "azure": AZURE, "gcp": GCP}


@pytest.fixture(scope="module")
def running_server():
    with PriceServer() as server:
        yield server


@pytest.fixture
def server(running_server):
    running_server.reset()
    return running_server


@pytest.fixture
def settings(server, tmp_path):
    given = {"priceLists": server.urls, "priceCacheDir": str(tmp_path / "cache")}
    return validation.parse(Settings, given)


def swapping(old, new):
    return lambda body: Answer(200, body.replace(old.encode(), new.encode()))


def failure_that_keeps_the_list(settings, region, breaking):
    assert Updater(settings).update(region) is None
    before = Cache(settings).get(region)
    breaking()

    failure = Updater(settings).update(region)

    after = Cache(settings).get(region)
    assert (after.types, after.fetched_at, after.failure) == (
        before.types,
        before.fetched_at,
        failure,
    )
    return failure


@pytest.mark.parametrize(("region", "cloud"), [(AWS, "aws"), (AZURE, "azure"), (GCP, "gce")])
def test_a_list_has_the_linux_prices_of_its_region_alone(settings, region, cloud):
    assert Updater(settings).update(region) is None

    types = Cache(settings).get(region).types
    assert {name: (each.on_demand, each.spot) for name, each in types.items()} == {
        TYPES[cloud].format(n): pytest.approx((n / 10, n / 40)) for n in SIZES
    }
    last = types[TYPES[cloud].format(12)]
    assert (last.cpus, last.memory_gib) == ((None, None) if region == AZURE else (12, 8))


@pytest.mark.parametrize("file", FILES)
def test_a_429_is_tried_again(server, settings, file):
    def once(_body):
        del server.faults[file]
        return Answer(429, b"", {"Retry-After": 0})

    server.faults[file] = once

    assert Updater(settings).update(FILES[file]) is None
    assert not server.faults


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda body: Answer(200, body[:-9]), "cut short"),
        (
            lambda body: Answer(
                200, body[:-9], {"Content-Length": len(body), "Connection": "close"}
            ),
            "cut short",
        ),
        (lambda body: Answer(200, b"\x1f\x8b\x08"), "cut short"),
        (lambda body: Answer(200, b'{"version": 2}\n'), "format"),
        (lambda body: Answer(403), "answered 403"),
        (lambda body: Answer(302, b"", {"Location": "/gcp"}), "redirects are not followed"),
    ],
)
def test_a_broken_reply_leaves_the_last_list(server, settings, file, fault, said):
    def breaking():
        server.faults[file] = fault

    assert said in failure_that_keeps_the_list(settings, FILES[file], breaking)


@pytest.mark.parametrize(
    ("region", "change", "said"),
    [
        (AWS, {"faults": {"pricing": swapping("USD", "CNY")}}, "CNY"),
        (AWS, {"faults": {"spot": swapping("USD", "CNY")}}, "no Linux price in USD"),
        (AWS, {"faults": {"spot": swapping("eu-west-1", "eu")}}, "0 spot prices, and had 12"),
        (AWS, {"faults": {"spot": swapping('"0.', '"9.')}}, "times its on-demand"),
        (AWS, {"faults": {"locations": swapping("eu-west-1", "eu")}}, "no region eu-west-1"),
        (AZURE, {"faults": {"azure": swapping("USD", "EUR")}}, "EUR"),
        (AZURE, {"faults": {"azure": swapping("NextPageLink", "next")}}, "NextPageLink"),
        (AZURE, {"faults": {"azure": swapping("skip=80", "skip=40")}}, "do not end"),
        (GCP, {"faults": {"gcp": swapping('"', "")}}, "differ in length"),
        (GCP, {"sizes": range(1, 4)}, "only 3 types"),
        (GCP, {"unit": 73}, "median price"),
        (GCP, {"unit": 0.3}, "3 times those of the last"),
    ],
)
def test_a_changed_or_implausible_list_leaves_the_last(server, settings, region, change, said):
    assert said in failure_that_keeps_the_list(
        settings, region, lambda: vars(server).update(change)
    )


def test_a_next_page_elsewhere_is_not_asked_for(server, settings, cleanup):
    other = cleanup(WebServer(lambda asked: Answer(404)))
    server.faults["azure"] = swapping(server.url, other.url)

    assert "not on the host" in Updater(settings).update(AZURE)
    assert (other.asked, Cache(settings).lists()) == ([], [])


def test_an_old_or_damaged_list_does_not_hold_back_a_new_one(server, settings):
    cache = Cache(settings)
    Updater(settings).update(GCP)
    cache.put(replace(cache.get(GCP), fetched_at=0))
    (cache.folder / "aws-eu-west-1.json").write_bytes(b'{"cloud": "\xff')
    server.unit = 0.3

    assert [Updater(settings).update(region) for region in (AWS, GCP)] == [None, None]


def test_on_demand_prices_serve_without_the_spot_list_and_a_job_downloads_nothing(server, settings):
    server.faults["spot"] = lambda body: Answer(403)
    assert "no spot prices" in Updater(settings).update(AWS)
    nodes, asked = Snapshot([cloud_node("aws")]).nodes(), len(server.asked)

    book = prices.book(validation.parse(Request, {"objects": []}), Context(settings), [], nodes)

    assert book.of(nodes[0]) == (0.2, "list")
    assert "old, and its last download" in book.warnings[0]
    assert len(server.asked) == asked


def fleet_with_a_cluster_down(folder):
    (folder / "nodes.json").write_text(json.dumps([cloud_node(cloud) for cloud in PLACES]))
    return [{"name": "down", "snapshot": "missing.json"}, {"name": "up", "snapshot": "nodes.json"}]


def test_the_command_updates_what_it_can_and_shows_ages(server, settings, tmp_path):
    config = tmp_path / "settings.json"
    given = {"clusters": fleet_with_a_cluster_down(tmp_path), "priceLists": server.urls}
    config.write_text(json.dumps(given))

    def run(*arguments, cache=settings.price_cache_dir):
        variables = {"FLEETCREW_PRICE_CACHE_DIR": str(cache), "FLEETCREW_CONFIG": str(config)}
        return CliRunner().invoke(cli.main, ["prices", *arguments], env=variables)

    assert "No price list" in run().stdout
    assert server.asked == []
    partly = run("update", "-o", "json")
    assert (partly.exit_code, "regions of down" in partly.stderr) == (1, True)
    assert [row["spotTypes"] for row in json.loads(partly.stdout)["lists"]] == [12, 12, 12]
    assert run("update", "--cluster", "up").exit_code == 0

    server.faults["azure"] = lambda body: Answer(403)
    assert run("update", "--cluster", "up").exit_code == 1
    shown = run("list").stdout
    assert "Age" in shown
    assert f"azure westeurope: {server.url}/azure answered 403" in shown
    assert "priceCacheDir" in run("update", cache=config / "under-a-file").stderr


def test_workers_download_once_when_the_settings_ask_and_share_the_lists(
    server, settings, make_service, tmp_path
):
    service = make_service(
        clusters=fleet_with_a_cluster_down(tmp_path), priceLists=server.urls, workerConcurrency=1
    )
    first = service.start_worker(FLEETCREW_PRICE_CACHE_DIR=tmp_path / "first")
    assert server.asked == []

    given = json.loads(service.config.read_text())
    given["priceLists"]["updateDaily"] = True
    service.config.write_text(json.dumps(given))
    until(lambda: "job.succeeded" in first.log)
    asked = len(server.asked)
    service.start_worker(FLEETCREW_PRICE_CACHE_DIR=settings.price_cache_dir)

    until(lambda: len(Cache(settings).lists()) == 3)
    assert len(server.asked) == asked
