"""Asks `check`, applies releases to a real cluster, and sees how far their rollouts get."""

import json
import time
from dataclasses import dataclass

import fleetcrew
from tests.support.control_plane import in_parallel, node_of, scheduling_failure
from tests.support.differential.releases import CATALOG, Release
from tests.support.differential.run import pod_refusal
from tests.support.differential.trial import cluster_defaults, manifest

# A blocked rollout gives no sign that it has ended. Too short a wait can hide a stall that was
# predicted wrongly, but cannot fail the test.
_QUIET_SECONDS = 1
# Only a failing test waits so long, for a release that was promised to run.
_PATIENCE_SECONDS = 90
# Some blocked rollouts show neither a pending pod nor a full quota.
_UNEXPLAINED_SECONDS = 4


@dataclass
class Outcome:
    release: Release
    version: int
    answer: dict
    runs: bool = False
    stalled: frozenset = frozenset()
    """The workloads that still have pods of the version before."""
    is_overdrawn: bool = False
    """The quota's controller can miss a pod that is being created, and then too many are let in."""
    pods: tuple = ()

    @property
    def is_warned(self):
        signs = ("The fit is tight", "may stall")
        return any(sign in warning for warning in self.answer["warnings"] for sign in signs)

    @property
    def is_promised(self):
        return self.answer["verdict"] == "Runs" and not self.is_warned

    @property
    def predicted_stalls(self):
        rows = self.answer["workloads"]
        return {row["name"].rpartition("/")[2] for row in rows if row["rolloutStalls"]}

    @property
    def agrees(self):
        are_stalls_real = self.is_overdrawn or self.predicted_stalls <= self.stalled
        return are_stalls_real and (self.runs or not self.is_promised)

    def labels(self):
        """What was said, and what then happened."""
        verdict = self.answer["verdict"]
        said = "Runs with a warning" if verdict == "Runs" and self.is_warned else verdict
        yield from (said, f"{said}, {'ran' if self.runs else 'did not run'}")
        yield from ("stall" for _ in self.predicted_stalls)
        yield from ("stall, real" for _ in self.predicted_stalls & self.stalled)

    def __str__(self):
        lines = [f"version {self.version} of {self.release}", f"check: {json.dumps(self.answer)}"]
        return "\n    ".join([*lines, *self.pods])


def build(plane, releases):
    plane.kube.define("karpenter.sh/v1", "NodePool", namespaced=False)
    storage, _ = cluster_defaults()
    plane.kube.create(storage, *(item for each in releases for item in each.surroundings()))


def ask(release, version):
    request = {"manifests": release.manifests(version), "instanceTypes": CATALOG}
    return fleetcrew.run("check", {"cluster": "live", **request})


def roll_out(plane, releases, version):
    outcomes = [Outcome(release, version, ask(release, version)) for release in releases]
    in_parallel(lambda release: _apply(plane.kube, release.manifests(version)), releases)
    progress = _Progress(plane.kube, outcomes)
    plane.observe = progress.observe
    state = plane.settle(progress.awaited)
    for outcome in outcomes:
        parts = list(_parts(state, outcome))
        outcome.runs = all(_is_done(part, pods) for part, pods in parts)
        outcome.stalled = {p.name for p, pods in parts if not all(_is_of(p, e) for e in pods)}
        outcome.pods = [_described(pod) for _, pods in parts for pod in pods]
    return outcomes


def needs_nothing(answer):
    rows = answer["workloads"]
    stay = all(row["onExistingNodes"] == row["replicas"] for row in rows)
    is_rolled = any("rollout" in each or "tight" in each for each in answer["warnings"])
    return answer["verdict"] == "Runs" and stay and not is_rolled


def _apply(kube, manifests):
    for item in manifests:
        path = f"{kube.collection(item)}/{item['metadata']['name']}?fieldManager=test"
        kube.call("PATCH", path, item, content_type="application/apply-patch+yaml")


class _Progress:
    def __init__(self, kube, outcomes):
        self._kube, self._outcomes = kube, outcomes
        self._seen, self._changed_at = None, time.monotonic()

    def observe(self, state):
        seen = {(pod["metadata"]["uid"], node_of(pod)) for pod in state.of("Pod")}
        if seen != self._seen:
            self._seen, self._changed_at = seen, time.monotonic()
        for each in (each for each in self._outcomes if each.release.quota_millicores):
            used = sum(map(_millicores, state.of("Pod", each.release.name)))
            each.is_overdrawn |= used > each.release.quota_millicores

    def awaited(self, state):
        quiet_seconds = time.monotonic() - self._changed_at
        if quiet_seconds < _QUIET_SECONDS:
            return ["a quiet moment"]

        def is_awaited(outcome, part, pods):
            if _is_done(part, pods):
                return outcome.version == 0 and not _is_reported(state, outcome.release, part)
            if outcome.is_promised:
                return True
            is_early = quiet_seconds < _UNEXPLAINED_SECONDS
            return is_early and not self._is_blocked(outcome, part, pods)

        return [
            f"{outcome.release.name}/{part.name}"
            for outcome in self._outcomes
            for part, pods in _parts(state, outcome)
            if quiet_seconds < _PATIENCE_SECONDS and is_awaited(outcome, part, pods)
        ]

    def _is_blocked(self, outcome, part, pods):
        if any(scheduling_failure(pod) for pod in pods):
            return True
        release = outcome.release
        spec = release.template(part)["spec"]
        probe = manifest("v1", "Pod", "probe", release.name, spec=spec)
        return bool(pod_refusal(self._kube, probe))


def _parts(state, outcome):
    pods = state.of("Pod", outcome.release.name)
    for part in outcome.release.versions[outcome.version]:
        yield part, [pod for pod in pods if pod["metadata"]["labels"]["app"] == part.name]


def _millicores(pod):
    cpu = pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
    return int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)


def _is_of(part, pod):
    return (pod["spec"]["containers"][0]["image"], _millicores(pod)) == (
        part.image,
        part.millicores,
    )


def _is_done(part, pods):
    return len(pods) == part.replicas and all(node_of(pod) and _is_of(part, pod) for pod in pods)


def _is_reported(state, release, part):
    """`check` reads from these two kinds' status whether a rollout is still under way."""
    if part.kind not in ("Deployment", "StatefulSet"):
        return True
    [stored] = [e for e in state.of(part.kind, release.name) if e["metadata"]["name"] == part.name]
    counts = {stored["status"].get(key, 0) for key in ("replicas", "updatedReplicas")}
    return counts == {part.replicas}


def _described(pod):
    where = node_of(pod) or scheduling_failure(pod)["message"][:160]
    image = pod["spec"]["containers"][0]["image"]
    return f"{pod['metadata']['name']} {image} {_millicores(pod)}m: {where}"
