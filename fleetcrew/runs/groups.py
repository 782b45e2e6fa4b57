"""A cluster's offers with its node groups among them, by the settings that hold for it."""

from collections.abc import Sequence

from fleetcrew.jobs.request import Request
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import groups
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.offers import Offers
from fleetcrew.runs import prices
from fleetcrew.runs.context import Context


def with_groups(
    request: Request,
    context: Context,
    view: ClusterView,
    offers: Offers,
    catalog: Sequence[InstanceType],
) -> Offers:
    """The view is as it was read, and the catalog has all of its offerings."""
    book = prices.book(request, context, catalog, view.nodes)
    return groups.as_pools(view, offers, book, prices.group_label(request, context))
