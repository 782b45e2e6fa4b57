"""The result of the job."""

import functools
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from fleetcrew.jobs.hints import search
from fleetcrew.jobs.hints.admission import Step
from fleetcrew.jobs.hints.machine import Holding, Machine, Mask
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.result import (
    ContainerHints,
    Hint,
    HintsResult,
    NodeVerdict,
    NumaAllocation,
    NumaRoom,
    NumaSupply,
)
from fleetcrew.jobs.hints.search import Hints, SearchLimitError
from fleetcrew.jobs.hints.verdicts import Verdict
from fleetcrew.kube import resources

_MakeHint = Callable[[Mask, bool], Hint]


def result(request: HintsRequest, verdicts: Iterable[Verdict], warnings: list[str]) -> HintsResult:
    by_admission: dict[int, NodeVerdict] = {}
    # Thousands of nodes list the same few hundred hints, so each is made once.
    hint = functools.cache(lambda mask, is_preferred: Hint(list(mask), is_preferred))
    nodes = []
    for verdict in list(verdicts):  # the list keeps each admission, and so its id, alive
        if (alike := by_admission.get(id(verdict.admission))) is None:
            alike = by_admission[id(verdict.admission)] = _node(verdict, request, hint)
        nodes.append(replace(alike, name=verdict.name))
    return HintsResult(nodes, warnings)


def _node(verdict: Verdict, request: HintsRequest, hint: _MakeHint) -> NodeVerdict:
    admission, machine = verdict.admission, verdict.machine
    holdings, left = admission.holdings, admission.initialized_holdings
    return NodeVerdict(
        name=verdict.name,
        fits=verdict.fits,
        reason=verdict.reason,
        message=verdict.message,
        score=admission.score,
        provider=machine.provider if machine else None,
        policy=machine.policy if machine else None,
        scope=machine.scope if machine else None,
        numa_nodes=[holding.id for holding in holdings],
        allocations=[_allocation(holding) for holding in holdings],
        containers=[_container(step, request.max_hints, hint) for step in admission.steps],
        room=_room(machine) if request.show_room else None,
        initialized_allocations=None if left is None else [_allocation(each) for each in left],
    )


def _allocation(holding: Holding) -> NumaAllocation:
    return NumaAllocation(holding.id, resources.written(dict(holding.amounts)), list(holding.cells))


def _container(step: Step, max_hints: int, hint: _MakeHint) -> ContainerHints:
    listed = {name: _listed(hints, max_hints, hint) for name, hints in sorted(step.hints.items())}
    affinity = step.affinity
    return ContainerHints(
        name=step.name,
        affinity=Hint(list(affinity.mask), affinity.is_preferred) if affinity else None,
        hints={name: hints for name, (hints, _) in listed.items()},
        truncated=[name for name, (_, is_cut) in listed.items() if is_cut],
    )


def _listed(hints: Hints, max_hints: int, hint: _MakeHint) -> tuple[list[Hint], bool]:
    listed: list[Hint] = []
    try:
        if not max_hints:
            return listed, not search.is_empty(hints)
        for mask in search.masks(hints):
            if len(listed) == max_hints:
                return listed, True
            listed.append(hint(mask, len(mask) == hints.preferred_size))
    except SearchLimitError:
        return listed, True
    return listed, False


def _room(machine: Machine | None) -> list[NumaRoom]:
    return [
        NumaRoom(
            numa.id,
            {
                name: _supply(name, allocatable, available)
                for name, _, allocatable, available in numa.supplies
                if allocatable
            },
        )
        for numa in (machine.numa_nodes if machine else ())
    ]


@functools.lru_cache(maxsize=4096)
def _supply(name: str, allocatable: int, available: int) -> NumaSupply:
    return NumaSupply(
        allocatable=str(resources.as_quantity(name, allocatable)),
        available=str(resources.as_quantity(name, available)),
    )
