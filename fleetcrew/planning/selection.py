"""Which offerings a NodePool allows, and which of its requirements leaves none."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fleetcrew.kube import labels as keys
from fleetcrew.kube.labels import ALIASES, CAPACITY_TYPE, HOSTNAME, POOL, STARTED
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.kube.selectors import Requirement
from fleetcrew.planning.candidates import UNNAMED
from fleetcrew.planning.catalog import InstanceType, Offering
from fleetcrew.planning.pools import NodePool
from fleetcrew.planning.shapes import names

NO_INSTANCE_TYPE = "NoInstanceType"
RESERVED_ONLY = "ReservedOnly"


class Offer(NamedTuple):
    type: InstanceType
    offering: Offering
    labels: dict[str, str]


class Choice(NamedTuple):
    offer: Offer
    node_labels: dict[str, str]
    matched: dict[str, str]
    """With the aliases and the hostname."""


class Skip(NamedTuple):
    reason: str
    message: str = ""


def allowed(
    pool: NodePool,
    offers: Sequence[Offer],
    pending: Sequence[PodSpec] = (),
    is_own: Callable[[str], bool] = keys.is_well_known,
) -> Iterator[Choice]:
    """`is_own` tells the keys whose value a pool cannot choose."""
    requirements = _requirements(pool)
    for choice in _choices(pool, offers, pending, is_own):
        if all(requirement.matches(choice.matched) for requirement in requirements):
            yield choice


def why_unusable(pool: NodePool, offers: Sequence[Offer]) -> Skip | None:
    if set(pool.values_of(CAPACITY_TYPE)) == {"reserved"}:
        return Skip(RESERVED_ONLY, "it allows only reserved capacity, which plans leave out")
    if not offers:
        return None
    if next(allowed(pool, offers), None) is None:
        return Skip(NO_INSTANCE_TYPE, _unmet(pool, offers))
    for required in (r for r in pool.spec.template.spec.requirements if r.min_values > 1):
        values = {each.matched.get(required.key) for each in allowed(pool, offers)} - {None}
        if len(values) < required.min_values:
            message = f"{required.key} has minValues {required.min_values}"
            return Skip("UnsupportedConstraint", f"{message}, and the catalog offers {len(values)}")
    return None


def _unmet(pool: NodePool, offers: Sequence[Offer]) -> str:
    every = left = [each.matched for each in _choices(pool, offers, (), keys.is_well_known)]
    if not every:
        return "the catalog has only reserved capacity, or a requirement has no `values`"
    for required in _requirements(pool):
        if not (left := list(filter(required.matches, left))):
            break
    values = f" [{', '.join(required.values)}]" if required.values else ""
    unmet = f"no instance type meets {required.key} {required.operator}{values}"
    if any(map(required.matches, every)):
        return f"{unmet} together with the pool's other requirements"
    if not any(required.key in labels for labels in every):
        return f"{unmet}, since none has that label; add it to the catalog"
    return unmet


def _requirements(pool: NodePool) -> list[Requirement]:
    """A label of the template rules out the types that contradict it."""
    template = pool.spec.template
    fixed = [
        Requirement(key, "In", (value,))
        for key, value in template.metadata.labels.items()
        if key != POOL and key not in STARTED
    ]
    return [*template.spec.requirements, *fixed]


def _choices(
    pool: NodePool,
    offers: Sequence[Offer],
    pending: Sequence[PodSpec],
    is_own: Callable[[str], bool],
) -> Iterator[Choice]:
    defined = {HOSTNAME, *ALIASES}.union(*(offer.labels for offer in offers))
    free_labels = _free_labels(pool, lambda key: key in defined or is_own(key), pending)
    foreign = _foreign_keys(pool, defined)
    given, own = pool.spec.template.metadata.labels, STARTED | {POOL: pool.name}
    # EKS keeps its network's DaemonSets off a node with this label, so ours must not have it.
    if pool.is_auto_mode and not pool.is_opted_in:
        given = {"eks.amazonaws.com/compute-type": "auto"} | given
    for offer, free in itertools.product(offers, free_labels):
        if offer.labels[CAPACITY_TYPE] != "reserved":
            labels = free | given | offer.labels | own
            for key in foreign:
                labels.pop(key, None)
            matched = keys.with_aliases(keys.known_labels(labels)) | {HOSTNAME: UNNAMED}
            yield Choice(offer, labels, matched)


def _foreign_keys(pool: NodePool, defined: Iterable[str]) -> list[str]:
    """A node has the labels of Karpenter or those of EKS Auto Mode, as its class says."""
    if not (pool.is_auto_mode or pool.ec2_node_class):
        return []
    prefix = names.KARPENTER_AWS if pool.is_auto_mode else names.AUTO_MODE
    named = {required.key for required in _requirements(pool)}
    return [key for key in defined if key.startswith(prefix) and key not in named]


def _free_labels(
    pool: NodePool, is_defined: Callable[[str], bool], pending: Sequence[PodSpec]
) -> list[dict[str, str]]:
    """Each choice of values for the keys that the pool requires and nothing else defines."""
    template = pool.spec.template
    options: dict[str, set[str]] = {}
    for required in sorted(template.spec.requirements, key=lambda r: r.operator != "In"):
        key = required.key
        if key in options or key in template.metadata.labels or is_defined(key):
            continue
        if required.operator == "In":
            options[key] = set(required.values)
        elif required.operator == "Exists":
            options[key] = {"unset", *(v for spec in pending for v in values_named(spec, key))}
    choices = itertools.product(*map(sorted, options.values()))
    return [dict(zip(options, values, strict=True)) for values in choices]


def values_named(spec: PodSpec, key: str) -> Iterator[str]:
    if key in spec.node_selector:
        yield spec.node_selector[key]
    affinity = spec.node_affinity
    for term in affinity.node_selector_terms if affinity else ():
        for expression in term.match_expressions:
            if (expression.key, expression.operator) == (key, "In"):
                yield from expression.values
