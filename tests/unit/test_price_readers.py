"""Whatever a list holds, a reader gives prices that can be used or a `ListError`."""

import json
import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fleetcrew.prices import aws, azure, gcp
from fleetcrew.prices.download import Downloader, ListError

URL, REGION = "http://lists.invalid", "here"


class Served(Downloader):
    """It holds its files already, so the readers run without a server."""

    def __init__(self, body):
        self.body = body

    def get(self, url):
        is_index = url.endswith("locations.json")
        return b'{"1": {"name": "Here", "code": "here"}}' if is_index else self.body

    shared = get


def of_aws(price):
    rates = {"1": {"price": price, "Instance Type": "t"}}
    return json.dumps({"manifest": {"currencyCode": "USD"}, "regions": {"Here": rates}})


def of_azure(price):
    item = {"currencyCode": "USD", "retailPrice": price, "armRegionName": REGION}
    item |= {"armSkuName": "t", "skuName": "t", "productName": "Virtual Machines"}
    item |= {"unitOfMeasure": "1 Hour", "type": "Consumption"}
    return json.dumps({"Items": [item], "NextPageLink": None})


def of_gcp(price):
    return f'name,region,hour,hourSpot,vCpus\nt,{REGION},"{price}",,2\n'


READERS = pytest.mark.parametrize(
    ("read", "written"), [(aws.on_demand, of_aws), (azure.read, of_azure), (gcp.read, of_gcp)]
)


def prices(read, body):
    try:
        return [each.on_demand for each in read(Served(body), URL, REGION).values()]
    except ListError:
        return []


@READERS
@settings(max_examples=30)
@given(price=st.floats())
@example(price=0.192)
def test_a_price_is_read_as_written_or_not_at_all(read, written, price):
    expected = [price] if 0 < price < math.inf else []

    assert prices(read, written(repr(price)).encode()) == expected


@READERS
def test_a_list_that_is_cut_anywhere_gives_no_price(read, written):
    body = written("0.192").encode()

    assert not any(prices(read, body[:length]) for length in range(len(body)))


@READERS
@settings(max_examples=50)
@given(data=st.data(), noise=st.binary(max_size=4))
def test_a_damaged_list_is_refused_or_gives_usable_prices(read, written, data, noise):
    body = written("0.192").encode()
    at = data.draw(st.integers(0, len(body)))

    found = prices(read, body[:at] + noise + body[at + 1 :])

    assert all(price is None or 0 < price < math.inf for price in found)
