from fleetcrew.jobs.drill.request import DrillRequest
from fleetcrew.jobs.drill.result import DrillResult
from fleetcrew.runs import drill
from fleetcrew.state import drills

from . import base


def _with_gauges(request: DrillRequest, job: base.RunningJob) -> DrillResult:
    result = drill.run(request, job.context)
    if request.cluster:
        drills.remember(
            job.redis, request.cluster, job.schedule, result, is_across=request.loses_cluster
        )
    return result


base.register(drill.KIND, _with_gauges)
