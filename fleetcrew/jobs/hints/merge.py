"""The topology manager's merge: from a list of hints per resource to one affinity."""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from fleetcrew.jobs.hints import search
from fleetcrew.jobs.hints.machine import Mask
from fleetcrew.jobs.hints.search import Hints


class RefusedError(Exception):
    """The node would not admit the pod. The argument is the reason."""


NO_AFFINITY, NO_ROOM = "TopologyAffinityError", "UnexpectedAdmissionError"


class Affinity(NamedTuple):
    mask: Mask
    is_preferred: bool


def merge(lists: Sequence[Hints], policy: str, all_ids: Mask) -> Affinity | None:
    if not lists or policy == "none":
        return None
    in_all = functools.reduce(operator.and_, lists)
    sizes = {hints.preferred_size or 0 for hints in lists}
    if policy == "numeric":
        mask = next(search.masks(in_all, sorted(sizes)), None)
    else:
        agree = sizes == {1} if policy == "single-numa-node" else len(sizes) == 1
        mask = search.narrowest(in_all, sizes) if agree else None
    if mask:
        return Affinity(mask, is_preferred=True)
    if policy != "best-effort":
        raise RefusedError(NO_AFFINITY)
    usable = [hints for hints in lists if not search.is_empty(hints)]
    if len(all_ids) <= search.SMALL_MACHINE:
        mask = _best_intersection(usable) or all_ids
    elif usable:
        mask = search.narrowest(functools.reduce(operator.and_, usable))
    return Affinity(mask, is_preferred=False) if mask else None


def _best_intersection(lists: Sequence[Hints]) -> Mask | None:
    """The largest that is no larger than every list needs; failing that, the smallest."""
    if not lists:
        return None
    listed = [[sum(1 << numa for numa in mask) for mask in search.masks(hints)] for hints in lists]
    target = max(hints[0].bit_count() for hints in listed)
    common = set(listed[0])
    for hints in listed[1:]:
        common = {mask & hint for mask in common for hint in hints} - {0}
    if not common:
        return None
    sizes = {mask.bit_count() for mask in common}
    size = max((size for size in sizes if size <= target), default=min(sizes))
    best = min(mask for mask in common if mask.bit_count() == size)
    return tuple(numa for numa in range(best.bit_length()) if best >> numa & 1)
