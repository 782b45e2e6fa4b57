"""The work of the unlisted task that answers kube-scheduler, and sweeps up after it."""

from fleetcrew.jobs.hints.extender import ExtenderCall
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import PlacedPod
from fleetcrew.jobs.hints.verdicts import Verdict
from fleetcrew.jobs.request import Result
from fleetcrew.kube import values
from fleetcrew.state.reservations import Waiting

from . import base, binding, requeuing
from .placer import Placer


def answer(call: ExtenderCall, job: base.RunningJob) -> Result:
    placer = Placer(call, job)
    match call.verb:
        case "filter":
            return _filter(placer, call)
        case "prioritize":
            return _prioritize(placer, call)
        case "bind":
            pod = values.convert(call.pod, PlacedPod)
            return {"error": binding.bind(placer, pod, call.node_names[0])}
        case "sweep":
            return {"requeued": requeuing.sweep(placer)}


def _filter(placer: Placer, call: ExtenderCall) -> Result:
    request = placer.request(call.pod, call.node_names)
    verdicts = _verdicts(placer, request)
    refused = {verdict.name: verdict.reason for verdict in verdicts if not verdict.fits}
    if verdicts and len(refused) == len(verdicts) and "bind" in placer.gate.cluster.allow:
        placer.reservations.add_waiting(Waiting(request.pod, call.node_names, placer.now))
    return {"refused": refused}


def _prioritize(placer: Placer, call: ExtenderCall) -> Result:
    verdicts = _verdicts(placer, placer.request(call.pod, call.node_names))
    return {"scores": {verdict.name: verdict.admission.score for verdict in verdicts}}


def _verdicts(placer: Placer, request: HintsRequest) -> list[Verdict]:
    known = placer.topologies()
    reserved = placer.reservations.in_force(request.node_names, placer.now)
    return placer.judge(request, known, reserved)
