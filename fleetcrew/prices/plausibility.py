"""Whether a list that could be read can also be believed."""

from collections.abc import Mapping
from statistics import median

from fleetcrew.planning.prices.price_list import ListedType
from fleetcrew.prices.download import ListError

Types = Mapping[str, ListedType]

# A small region has over a hundred types, and its median type costs a dollar or two. These bounds
# catch a change of unit, such as to cents, seconds or months.
_MIN_TYPES = 10
_MEDIAN_DOLLARS = (0.02, 30)
_MAX_FACTOR = 2


def check(types: Types, last: Types) -> None:
    listed = _prices(types, "on-demand")
    if len(listed) < _MIN_TYPES:
        raise ListError(f"the list has on-demand prices for only {len(listed)} types")
    if not _MEDIAN_DOLLARS[0] <= (middle := median(listed.values())) <= _MEDIAN_DOLLARS[1]:
        raise ListError(f"the list's median price is {middle:g} USD an hour, which is implausible")
    spot = _prices(types, "spot")
    if (ratio := _median_ratio(spot, listed)) > 1:
        raise ListError(f"the list's spot prices are {ratio:.3g} times its on-demand prices")
    for capacity_type, new in (("on-demand", listed), ("spot", spot)):
        if _MAX_FACTOR * len(new) < len(old := _prices(last, capacity_type)):
            raise ListError(f"the list has {len(new)} {capacity_type} prices, and had {len(old)}")
    ratio = _median_ratio(listed, _prices(last, "on-demand"))
    if not 1 / _MAX_FACTOR <= ratio <= _MAX_FACTOR:
        raise ListError(f"the list's prices are {ratio:.3g} times those of the last list")


def _prices(types: Types, capacity_type: str) -> dict[str, float]:
    return {name: price for name, each in types.items() if (price := each.price(capacity_type))}


def _median_ratio(these: Mapping[str, float], those: Mapping[str, float]) -> float:
    return median([these[name] / those[name] for name in these.keys() & those.keys()] or [1])
