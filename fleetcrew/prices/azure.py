"""Azure's Retail Prices API."""

import re
import time
from collections.abc import Iterator
from typing import Literal
from urllib.parse import quote, urlsplit

from msgspec import Struct
from msgspec.structs import replace

from fleetcrew.errors import quoted
from fleetcrew.planning.prices.price_list import ListedType
from fleetcrew.prices.download import Downloader, ListError, decoded
from fleetcrew.prices.figures import positive

_FILTER = (
    "serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq '{}'"
)
_OTHER_PRODUCTS = re.compile(r"Windows|\bWin\b|Cloud ?Services|Dedicated ?Host|Low Priority", re.I)
# A page has up to 1,000 rows, and a region has a few rows for each of under 2,000 sizes.
_MAX_PAGES = 500


class _Item(Struct, rename="camel"):
    currency_code: Literal["USD"]
    retail_price: float
    arm_region_name: str
    arm_sku_name: str
    sku_name: str
    product_name: str
    unit_of_measure: str
    type: str
    effective_start_date: str = ""
    effective_end_date: str | None = None

    def is_for_a_linux_machine(self) -> bool:
        is_hourly = (self.type, self.unit_of_measure) == ("Consumption", "1 Hour")
        is_other = _OTHER_PRODUCTS.search(f"{self.product_name} {self.sku_name}")
        return is_hourly and bool(self.arm_sku_name) and not is_other

    def holds_on(self, day: str) -> bool:
        return self.effective_start_date[:10] <= day <= (self.effective_end_date or day)[:10]


class _Page(Struct, rename="pascal"):
    items: list[_Item]
    next_page_link: str | None


def read(web: Downloader, url: str, region: str) -> dict[str, ListedType]:
    today = time.strftime("%Y-%m-%d", time.gmtime())
    items = [
        item
        for item in _items(web, url, region)
        if item.arm_region_name == region and item.is_for_a_linux_machine() and item.holds_on(today)
    ]
    types: dict[str, ListedType] = {}
    for item in sorted(items, key=lambda item: item.effective_start_date):  # the latest wins
        if price := positive(item.retail_price):
            key = "spot" if item.sku_name.endswith(" Spot") else "on_demand"
            known = types.get(item.arm_sku_name, ListedType())
            types[item.arm_sku_name] = replace(known, **{key: price})
    return types


def _items(web: Downloader, url: str, region: str) -> Iterator[_Item]:
    link = f"{url}{'&' if '?' in url else '?'}$filter={quote(_FILTER.format(region))}"
    seen: set[str] = set()
    while link not in seen and len(seen) < _MAX_PAGES:
        seen.add(link)
        page = decoded(web.get(link), _Page, "Azure's list")
        yield from page.items
        if not page.next_page_link:
            return
        link = page.next_page_link
        if _origin(link) != _origin(url):
            raise ListError(f"Azure's next page is not on the host of `azureUrl`: {quoted(link)}")
    raise ListError("the pages of Azure's list do not end")


def _origin(url: str) -> tuple[str, str]:
    """Azure's links spell out the port 443."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    usual_port = ":443" if parts.scheme == "https" else ":80"
    return parts.scheme, parts.netloc.lower().removesuffix(usual_port)
