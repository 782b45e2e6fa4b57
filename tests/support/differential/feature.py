"""Which features may share a trial.

Features go together only if each still decides the count, and if the count does not depend on
which of the feasible nodes the scheduler picks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    KIND = auto()  # chooses the kind of the workload, and nothing else
    SIZE = auto()  # makes a replica larger than its container's request
    FILTER = auto()  # adds nodes that take either no replica or all that fit
    ROOM = auto()  # adds nodes that take fewer replicas than their CPUs hold
    ONE_PER_NODE = auto()
    TOTAL = auto()  # sets the whole count
    SIZED_TOTAL = auto()  # sets the whole count, which grows if a replica is taken for smaller
    REFUSAL = auto()  # no replica runs


_PARTNERS = {
    Role.KIND: set(Role) - {Role.KIND, Role.REFUSAL},
    Role.SIZE: {Role.FILTER, Role.ROOM, Role.SIZED_TOTAL},
    Role.FILTER: {Role.FILTER, Role.ROOM, Role.ONE_PER_NODE},
    Role.ROOM: {Role.ROOM},
}


@dataclass(frozen=True)
class Feature:
    apply: Callable
    role: Role
    owns: frozenset  # the parts of a trial that no other feature may touch

    @property
    def name(self):
        return self.apply.__name__

    def goes_with(self, other):
        pairs = ((self.role, other.role), (other.role, self.role))
        are_partners = any(second in _PARTNERS.get(first, ()) for first, second in pairs)
        return are_partners and self != other and not self.owns & other.owns


def feature(role, *owns):
    return lambda function: Feature(function, role, frozenset(owns))
