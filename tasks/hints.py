from fleetcrew.jobs.hints.extender import KIND as EXTENDER
from fleetcrew.jobs.hints.extender import ExtenderCall
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.result import HintsResult
from fleetcrew.runs import hints
from fleetcrew.state.reservations import Reservations

from . import base, extender, internal


def _with_reservations(request: HintsRequest, job: base.RunningJob) -> HintsResult:
    if request.cluster is None:
        return hints.run(request, job.context)
    shared = Reservations(job.redis, request.cluster)
    return hints.run(request, job.context, shared.in_force(request.node_names, shared.now()))


base.register(hints.KIND, _with_reservations)
internal.register(EXTENDER, ExtenderCall, extender.answer)
