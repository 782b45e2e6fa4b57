import time

import pytest

from fleetcrew import validation
from fleetcrew.jobs.request import Request
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.planning import catalog
from fleetcrew.planning.prices import money
from fleetcrew.planning.prices.book import weakest
from fleetcrew.planning.prices.price_list import ListedType, PriceList
from fleetcrew.prices import cache
from fleetcrew.runs import prices
from fleetcrew.runs.context import Context
from fleetcrew.settings import Settings
from tests.support.objects import node
from tests.support.price_lists import cloud_node

BY_RATES = 4 * 0.035 + 16 * 0.0036
GPU = {"nvidia.com/gpu": "2"}
SPOT = {"eks.amazonaws.com/capacityType": "SPOT"}
TYPE = "node.kubernetes.io/instance-type"
CATALOG = [
    catalog.InstanceType(name="m9.2xlarge", offerings=(catalog.offering(7, "a", "on-demand"),))
]
EUROS = {"currency": "EUR", "rates": {"cpu": 1, "memoryGiB": 0.5}}


@pytest.fixture
def priced(tmp_path):
    def price(given, types=(), own=None, age_seconds=0, **settings):
        settings |= {"priceCacheDir": str(tmp_path), "clusters": [{"name": "a", "rates": own}]}
        context = Context(validation.parse(Settings, settings))
        for cloud, region, name in [
            ("aws", "eu-west-1", "m9.2xlarge"),
            ("azure", "westeurope", "Standard_D2s_v9"),
            ("gcp", "europe-west4", "n1-standard-2"),
        ]:
            listed = {name: ListedType(on_demand=3)}
            cache.Cache(context.settings).put(
                PriceList(cloud, region, time.time() - age_seconds, listed)
            )
        nodes = Snapshot([given]).nodes()
        price.book = prices.book(validation.parse(Request, {"cluster": "a"}), context, types, nodes)
        return price.book.of(nodes[0])

    return price


@pytest.mark.parametrize(
    ("given", "options", "hourly", "source"),
    [
        (cloud_node("aws"), {"types": CATALOG}, 7, "catalog"),
        (cloud_node("aws"), {}, 3, "list"),
        (cloud_node("azure", labels={TYPE: "standard_d2s_v9"}), {}, 3, "list"),
        (cloud_node("aws", 3), {"types": CATALOG}, BY_RATES, "rates"),
        (cloud_node("aws", labels=SPOT), {"types": CATALOG}, BY_RATES * 0.4, "rates"),
        (cloud_node("aws", labels={"topology.kubernetes.io/region": "x"}), {}, BY_RATES, "rates"),
        (cloud_node("aws", labels={"kubernetes.io/os": "windows"}), {}, BY_RATES, "rates"),
        (cloud_node("aws", **GPU), {}, 3, "list"),
        (cloud_node("gce", **GPU), {}, 5, "rates"),
        (node("n", labels={"kubernetes.io/arch": "arm64"}), {}, BY_RATES * 0.85, "rates"),
        (
            node("n", labels={"nvidia.com/gpu.product": "Tesla-T4"}, **GPU),
            {},
            BY_RATES + 0.74,
            "rates",
        ),
        (node("n"), {"rates": {"cpu": 1, "memoryGiB": 1}, "own": {"memoryGiB": 2}}, 36, "rates"),
        (cloud_node("aws"), EUROS | {"types": CATALOG}, 7, "catalog"),
        (cloud_node("aws"), EUROS, 12, "rates"),
        (
            node("n", labels={"nvidia.com/gpu.product": "Tesla-T4"}, **GPU),
            EUROS | {"own": {"gpu": 10}},
            32,
            "rates",
        ),
    ],
)
def test_a_node_has_the_price_of_the_first_source_that_knows_it(
    priced, given, options, hourly, source
):
    assert priced(given, **options) == (pytest.approx(hourly), source)
    assert priced.book.currency == options.get("currency", "USD")


@pytest.mark.parametrize(
    ("given", "options"),
    [
        (node("n", cpu="10000", labels={"type": "virtual-kubelet"}), {}),
        (cloud_node("aws", labels={"eks.amazonaws.com/compute-type": "fargate"}), {}),
        (node("n", cpu="0", memory="0"), {}),
        (cloud_node("aws"), {"currency": "EUR"}),
        (node("n", **GPU), EUROS),
    ],
)
def test_a_made_up_size_or_a_rate_in_another_currency_gives_no_price(priced, given, options):
    assert priced(given, **options) is None


def test_only_an_old_list_is_warned_of(priced):
    priced(cloud_node("aws"), age_seconds=86400)
    assert priced.book.warnings == []

    assert priced(cloud_node("aws"), age_seconds=9.5 * 86400) == (3, "list")
    assert "aws eu-west-1 is 9 d old" in priced.book.warnings[0]


@pytest.mark.parametrize("region", ["../up", "x' or 'a", "a\n", ""])
def test_a_label_that_is_no_region_names_no_list(region):
    given = cloud_node("azure", labels={"topology.kubernetes.io/region": region})

    assert cache.regions_of(Snapshot([given]).nodes()) == set()


def test_an_estimate_is_marked_and_an_unknown_or_small_price_is_not_zero():
    assert weakest(["list", "rates", "catalog"]) == "rates"
    figures = [
        money.figure(*each) for each in [(1, "list"), (1, "rates"), (None, None), (1e-6, "list")]
    ]
    assert figures == ["1.0000", "~1.0000", "unknown", "<0.0001"]
    assert money.hourly(2, "rates", "EUR") == "an estimated 2.0000 EUR an hour"
