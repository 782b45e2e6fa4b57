"""The prices and the node groups that hold for a request's cluster."""

import time
from collections.abc import Sequence

from fleetcrew.jobs.request import Request
from fleetcrew.kube import readable
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.prices.book import PriceBook
from fleetcrew.planning.prices.money import DOLLARS
from fleetcrew.planning.prices.price_list import PriceList
from fleetcrew.prices import cache
from fleetcrew.runs.context import Context

# A daily update has been missed by then.
_OLD_SECONDS = 2 * 86400


def book(
    request: Request, context: Context, catalog: Sequence[InstanceType], nodes: Sequence[Node]
) -> PriceBook:
    """With the lists of the regions that these nodes are in."""
    rates = context.settings.rates
    if request.cluster and (own := context.cluster(request.cluster).rates):
        rates = rates.model_copy(update=own.model_dump(exclude_unset=True))
    if (currency := context.settings.currency) != DOLLARS:
        if "gpu_models" not in rates.model_fields_set:
            rates = rates.model_copy(update={"gpu_models": {}})
        return PriceBook(catalog=catalog, rates=rates, currency=currency)
    regions = sorted(cache.regions_of(nodes))
    lists = list(filter(None, map(cache.Cache(context.settings).get, regions))) if regions else []
    warnings = list(filter(None, map(_warning, lists)))
    return PriceBook(catalog=catalog, lists=lists, rates=rates, warnings=warnings)


def _warning(price_list: PriceList) -> str | None:
    """Without a failure's cause, which can name a mirror that the caller should not learn of."""
    age = time.time() - price_list.fetched_at
    said = f"the price list of {price_list.cloud} {price_list.region} is {readable.span(age)} old"
    if price_list.failure:
        return f"{said}, and its last download was not complete; `fleetcrew prices list` says why"
    return f"{said}; run `fleetcrew prices update`" if age >= _OLD_SECONDS else None


def group_label(request: Request, context: Context) -> str | None:
    own = context.cluster(request.cluster).node_group_label if request.cluster else None
    return own or context.settings.node_group_label
