import time
from collections.abc import Container, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from fleetcrew import validation
from fleetcrew.documents import files
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.jobs.provision import existing, volumes
from fleetcrew.jobs.provision.catalog import InstanceType
from fleetcrew.jobs.provision.launches import LAUNCH_ID, Launch
from fleetcrew.jobs.provision.pods import DAEMON_SET, DaemonSet, Pod
from fleetcrew.jobs.provision.pools import NODE_POOL, NodePool
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.request import Result
from fleetcrew.kube import times
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.nodes import NODE
from fleetcrew.kube.pods import POD, UNFINISHED
from fleetcrew.kube.snapshot import Snapshot
from fleetcrew.kube.values import ApiType
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.jobs.provision.problem import Inventory
    from fleetcrew.providers.base import Provider

T = TypeVar("T")


class Survey:
    """Lists each type when it is first needed."""

    def __init__(
        self, request: ProvisionRequest, context: Context, *, needs_catalog: bool = True
    ) -> None:
        self._request, self._context, self._needs_catalog = request, context, needs_catalog
        self.source = context.open(request)

    def plan(self, launches: Sequence[Launch] = (), sold_out: Container[str] = ()) -> Result:
        return self.solve(self.inventory(launches, sold_out))

    def solve(self, inventory: "Inventory") -> Result:
        # These load numpy and HiGHS, which the gateway and the other commands never need.
        from fleetcrew.jobs.provision import planner, problem, report

        return report.result(planner.solve(problem.Problem(self._request, inventory)))

    def inventory(
        self, launches: Sequence[Launch] = (), sold_out: Container[str] = ()
    ) -> "Inventory":
        """`launches` must have been read before the nodes are."""
        from fleetcrew.jobs.provision.problem import Inventory

        is_live = not isinstance(self.source, Snapshot)
        now = time.time() if is_live else None
        if self._request.now:
            now = times.parse(self._request.now)
        arrived = self.launch_ids if launches else set()
        in_flight = [each for each in launches if each.is_in_flight and each.id not in arrived]
        return Inventory(
            types=[each.without(sold_out) for each in self.types] if sold_out else self.types,
            pools=self.pools,
            node_claims=self._claims + [each.as_claim(now or 0) for each in in_flight],
            nodes=self._nodes,
            pods=self.pods,
            daemon_sets=self.listed(DAEMON_SET, DaemonSet),
            claims=self.listed(volumes.CLAIM, volumes.Claim),
            persistent_volumes=self.listed(volumes.VOLUME, volumes.Volume),
            storage_classes=self.listed(volumes.STORAGE_CLASS, volumes.StorageClass),
            is_live=is_live,
            now=now,
        )

    def listed(self, api_type: ApiType, shape: type[T], selector: str | None = None) -> list[T]:
        source = self.source
        is_optional = api_type.group == "karpenter.sh"
        if is_optional and not isinstance(source, Snapshot) and not source.serves(api_type):
            return []
        return source.reduce(Listing(api_type, shape, None, selector), list)

    @cached_property
    def _claims(self) -> list[existing.Node]:
        return self.listed(existing.NODE_CLAIM, existing.Node)

    @cached_property
    def _nodes(self) -> list[existing.Node]:
        _ = self._claims  # first, so that a claim which registers in between is seen and not lost
        return self.listed(NODE, existing.Node)

    @property
    def launch_ids(self) -> set[str]:
        return {node.metadata.labels.get(LAUNCH_ID, "") for node in self._nodes} - {""}

    def capacity_by_pool(self) -> dict[str, dict[str, int]]:
        reader = existing.Reader(self.pools, self.types, time.time())
        return existing.capacity_by_pool(reader.all(self._nodes, self._claims))

    @cached_property
    def types(self) -> list[InstanceType]:
        if self._request.instance_types is not None:
            return self._request.instance_types
        cluster = self._context.cluster(str(self._request.cluster))
        if (path := cluster.instance_types) is None:
            if cluster.provider:
                return provider_of(cluster, self._context).instance_types()
            if not self._needs_catalog:
                return []
            raise invalid("instanceTypes: give a catalog here, or in the cluster's settings")
        documents = files.read(path, self._context.settings.document_limits)
        with within(str(path)):
            given = {"objects": [], "instanceTypes": files.only_list(documents, "a catalog")}
            return validation.parse(ProvisionRequest, given).instance_types or []

    @cached_property
    def pools(self) -> list[NodePool]:
        return self.listed(NODE_POOL, NodePool)

    @cached_property
    def pods(self) -> list[Pod]:
        return self.listed(POD, Pod, UNFINISHED)


def run(request: ProvisionRequest, context: Context) -> Result:
    if request.writes:
        if context.cluster(str(request.cluster)).snapshot:
            raise invalid("mode: a snapshot takes only Plan")
        raise JobError("mode: only workers launch; send this through a gateway", "Forbidden")
    return Survey(request, context).plan()


def provider_of(cluster: Cluster, context: Context) -> "Provider":
    from fleetcrew.providers import clusterapi, kwok

    if (settings := cluster.provider) is None:
        raise invalid(f"mode: Launch needs a `provider` in the settings of {cluster.name!r}")
    if settings.kind == "kwok":
        return kwok.Kwok(context.live(cluster))
    if settings.kind == "clusterapi":
        if settings.kubeconfig or settings.context:
            login = {"kubeconfig": settings.kubeconfig, "context": settings.context}
            own = {"name": f"{cluster.name} (management)", "in_cluster": False}
            cluster = cluster.model_copy(update=login | own)
        return clusterapi.ClusterApi(context.live(cluster), settings)
    try:
        from fleetcrew.providers import ec2
    except ImportError:
        raise JobError("the provider ec2 needs the extra `aws`", "Unsupported") from None
    return ec2.Ec2(settings)


def _permissions(cluster: Cluster | None) -> list[Permission]:
    if cluster is None or (provider := cluster.provider) is None:
        return []
    may_launch, needed = "launch" in cluster.allow, []
    if may_launch:
        needed += [Permission(verb, "", "nodes") for verb in ("get", "patch", "delete")]
    if may_launch and provider.kind == "kwok":
        needed.append(Permission("create", "", "nodes"))
    if provider.kind == "clusterapi" and not (provider.kubeconfig or provider.context):
        needed.append(Permission("get", "infrastructure.cluster.x-k8s.io", "*"))
        verbs = ("list", "patch") if may_launch else ("list",)
        for plural in ("machinedeployments", "machines"):
            needed += [Permission(verb, "cluster.x-k8s.io", plural) for verb in verbs]
    return needed


_READS = (
    *(NODE, POD, DAEMON_SET, NODE_POOL, existing.NODE_CLAIM),
    *(volumes.CLAIM, volumes.VOLUME, volumes.STORAGE_CLASS),
)
KIND = Kind("provision", ProvisionRequest, run, reads=_READS, permissions=_permissions)
