"""Builds trials in a real cluster, asks `fit`, applies the workloads, and compares."""

import json
from collections import Counter
from dataclasses import dataclass

import fleetcrew
from tests.support import control_plane, objects
from tests.support.control_plane import in_parallel, name_of, node_of, scheduling_failure
from tests.support.differential import workloads
from tests.support.differential.trial import REPLICA, Trial, cluster_defaults, manifest
from tests.support.waiting import until

_POLICIES = ("LimitRange", "ResourceQuota")


@dataclass
class Outcome:
    trial: Trial
    answer: dict
    replicas: int
    running: int
    messages: Counter

    @property
    def agrees(self):
        if "error" in self.answer:
            return False
        preempting = self.answer["byPreemption"]
        if preempting and not self.trial.may_preempt:
            return False
        predicted = self.answer["replicas"], self.answer["onExistingNodes"] + preempting
        return predicted == (self.replicas, self.running)

    def __str__(self):
        trial = self.trial
        lines = [
            f"trial {trial.number}, a {trial.kind} with {', '.join(trial.features)}",
            f"fit: {json.dumps(self.answer)}",
            f"really: {self.running} of {self.replicas} run",
            *(f"  {count} x {message}" for message, count in self.messages.items()),
        ]
        return "\n    ".join(lines)


def run(plane, trials, cluster):
    """`build` comes first."""
    answers = [_ask(trial, cluster) for trial in trials]

    def unfinished(state):
        return [trial.name for trial in trials if not _is_finished(plane.kube, state, trial)]

    in_parallel(lambda trial: _apply(plane.kube, trial), trials)
    # Binding a claim makes the quota controller count again, and that count misses a claim that is
    # being created. So the scheduler starts only after storage quotas have admitted their claims.
    plane.settle(unfinished, scheduler=False)
    state = plane.settle(unfinished)
    return [_outcome(plane, state, *pair) for pair in zip(trials, answers, strict=True)]


def build(plane, trials):
    """Create all that is there before the workloads."""
    kube = plane.kube
    items = [item for trial in trials for item in trial.node_manifests() + trial.objects]
    pods = [item for item in items if item["kind"] == "Pod"]
    policies = [item for item in items if item["kind"] in _POLICIES]
    kube.create(*cluster_defaults(), *(item for item in items if item["kind"] == "Namespace"))
    kube.create(*(item for item in items if item["kind"] not in ("Namespace", "Pod", *_POLICIES)))

    # Admission learns of priority classes a moment after they are stored.
    probe = objects.pod("probe")
    until(lambda: _post(kube, probe, dry_run=True).json()["spec"]["priority"])
    in_parallel(lambda pod: until(lambda: _post(kube, pod).status == 201), pods)
    for pod, status in (pair for trial in trials for pair in trial.statuses):
        plane.write_status("pods", pod, **status)
    for pod in pods:
        if pod["spec"].get("terminationGracePeriodSeconds") == control_plane.LINGERING_SECONDS:
            kube.call("DELETE", f"{kube.collection(pod)}/{pod['metadata']['name']}")

    # Policies come last, because they are meant for the replicas alone.
    kube.create(*policies)
    with plane.running(scheduler=False):
        plane.wait_for(control_plane.unbound_volumes)


def _ask(trial, cluster):
    try:
        return fleetcrew.run("fit", {"cluster": cluster, **workloads.fit_request(trial)})
    except fleetcrew.JobError as error:
        return {"error": str(error)}


def _post(kube, item, *, dry_run=False):
    return kube.request("POST", kube.collection(item) + ("?dryRun=All" if dry_run else ""), item)


def _apply(kube, trial):
    for item in workloads.to_apply(trial):
        if item["kind"] == "Pod":
            _offer(kube, item)
        else:
            kube.create(item)


def _offer(kube, pod):
    """Create a pod, unless admission refuses it for good."""
    until(lambda: (reply := _post(kube, pod)).status == 201 or _refusal(reply))


def _refusal(reply):
    """Why admission refuses an object, unless it only waits for a quota to be counted."""
    message = reply.json().get("message", "")
    is_final = reply.status in (403, 422) and "status unknown for quota" not in message
    return message if is_final else None


def _replicas(state, trial):
    pods = state.of("Pod", trial.name)
    return [pod for pod in pods if REPLICA.items() <= pod["metadata"].get("labels", {}).items()]


def _wanted(state, trial):
    if trial.kind != "DaemonSet":
        return trial.replicas
    [daemon_set] = state.of("DaemonSet", trial.name)
    status = daemon_set["status"]
    return status["desiredNumberScheduled"] if "observedGeneration" in status else None


def pod_refusal(kube, pod):
    return _refusal(_post(kube, pod, dry_run=True))


def _pod_refusal(kube, trial):
    return pod_refusal(kube, workloads.pod(trial, "probe"))


def _claim_refusal(kube, trial):
    volumes = [volume for volume in trial.spec.get("volumes", []) if "ephemeral" in volume]
    templates = trial.claim_templates + [v["ephemeral"]["volumeClaimTemplate"] for v in volumes]
    for template in templates:
        claim = manifest("v1", "PersistentVolumeClaim", "probe", trial.name, spec=template["spec"])
        if refusal := _refusal(_post(kube, claim, dry_run=True)):
            return refusal
    return None


def _is_finished(kube, state, trial):
    """Whether the controllers have made all that they can, and no preemption is under way.

    A dry run shows whether admission refuses one more pod or claim. The controllers' own reports
    do not: some kinds have only events, which may be dropped, and a mere conflict is reported too.
    """
    pods = _replicas(state, trial)
    pending = [pod for pod in pods if not node_of(pod)]
    claims = {name_of(claim) for claim in state.of("PersistentVolumeClaim", trial.name)}
    if any(pod["status"].get("nominatedNodeName") for pod in pending):
        return False
    if _ephemeral_claims(pods) - claims and not _claim_refusal(kube, trial):
        return False
    if len(pods) == _wanted(state, trial) or (trial.is_ordered and pending):
        return True
    # A StatefulSet makes each claim before its pod.
    if trial.claim_templates and len(claims) == len(pods) and _claim_refusal(kube, trial):
        return True
    return bool(_pod_refusal(kube, trial))


def _ephemeral_claims(pods):
    return {
        f"{name_of(pod)}-{volume['name']}"
        for pod in pods
        for volume in pod["spec"].get("volumes", [])
        if "ephemeral" in volume
    }


def _outcome(plane, state, trial, answer):
    pods = _replicas(state, trial)
    bound = [pod for pod in pods if node_of(pod)]
    running = [pod for pod in bound if plane.kubelet_admits(pod)]
    messages = Counter(scheduling_failure(pod)["message"] for pod in pods if not node_of(pod))
    messages["bound to a node of another operating system"] = len(bound) - len(running)
    wanted = _wanted(state, trial)
    messages["never created"] = wanted - len(pods)
    if refusal := _pod_refusal(plane.kube, trial) or _claim_refusal(plane.kube, trial):
        messages[f"admission refuses one more: {refusal}"] = 1
    return Outcome(trial, answer, wanted, len(running), +messages)
