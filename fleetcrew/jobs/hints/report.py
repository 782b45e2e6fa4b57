"""The result of the job."""

from collections.abc import Iterable
from typing import Any

from fleetcrew.jobs.hints import search
from fleetcrew.jobs.hints.admission import Admission, Step
from fleetcrew.jobs.hints.machine import Machine
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import Holding
from fleetcrew.jobs.hints.search import Hints, SearchLimitError
from fleetcrew.jobs.hints.verdicts import Verdict
from fleetcrew.jobs.request import Result
from fleetcrew.kube import resources


def result(request: HintsRequest, verdicts: Iterable[Verdict]) -> Result:
    written: dict[int, Result] = {}
    nodes = []
    for name, fits, reason, admission, machine, message in list(verdicts):
        if id(admission) not in written:
            written[id(admission)] = _admission(admission, machine, request)
        explained = {"message": message} if message else {}
        nodes.append(
            {"name": name, "fits": fits, "reason": reason, **explained, **written[id(admission)]}
        )
    return {"nodes": nodes}


def _admission(admission: Admission, machine: Machine | None, request: HintsRequest) -> Result:
    holdings = admission.holdings
    return {
        "score": admission.score,
        **{part: getattr(machine, part, None) for part in ("provider", "policy", "scope")},
        "numaNodes": [holding.id for holding in holdings],
        "allocations": [_allocation(holding) for holding in holdings],
        "containers": [_container(step, request.max_hints) for step in admission.steps],
        **({"room": _room(machine)} if request.show_room else {}),
    }


def _allocation(holding: Holding) -> Result:
    cells = {"cells": list(holding.cells)} if holding.cells else {}
    return {"id": holding.id, "resources": resources.written(dict(holding.amounts)), **cells}


def _container(step: Step, max_hints: int) -> Result:
    listed = {name: _listed(hints, max_hints) for name, hints in sorted(step.hints.items())}
    affinity = step.affinity
    return {
        "name": step.name,
        "affinity": affinity and {"nodes": list(affinity.mask), "preferred": affinity.is_preferred},
        "hints": {name: hints for name, (hints, _) in listed.items()},
        "truncated": [name for name, (_, is_cut) in listed.items() if is_cut],
    }


def _listed(hints: Hints, max_hints: int) -> tuple[list[dict[str, Any]], bool]:
    listed: list[dict[str, Any]] = []
    try:
        for mask in search.masks(hints):
            if len(listed) == max_hints:
                return listed, True
            listed.append({"nodes": list(mask), "preferred": len(mask) == hints.preferred_size})
    except SearchLimitError:
        return listed, True
    return listed, False


def _room(machine: Machine | None) -> list[Result]:
    return [
        {
            "id": numa.id,
            "resources": {
                name: {
                    "allocatable": str(resources.as_quantity(name, allocatable)),
                    "available": str(resources.as_quantity(name, available)),
                }
                for name, _, allocatable, available in numa.supplies
                if allocatable
            },
        }
        for numa in (machine.numa_nodes if machine else ())
    ]
