"""Karpenter's NodePools, and the candidates that they allow."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fleetcrew.errors import JobError, invalid, quoted, within
from fleetcrew.jobs.provision import catalog, sites
from fleetcrew.jobs.provision.catalog import CAPACITY_TYPE, OS, ZONE, InstanceType
from fleetcrew.jobs.provision.pods import Spec
from fleetcrew.jobs.provision.sites import ALIASES, HOSTNAME, POOL, STARTED, Site
from fleetcrew.kube.nodes import Condition, LabelledMetadata
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.kube.selectors import Requirement
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import ApiType, Metadata, Object, Value

NODE_POOL = ApiType("karpenter.sh", "v1", "NodePool", "nodepools", namespaced=False)

# No label can hold this, so no selector names a node that does not exist yet.
_UNNAMED = "(new)"


class _Requirement(Requirement, frozen=True):
    min_values: int = 0


class _NodeSpec(Value, frozen=True):
    requirements: tuple[_Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()


class _Template(Value, frozen=True):
    metadata: LabelledMetadata = LabelledMetadata()
    spec: _NodeSpec = _NodeSpec()


class _Disruption(Value, frozen=True):
    consolidate_after: str = "5m"


class _Spec(Value, frozen=True):
    disruption: _Disruption = _Disruption()
    template: _Template = _Template()
    weight: int | None = None
    replicas: int | None = None
    limits: ResourceList = {}


class _Metadata(Metadata, frozen=True):
    deletion_timestamp: str = ""
    annotations: dict[str, str] = {}


class _Status(Value, frozen=True):
    conditions: tuple[Condition, ...] = ()


class NodePool(Object, frozen=True):
    api_version: str = NODE_POOL.api_version
    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def check(self) -> None:
        with within(f"NodePool {quoted(self.name)}"):
            if self.api_version != NODE_POOL.api_version:
                message = (
                    f"{quoted(self.api_version)} is not read; convert it to {NODE_POOL.api_version}"
                )
                raise JobError(message, "Unsupported")
            if self.spec.weight is not None and not 1 <= self.spec.weight <= 100:
                raise invalid("spec.weight: use 1 to 100, or leave it out")
            sites.check_requirements(self.spec.template.spec.requirements)
            catalog.amounts_of(self.spec.limits)

    @property
    def is_opted_in(self) -> bool:
        return self.metadata.annotations.get("fleetcrew.io/launch") == "true"

    def why_skipped(self, *, is_launch: bool) -> str | None:
        reasons = {
            "Deleting": self.metadata.deletion_timestamp,
            "NotReady": Condition("Ready", "False") in self.status.conditions,
            "Static": self.spec.replicas is not None,
            "UnsupportedConstraint": any(
                r.min_values > 1 for r in self.spec.template.spec.requirements
            ),
            "NotOptedIn": is_launch and not self.is_opted_in,
        }
        return next(filter(reasons.get, reasons), None)


@dataclass(eq=False, kw_only=True)
class Candidate(Site):
    pool: str
    weight: int
    instance_type: str
    price: float
    is_available: bool
    capacity: Amounts
    node_labels: dict[str, str]
    """What the node would carry: without the aliases and the hostname, which only match."""

    @property
    def rank(self) -> tuple[float | str, ...]:
        own = (self.node_labels[key] for key in (ZONE, CAPACITY_TYPE, OS))
        return (
            self.price,
            self.pool,
            self.instance_type,
            *own,
            str(sorted(self.node_labels.items())),
        )


class _Offer(NamedTuple):
    type: InstanceType
    offering: catalog.Offering
    labels: dict[str, str]


def candidates(
    pools: Sequence[NodePool], types: Sequence[InstanceType], pending: Sequence[Spec]
) -> list[Candidate]:
    """The cheapest first."""
    offers = [
        _Offer(each, offering, each.own_labels(system) | offering.labels())
        for each in types
        for offering in each.offerings
        for system in each.systems
    ]
    defined = {key for offer in offers for key in offer.labels} | {HOSTNAME, *ALIASES}
    offers = [offer for offer in offers if offer.labels[CAPACITY_TYPE] != "reserved"]
    amounts = {each.name: (each.capacity(), each.allocatable()) for each in types}
    found = [
        Candidate(
            name=_UNNAMED,
            labels=matched,
            taints=pool.spec.template.spec.taints + offer.type.own_taints(),
            room=amounts[offer.type.name][1],
            pool=pool.name,
            weight=pool.spec.weight or 0,
            instance_type=offer.type.name,
            price=offer.offering.hourly,
            is_available=offer.offering.is_available,
            capacity=amounts[offer.type.name][0] | {"nodes": 1},
            node_labels=labels,
        )
        for pool in pools
        for offer, labels, matched in _allowed(pool, offers, _free_labels(pool, defined, pending))
    ]
    return sorted(found, key=lambda candidate: candidate.rank)


def _allowed(
    pool: NodePool, offers: Sequence[_Offer], free_labels: Sequence[dict[str, str]]
) -> Iterator[tuple[_Offer, dict[str, str], dict[str, str]]]:
    template = pool.spec.template
    for offer, free in itertools.product(offers, free_labels):
        if any(
            offer.labels.get(key, value) != value for key, value in template.metadata.labels.items()
        ):
            continue
        labels = offer.labels | free | template.metadata.labels | STARTED | {POOL: pool.name}
        matched = sites.with_aliases(labels) | {HOSTNAME: _UNNAMED}
        if all(requirement.matches(matched) for requirement in template.spec.requirements):
            yield offer, labels, matched


def _free_labels(
    pool: NodePool, defined: set[str], pending: Sequence[Spec]
) -> list[dict[str, str]]:
    """Each choice of values for the keys that the pool requires and nothing else defines."""
    template = pool.spec.template
    options: dict[str, set[str]] = {}
    for required in sorted(template.spec.requirements, key=lambda r: r.operator != "In"):
        key = required.key
        if (
            key in options
            or key in defined
            or key in template.metadata.labels
            or key.startswith("karpenter.")
        ):
            continue
        if required.operator == "In":
            options[key] = set(required.values)
        elif required.operator == "Exists":
            options[key] = {
                "unset",
                *(value for spec in pending for value in _values_named(spec, key)),
            }
    choices = itertools.product(*map(sorted, options.values()))
    return [dict(zip(options, values, strict=True)) for values in choices]


def _values_named(spec: Spec, key: str) -> Iterator[str]:
    if key in spec.node_selector:
        yield spec.node_selector[key]
    affinity = spec.affinity.node_affinity.required
    for term in affinity.node_selector_terms if affinity else ():
        for expression in term.match_expressions:
            if (expression.key, expression.operator) == (key, "In"):
                yield from expression.values
