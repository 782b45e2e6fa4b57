"""AggregateStatus: one status from those of the member clusters."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fleetcrew.jobs.interpret.builtin import kinds
from fleetcrew.jobs.interpret.request import MemberStatus
from fleetcrew.kube import times
from fleetcrew.kube.fields import Fields

_Status = dict[str, Any]

_POD_PHASES = ("Failed", "Pending", "Running", "Succeeded")
_VOLUME_PHASES = ("Failed", "Pending", "Available", "Bound", "Released")


class _Reports(NamedTuple):
    kind: str
    item: Fields
    clusters: list[str]
    statuses: list[Fields]
    """Both without the members that are silent."""
    has_silent: bool
    now: float

    def every(self, holds: Callable[[Fields], bool]) -> bool:
        return not self.has_silent and all(map(holds, self.statuses))

    def counters(self) -> _Status:
        return dict(kinds.summed_counters(self.kind, self.statuses))

    def joined(self, key: str) -> list[Fields]:
        return [entry for status in self.statuses for entry in status.each(key)]

    def time(self, choose: Callable[..., Fields], key: str) -> str:
        timed = [status for status in self.statuses if status.text(key)]
        return choose(timed, key=lambda status: status.time(key)).text(key) if timed else ""

    def first_phase(self, ranking: tuple[str, ...]) -> _Status:
        phases = {status.text("phase") for status in self.statuses}
        phases |= {"Pending"} if self.has_silent else set()
        return _present(phase=next((phase for phase in ranking if phase in phases), ""))


def apply(kind: str, item: Fields, members: list[MemberStatus], now: float) -> None:
    heard = {n: member for n, member in enumerate(members) if member.status is not None}
    reports = _Reports(
        kind,
        item,
        clusters=[member.cluster_name for member in heard.values()],
        statuses=[
            Fields({"status": member.status}, f"aggregatedStatus[{n}]").at("status")
            for n, member in heard.items()
        ],
        has_silent=len(heard) < len(members),
        now=now,
    )
    if (status := RULES[kind](reports)) is not None:
        item.raw["status"] = status


def _present(**fields: Any) -> _Status:
    return {name: value for name, value in fields.items() if value}


def _workload(reports: _Reports) -> _Status:
    generation = reports.item.at("metadata").integer("generation")

    def is_current(status: Fields) -> bool:
        has_observed = status.integer("observedGeneration") >= status.integer("generation")
        return has_observed and status.integer("resourceTemplateGeneration") >= generation

    advanced = {"observedGeneration": generation} if reports.every(is_current) else {}
    replaced = {*kinds.counter_names(reports.kind), *advanced}
    kept = {
        key: value for key, value in reports.item.at("status").raw.items() if key not in replaced
    }
    return kept | reports.counters() | _present(**advanced)


def _ending(status: Fields) -> str:
    return next((c for c in kinds.true_conditions(status) if c in ("Complete", "Failed")), "")


def _job(reports: _Reports) -> _Status | None:
    own = reports.item.at("status")
    if _ending(own):
        return None

    def time_of_all(choose: Callable[..., Fields], key: str) -> str:
        return reports.time(choose, key) if reports.every(lambda s: bool(s.text(key))) else ""

    return reports.counters() | _present(
        startTime=own.text("startTime") or time_of_all(min, "startTime"),
        completionTime=time_of_all(max, "completionTime"),
        conditions=_job_conditions(reports),
    )


def _job_conditions(reports: _Reports) -> list[_Status]:
    """Their reasons and messages are Karmada's, since controllers and people match on them."""
    members = zip(reports.clusters, reports.statuses, strict=True)
    found = []
    if failed := [cluster for cluster, status in members if _ending(status) == "Failed"]:
        found.append(
            ("Failed", "JobFailed", f"Job executed failed in member clusters {','.join(failed)}")
        )
    if reports.statuses and reports.every(lambda status: _ending(status) == "Complete"):
        found.append(("Complete", "Completed", "Job completed"))
        if reports.every(lambda status: "SuccessCriteriaMet" in kinds.true_conditions(status)):
            message = "All member clusters have met success criteria"
            found.append(("SuccessCriteriaMet", "CompletionsReached", message))
    stamps = dict.fromkeys(("lastProbeTime", "lastTransitionTime"), times.rfc3339(reports.now))
    return [
        {"type": name, "status": "True", **stamps, "reason": reason, "message": message}
        for name, reason, message in found
    ]


def _cron_job(reports: _Reports) -> _Status:
    latest = {key: reports.time(max, key) for key in ("lastScheduleTime", "lastSuccessfulTime")}
    return _present(active=[job.raw for job in reports.joined("active")], **latest)


def _container(entry: Fields) -> _Status:
    blanks = {"name": "", "image": "", "imageID": "", "restartCount": 0, "lastState": {}}
    return {"ready": entry.flag("ready"), "state": entry.at("state").raw, **blanks}


def _pod(reports: _Reports) -> _Status | None:
    if not (reports.statuses or reports.has_silent):
        return None
    lists = ("containerStatuses", "initContainerStatuses")
    containers = {key: [_container(entry) for entry in reports.joined(key)] for key in lists}
    return reports.first_phase(_POD_PHASES) | _present(**containers)


def _load_balancer(reports: _Reports) -> _Status | None:
    if reports.kind == "Service" and not kinds.is_load_balancer(reports.item):
        return None
    ports_by_address: dict[tuple[str, ...], dict[tuple[int, str, str], _Status]] = {}
    for status in reports.statuses:
        for entry in status.at("loadBalancer").each("ingress"):
            address = tuple(map(entry.text, ("hostname", "ip", "ipMode")))
            ports = ports_by_address.setdefault(address, {})
            for port in entry.each("ports"):
                ports[port.integer("port"), port.text("protocol"), port.text("error")] = port.raw
    ordered = sorted(ports_by_address, key=lambda a: (not a[0], a[0], a[1], not a[2], a[2]))
    ingress = [
        _present(
            hostname=address[0],
            ip=address[1],
            ipMode=address[2],
            ports=[ports_by_address[address][key] for key in sorted(ports_by_address[address])],
        )
        for address in ordered
    ]
    return {"loadBalancer": _present(ingress=ingress)}


def _claim(reports: _Reports) -> _Status:
    phases = [status.text("phase") for status in reports.statuses]
    unbound = [phase for phase in phases if phase not in ("", "Bound")]
    if "Lost" in unbound:
        return {"phase": "Lost"}
    return {"phase": unbound[-1] if unbound else "Bound"}


def _budget(reports: _Reports) -> _Status:
    disrupted = {
        f"{cluster}/{pod}": time
        for cluster, status in zip(reports.clusters, reports.statuses, strict=True)
        for pod, time in status.at("disruptedPods").raw.items()
    }
    return reports.counters() | _present(disruptedPods=disrupted)


RULES: dict[str, Callable[[_Reports], _Status | None]] = {
    **dict.fromkeys(kinds.WORKLOADS, _workload),
    "Job": _job,
    "CronJob": _cron_job,
    "Pod": _pod,
    "Service": _load_balancer,
    "Ingress": _load_balancer,
    "PersistentVolume": lambda reports: reports.first_phase(_VOLUME_PHASES),
    kinds.CLAIM: _claim,
    kinds.BUDGET: _budget,
    kinds.AUTOSCALER: _Reports.counters,
}
