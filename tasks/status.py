from fleetcrew.jobs.status.request import StatusRequest
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.runs import status
from fleetcrew.state.status import StatusMemory

from . import base


def _with_shared_history(request: StatusRequest, job: base.RunningJob) -> StatusResult:
    memory = StatusMemory(job.redis, request.cluster) if request.cluster else None
    return status.run(request, job.context, memory)


base.register(status.KIND, _with_shared_history)
