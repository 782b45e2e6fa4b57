import time
from typing import TypeVar

from fleetcrew import validation
from fleetcrew.documents import files
from fleetcrew.errors import JobError, invalid, within
from fleetcrew.jobs.provision import existing, pods, pools, volumes
from fleetcrew.jobs.provision.catalog import InstanceType
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.request import Result
from fleetcrew.kube import times
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.nodes import NODE
from fleetcrew.kube.pods import POD, UNFINISHED_PODS
from fleetcrew.kube.snapshot import Snapshot
from fleetcrew.kube.values import ApiType
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind

T = TypeVar("T")


def run(request: ProvisionRequest, context: Context) -> Result:
    # These load numpy and HiGHS, which the gateway and the other commands never need.
    from fleetcrew.jobs.provision import planner, problem, report

    source = context.open(request)
    is_live = not isinstance(source, Snapshot)
    if request.writes:
        if not is_live:
            raise invalid("mode: a snapshot takes only Plan")
        raise JobError(
            "mode: fleetcrew has no provider to launch nodes with; use Plan", "Unsupported"
        )

    def listed(api_type: ApiType, shape: type[T], field_selector: str | None = None) -> list[T]:
        is_there = (
            isinstance(source, Snapshot)
            or api_type.group != "karpenter.sh"
            or source.serves(api_type)
        )
        return (
            source.reduce(Listing(api_type, shape, None, field_selector), list) if is_there else []
        )

    inventory = problem.Inventory(
        types=_catalog(request, context),
        pools=listed(pools.NODE_POOL, pools.NodePool),
        # Before the nodes, so that a claim which registers in between is seen and not lost.
        node_claims=listed(existing.NODE_CLAIM, existing.Node),
        nodes=listed(NODE, existing.Node),
        pods=listed(POD, pods.Pod, UNFINISHED_PODS.field_selector),
        daemon_sets=listed(pods.DAEMON_SET, pods.DaemonSet),
        claims=listed(volumes.CLAIM, volumes.Claim),
        persistent_volumes=listed(volumes.VOLUME, volumes.Volume),
        storage_classes=listed(volumes.STORAGE_CLASS, volumes.StorageClass),
        is_live=is_live,
        now=times.parse(request.now) if request.now else time.time() if is_live else None,
    )
    return report.result(planner.solve(problem.Problem(request, inventory)))


def _catalog(request: ProvisionRequest, context: Context) -> list[InstanceType]:
    if request.instance_types is not None:
        return request.instance_types
    if (path := context.cluster(str(request.cluster)).instance_types) is None:
        raise invalid("instanceTypes: give a catalog in the request, or in the cluster's settings")
    documents = files.read(path, context.settings.document_limits)
    with within(str(path)):
        given = {"objects": [], "instanceTypes": files.only_list(documents, "a catalog")}
        return validation.parse(ProvisionRequest, given).instance_types or []


_READS = (
    *(NODE, POD, pods.DAEMON_SET, pools.NODE_POOL, existing.NODE_CLAIM),
    *(volumes.CLAIM, volumes.VOLUME, volumes.STORAGE_CLASS),
)
KIND = Kind("provision", ProvisionRequest, run, reads=_READS)
