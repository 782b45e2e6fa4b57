"""Sends one kubelet bursts of pods, and asks `hints` about each pod first."""

from collections import Counter
from random import Random
from typing import NamedTuple

import fleetcrew
from fleetcrew.kube import resources
from fleetcrew.model import pod_reader
from tests.support.kubelet import confinement, drawing, views

_PODS_IN_A_BURST = 8
_DRAWS_FOR_A_POD = 30


class Comparison(NamedTuple):
    subject: str
    ours: object
    kubelets: object
    seed: int
    request: dict

    @property
    def agrees(self):
        return self.ours == self.kubelets


def run(folder, seed):
    random = Random(seed)
    machine = drawing.machine(seed, random)
    with confinement.kubelet(folder, machine) as ask:
        trial = _Trial(seed, machine, ask, random)
        trial.burst("an empty")
        trial.end_half()
        trial.burst("a used")
    return trial.comparisons


class _Burst:
    """Ends at its first wrong verdict."""

    def __init__(self, subject, start, seed):
        self._subject, self._seed = subject, seed
        self._state = start | {"reservations": []}
        self.last = None

    def add(self, pod, bound):
        """`bound` is the pod as the cluster shows it afterwards, or None if it was refused."""
        is_admitted = bound is not None
        if self.last and not self.last.agrees:
            return
        ours = _judge(request := self._state | {"pod": pod})
        self.last = Comparison(self._subject, ours["fits"], is_admitted, self._seed, request)
        if is_admitted:
            held = {k: ours[k] for k in ("allocations", "initializedAllocations") if k in ours}
            reservation = {"nodeName": views.NODE, "podUid": _uid(pod), **held}
            self._state["reservations"] = [*self._state["reservations"], reservation]
            self._state["objects"] = [*self._state["objects"], bound]


class _Trial:
    def __init__(self, seed, machine, ask, random):
        self._seed, self._machine, self._ask, self._random = seed, machine, ask, random
        self._running, self._sent = {}, 0
        self.comparisons = []

    def burst(self, machine_is):
        """The node's state stays as it was before the first pod, and reservations stand in."""
        starts = {
            "a topology": {"objects": self._published()},
            "explicit state": {"objects": [], "machines": [self._explicit()]},
        }
        bursts = [
            _Burst(f"burst from {name} of {machine_is} machine", start, self._seed)
            for name, start in starts.items()
        ]
        for _ in range(_PODS_IN_A_BURST):
            if (pod := self._schedulable_pod()) is None:
                break
            before, is_admitted = self._explicit(), not self._admit(pod)
            for burst in bursts:
                burst.add(pod, self._running.get(_uid(pod)))
            # A refused pod can break up a memory group. The extender would not have sent it, so
            # what follows says nothing about reservations.
            if not is_admitted and self._explicit() != before:
                break
        self.comparisons += [burst.last for burst in bursts]

    def end_half(self):
        ended = self._random.sample(sorted(self._running), (len(self._running) + 1) // 2)
        self._ask("end", ended)
        for uid in ended:
            del self._running[uid]

    def _admit(self, pod):
        def compare(subject, ours, kubelets, request):
            self.comparisons.append(Comparison(subject, ours, kubelets, self._seed, request))

        explicit = {"pod": pod, "objects": [], "machines": [before := self._explicit()]}
        fresh = {"pod": pod, "objects": self._published()}
        ours, reason = _judge(explicit), self._ask("admit", pod)
        smt = " with SMT" if self._machine.has_smt else ""
        compare(f"verdict from explicit state{smt}", ours["reason"], reason, explicit)
        compare("verdict from a fresh topology", _judge(fresh)["fits"], not reason, fresh)
        if not reason:
            self._running[_uid(pod)] = views.running(pod, started_second=self._sent)
        if not reason and ours["fits"]:
            taken = _free(before) - _free(self._explicit())
            compare(f"placement from explicit state{smt}", _held(ours), taken, explicit)
        return reason

    def _schedulable_pod(self):
        """One within the node's totals, since kube-scheduler sends no other."""
        room = Counter()
        for numa in self._machine.numa_nodes:
            room.update(resources.amounts_of(self._machine.allocatable(numa)))
        for pod in self._running.values():
            room.subtract(_request(pod))
        self._sent += 1
        for _ in range(_DRAWS_FOR_A_POD):
            pod = drawing.pod(f"pod-{self._sent}", self._machine, self._random)
            if all(amount <= room[name] for name, amount in _request(pod).items()):
                return pod
        return None

    def _explicit(self):
        return views.explicit(self._machine, self._ask("state"))

    def _published(self):
        """What a cluster shows: the topology, and the pods that still run, listed by name."""
        pods = [self._running[uid] for uid in sorted(self._running)]
        return [views.published(self._machine, self._ask("pod_resources")), *pods]


def _judge(request):
    return fleetcrew.run("hints", request | {"maxHints": 0})["nodes"][0]


def _uid(pod):
    return pod["metadata"]["uid"]


def _request(pod):
    request = pod_reader.read(pod).template.request
    return {name: amount for name, amount in request.items() if name != resources.PODS}


def _free(state):
    return _placement(
        (numa["id"], {name: each["available"] for name, each in numa["resources"].items()})
        for numa in state["numaNodes"]
    )


def _held(verdict):
    allocations = verdict.get("initializedAllocations", verdict["allocations"])
    return _placement((each["id"], each["resources"]) for each in allocations)


def _placement(by_numa):
    """CPUs by NUMA node. The rest in total, since its split within an affinity is arbitrary."""
    placed = Counter()
    for numa, written in by_numa:
        for name, amount in resources.amounts_of(written).items():
            placed[f"cpu on {numa}" if name == "cpu" else name] += amount
    return placed
