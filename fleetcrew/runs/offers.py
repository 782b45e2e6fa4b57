"""What a cluster can buy: its catalog, its provider and its NodePools."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fleetcrew import validation
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.model.source import Source
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NODE_POOL, NodePool
from fleetcrew.runs import catalog_files
from fleetcrew.runs.context import Context
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.providers.base import Provider


def offers_of(
    sources: Iterable[Source], types: Sequence[InstanceType], *, is_launch: bool = False
) -> Offers:
    pools = {pool.name: pool for source in sources for pool in source.objects(NODE_POOL, NodePool)}
    return Offers(pools=list(pools.values()), types=types, is_launch=is_launch)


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
            lambda: () if cluster.snapshot else context.live(cluster).nodes(),
        )
    try:
        from fleetcrew.providers import ec2
    except ImportError:
        raise JobError("the provider ec2 needs the extra `aws`", "Unsupported") from None
    return ec2.Ec2(cluster.name, settings)
