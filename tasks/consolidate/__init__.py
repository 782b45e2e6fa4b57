"""Plans cheaper nodes, and drains towards them.

A drain's job looks in every few seconds and holds no slot in between. `choosing` finds its next
step, `looking` asks what that step needs now, and `acting` does it.
"""

from fleetcrew.jobs.consolidate.request import ConsolidateRequest
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.runs import consolidate
from fleetcrew.state import savings

from .. import base
from . import looking


def _work(request: ConsolidateRequest, job: base.RunningJob) -> ConsolidateResult:
    if request.cluster and request.writes and not job.context.cluster(request.cluster).snapshot:
        return looking.look_in(request, job)
    result = consolidate.run(request, job.context)
    if request.cluster and "instanceTypes" not in job.context.given_keys:
        savings.remember(job.redis, request.cluster, result)
    return result


base.register(consolidate.KIND, _work)
