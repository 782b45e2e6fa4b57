from fleetcrew.jobs.status.request import StatusRequest
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.runs import status
from fleetcrew.settings import Cluster
from fleetcrew.state.status import StatusMemory

from . import base


def _with_shared_history(request: StatusRequest, job: base.RunningJob) -> StatusResult:
    if not request.cluster:
        return status.run(request, job.context)
    saved_at = _saved_at(job.context.cluster(request.cluster))
    return status.run(request, job.context, StatusMemory(job.redis, request.cluster, saved_at))


def _saved_at(cluster: Cluster) -> float:
    try:
        return cluster.snapshot.stat().st_mtime if cluster.snapshot else 0
    except OSError:  # reading the file fails next, and names the cause
        return 0


base.register(status.KIND, _with_shared_history)
