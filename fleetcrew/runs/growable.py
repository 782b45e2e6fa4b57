"""A cluster as it is, with every node that its NodePools and its node groups could add."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple, Self

from fleetcrew.jobs.request import Request
from fleetcrew.model.source import Source
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import groups, starting
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.offers import Offers
from fleetcrew.runs import provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.groups import with_groups
from fleetcrew.runs.offers import catalog_or_default, offers_of, with_listed_types
from fleetcrew.scheduling.options import Options


class Growable(NamedTuple):
    source: Source
    view: ClusterView
    catalog: Sequence[InstanceType]
    offers: Offers
    options: Options

    @classmethod
    def read(
        cls,
        request: Request,
        context: Context,
        catalog: Sequence[InstanceType] | None,
        capacity_types: Sequence[str] | None = None,
        *,
        is_launch: bool = False,
    ) -> Self:
        """Without `capacity_types`, on-demand nodes are preferred, and any group may grow."""
        defaults, source = provision.defaults_for(request, context), context.open(request)
        view, wanted = ClusterView.read(source), capacity_types or ["on-demand"]
        # A NodeClaim and its Node would both count towards their pool's limits.
        view = dataclasses.replace(view, node_claims=starting.unregistered_claims(view))
        catalog = catalog_or_default(catalog, defaults, context)
        offers = offers_of(
            [source], catalog, view.nodes, is_launch=is_launch, capacity_types=wanted
        )
        if not is_launch:
            offers = with_listed_types(offers, request, context)
            offers = with_groups(request, context, view, offers, catalog)
            offers = groups.of_capacity_types(offers, wanted, only=capacity_types is not None)
        return cls(source, view, catalog, offers, defaults.options())
