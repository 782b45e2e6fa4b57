"""What a cluster can buy: its catalog, its provider and its NodePools."""

import dataclasses
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING

from fleetcrew import validation
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.request import Request
from fleetcrew.model.node import Node
from fleetcrew.model.source import ListForbiddenError, Source
from fleetcrew.planning import listed_types
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.node_classes import EC2_NODE_CLASS, NodeClass
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NODE_POOL, NodePool
from fleetcrew.planning.prices.money import PriceSource
from fleetcrew.runs import catalog_files, prices
from fleetcrew.runs.context import Context
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.providers.base import Provider


def offers_of(
    sources: Sequence[Source],
    types: Sequence[InstanceType],
    nodes: Sequence[Node] = (),
    *,
    is_launch: bool = False,
    capacity_types: Container[str] | None = None,
) -> Offers:
    """A later source's object replaces an earlier one's of the same name."""
    pools = {pool.name: pool for source in sources for pool in source.objects(NODE_POOL, NodePool)}
    classes, warnings = dict[str, NodeClass](), []
    for source in sources if any(pool.ec2_node_class for pool in pools.values()) else ():
        try:
            classes |= {each.name: each for each in source.objects(EC2_NODE_CLASS, NodeClass)}
        except ListForbiddenError:
            warnings.append(
                f"The role may not list {EC2_NODE_CLASS.plural}, so their pod limits and disks "
                "are not known. Apply the role that `fleetcrew rbac` prints."
            )
    return Offers(
        pools=list(pools.values()),
        types=types,
        is_launch=is_launch,
        capacity_types=capacity_types,
        node_classes=list(classes.values()),
        nodes=nodes,
        warnings=warnings,
    )


def with_listed_types(offers: Offers, request: Request, context: Context) -> Offers:
    """A downloaded price list stands in for a missing catalog, but not for a launch's."""
    if offers.types or offers.is_launch or not offers.pools:
        return offers
    book = prices.book(request, context, (), offers.nodes)
    if not (types := listed_types.of(book.lists, offers.pools, offers.nodes)):
        return offers
    sources: dict[str, PriceSource] = {each.name: "list" for each in types}
    warnings = [*offers.warnings, *book.warnings]
    return dataclasses.replace(offers, types=types, price_sources=sources, warnings=warnings)


def catalog_of(request: ProvisionRequest, context: Context) -> list[InstanceType] | None:
    """The request's, else the file in the cluster's settings, else its provider's."""
    if request.instance_types is not None:
        return request.instance_types
    cluster = context.cluster(str(request.cluster))
    if (path := cluster.instance_types) is None:
        return provider_of(cluster, context).instance_types() if cluster.provider else None
    types = catalog_files.read(path, context.settings)
    with within(str(path)):
        given = {"objects": [], "instanceTypes": types}
        return validation.parse(ProvisionRequest, given).instance_types


def catalog_or_default(
    given: Sequence[InstanceType] | None, defaults: ProvisionRequest, context: Context
) -> Sequence[InstanceType]:
    """For the kinds that can do without one. An empty catalog that was given stays empty."""
    if given is not None:
        return given
    return catalog_of(defaults, context) or []


def provider_of(cluster: Cluster, context: Context) -> "Provider":
    from fleetcrew.providers import clusterapi, kwok

    if (settings := cluster.provider) is None:
        raise invalid(f"mode: Launch needs a `provider` in the settings of {cluster.name!r}")
    if settings.kind == "kwok":
        return kwok.Kwok(context.live(cluster))
    if settings.kind == "clusterapi":
        management = cluster
        if settings.kubeconfig or settings.context:
            login = {"kubeconfig": settings.kubeconfig, "context": settings.context}
            own = {"name": f"{cluster.name} (management)", "in_cluster": False}
            management = cluster.model_copy(update=login | own)
        return clusterapi.ClusterApi(
            context.live(management),
            settings,
            lambda: () if cluster.snapshot else context.source(cluster).nodes(),
        )
    try:
        from fleetcrew.providers import ec2
    except ImportError:
        raise JobError("the provider ec2 needs the extra `aws`", "Unsupported") from None
    return ec2.Ec2(cluster.name, settings)
