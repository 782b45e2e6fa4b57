"""The files behind AWS's pricing pages for EC2. They are no promised API."""

from typing import Literal
from urllib.parse import quote

from msgspec import Struct, field
from msgspec.structs import replace

from fleetcrew.planning.prices.price_list import ListedType
from fleetcrew.prices.download import Downloader, ListError, decoded
from fleetcrew.prices.figures import positive

_LOCATIONS = "/locations/1.0/aws/current/locations.json"
_ON_DEMAND = (
    "/pricing/2.0/meteredUnitMaps/ec2/USD/current/ec2-ondemand-without-sec-sel/{}/Linux/index.json"
)


class _Location(Struct):
    name: str
    code: str = ""


class _Manifest(Struct, rename="camel"):
    currency_code: Literal["USD"]


class _Rate(Struct):
    price: str
    name: str = field(name="Instance Type")
    cpus: str = field(name="vCPU", default="")
    memory: str = field(name="Memory", default="")


class _OnDemand(Struct):
    manifest: _Manifest
    regions: dict[str, dict[str, _Rate]]


class _Column(Struct):
    name: str
    prices: dict[str, str]


class _Size(Struct, rename="camel"):
    size: str
    value_columns: list[_Column]


class _Family(Struct):
    sizes: list[_Size]


class _SpotRegion(Struct, rename="camel"):
    region: str
    instance_types: list[_Family]


class _SpotConfig(Struct):
    rate: Literal["perhr"]
    regions: list[_SpotRegion]


class _Spot(Struct):
    config: _SpotConfig


def on_demand(web: Downloader, url: str, region: str) -> dict[str, ListedType]:
    host = url.rstrip("/")
    locations = decoded(web.shared(host + _LOCATIONS), dict[str, _Location], "AWS's locations")
    if not (name := next((each.name for each in locations.values() if each.code == region), "")):
        raise ListError(f"AWS's locations have no region {region}")
    body = web.get(host + _ON_DEMAND.format(quote(name, safe="()")))
    return {
        rate.name: ListedType(
            on_demand=price,
            cpus=positive(rate.cpus),
            memory_gib=positive(rate.memory.removesuffix(" GiB").replace(",", "")),
        )
        for rate in decoded(body, _OnDemand, "AWS's list").regions.get(name, {}).values()
        if (price := positive(rate.price))
    }


def with_spot(
    types: dict[str, ListedType], web: Downloader, url: str, region: str
) -> dict[str, ListedType]:
    """A spot price is that of the region's cheapest zone. Some regions have none."""
    regions = decoded(web.shared(url), _Spot, "AWS's spot list").config.regions
    families = [
        family for each in regions if each.region == region for family in each.instance_types
    ]
    spot = {
        size.size: replace(types.get(size.size, ListedType()), spot=price)
        for family in families
        for size in family.sizes
        for column in size.value_columns
        if column.name == "linux" and (price := positive(column.prices.get("USD", "")))
    }
    if families and not spot:
        raise ListError("the format of AWS's spot list has changed: it has no Linux price in USD")
    return types | spot
