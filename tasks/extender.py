"""The work of the internal task that answers kube-scheduler, and sweeps up after it."""

from fleetcrew.jobs.hints.extender import Bound, ExtenderCall, Filtered, Prioritized, Swept
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.verdicts import Verdict
from fleetcrew.jobs.result import Record
from fleetcrew.model import pod_reader
from fleetcrew.state.reservations import Waiting

from . import base, binding, requeuing
from .extender_state import ExtenderState


def answer(call: ExtenderCall, job: base.RunningJob) -> Record:
    state = ExtenderState(call, job)
    match call.verb:
        case "filter":
            return _filter(state, call)
        case "prioritize":
            return _prioritize(state, call)
        case "bind":
            pod = pod_reader.read(call.pod)
            return Bound(binding.bind(state, pod, call.node_names[0]))
        case "sweep":
            return Swept(requeuing.sweep(state))


def _filter(state: ExtenderState, call: ExtenderCall) -> Filtered:
    request = state.request(call.pod, call.node_names)
    verdicts = _verdicts(state, request)
    refused = {verdict.name: str(verdict.reason) for verdict in verdicts if not verdict.fits}
    if verdicts and len(refused) == len(verdicts) and "bind" in state.gate.cluster.allow:
        state.reservations.add_waiting(Waiting(request.pod, call.node_names, state.now))
    return Filtered(refused)


def _prioritize(state: ExtenderState, call: ExtenderCall) -> Prioritized:
    verdicts = _verdicts(state, state.request(call.pod, call.node_names))
    return Prioritized({verdict.name: verdict.admission.score for verdict in verdicts})


def _verdicts(state: ExtenderState, request: HintsRequest) -> list[Verdict]:
    known = state.topologies()
    reserved = state.reservations.in_force(request.node_names, state.now)
    return state.judge(request, known, reserved)
