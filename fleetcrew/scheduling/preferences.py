"""Preferred affinity and soft spreads: whether a placement meets them, and how to insist on them.

Of several preferred node affinities only the heaviest counts, since the others are its fallbacks.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.kube.pod_spec import PodAffinityTerm, PodSpec, ToPods
from fleetcrew.kube.selector_index import SelectorIndex
from fleetcrew.kube.selectors import NodeAffinity, NodeSelectorTerm
from fleetcrew.model.pod import PodTemplate
from fleetcrew.scheduling import equivalence, filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import Host, NodeInfo
from fleetcrew.scheduling.topology.terms import NamespaceLabels, Term

_Counts = Counter[Hashable]


def insisting(spec: PodSpec, *, among_hosts: bool) -> PodSpec:
    """With its preferences among hosts, or else with all its others, as requirements."""

    def is_meant(term: PodAffinityTerm) -> bool:
        return (term.topology_key == HOSTNAME) == among_hosts

    def required(rules: ToPods) -> ToPods:
        return replace(rules, required=(*rules.required, *filter(is_meant, rules.preferred_terms)))

    spreads = tuple(
        replace(each, when_unsatisfiable="DoNotSchedule") if is_meant(each) else each
        for each in spec.topology_spread_constraints
    )
    affinity = replace(
        spec.affinity,
        pod_affinity=required(spec.affinity.pod_affinity),
        pod_anti_affinity=required(spec.affinity.pod_anti_affinity),
    )
    spec = replace(spec, affinity=affinity, topology_spread_constraints=spreads)
    if among_hosts or (favourite := spec.favourite_nodes) is None:
        return spec
    terms = spec.node_affinity.node_selector_terms if spec.node_affinity else [NodeSelectorTerm()]
    return spec.with_node_affinity(NodeAffinity(tuple(_both(each, favourite) for each in terms)))


def _both(one: NodeSelectorTerm, other: NodeSelectorTerm) -> NodeSelectorTerm:
    return NodeSelectorTerm(
        one.match_expressions + other.match_expressions, one.match_fields + other.match_fields
    )


class _Wish(NamedTuple):
    key: str
    counts: _Counts
    matches_itself: bool
    max_skew: int = 0

    def others_at(self, host: Host) -> int:
        """Beside a pod that is counted there."""
        return self.counts[host.domain(self.key)] - self.matches_itself


class _Wishes(NamedTuple):
    spread: Sequence[_Wish]
    apart: Sequence[_Wish]
    beside: Sequence[_Wish]


class Preferences:
    """Those of some templates, held against the bound pods and whichever are counted in."""

    def __init__(
        self,
        templates: Iterable[PodTemplate],
        nodes: Sequence[NodeInfo],
        labels_of: NamespaceLabels,
    ) -> None:
        self._labels_of = labels_of
        self._terms: dict[bytes, tuple[Term, _Counts]] = {}
        self._wishes = {template: self._wishes_of(template) for template in set(templates)}
        self._index = SelectorIndex(
            (term.only_namespace, term.selector, (term, counts))
            for term, counts in self._terms.values()
        )
        self._counted_in: dict[PodTemplate, list[tuple[Term, _Counts]]] = {}
        for node in nodes:
            for pod in node.pods:
                self.count(pod.template, Host(node), 1)

    def count(self, pod: PodTemplate, host: Host, count: int) -> None:
        if (terms := self._counted_in.get(pod)) is None:
            near = self._index.matching(pod.namespace, pod.labels)
            terms = self._counted_in[pod] = [e for e in near if e[0].matches(pod, self._labels_of)]
        for term, counts in terms:
            counts[host.domain(term.key)] += count

    def dislike(self, pod: PodTemplate, host: Host) -> int:
        """Lower is better. The pod's own node must not be counted."""
        if (wishes := self._wishes.get(pod)) is None:
            return 0
        crowd = sum(w.counts[host.domain(w.key)] for w in (*wishes.spread, *wishes.apart))
        lonely = sum(not w.counts[host.domain(w.key)] for w in wishes.beside)
        return crowd + lonely + (not _is_favourite(pod, host.node))

    def are_met(self, pod: PodTemplate, host: Host, domains: "Domains") -> bool:
        """For a pod that is counted on that host."""
        wishes = self._wishes[pod]
        return (
            _is_favourite(pod, host.node)
            and not any(host.domain(w.key) and w.others_at(host) for w in wishes.apart)
            and all(w.others_at(host) or w.counts.total() == 1 for w in wishes.beside)
            and all(
                host.domain(w.key)
                and w.counts[host.domain(w.key)] <= domains.least(pod, w, host) + w.max_skew
                for w in wishes.spread
            )
        )

    def _wishes_of(self, pod: PodTemplate) -> _Wishes:
        def wish(written: PodAffinityTerm, max_skew: int = 0) -> _Wish:
            term = Term.of(written, pod)
            _, counts = self._terms.setdefault(term.identity, (term, Counter()))
            return _Wish(term.key, counts, term.matches(pod, self._labels_of), max_skew)

        affinity = pod.spec.affinity
        return _Wishes(
            [wish(each, each.max_skew) for each in pod.spec.soft_spreads],
            list(map(wish, affinity.pod_anti_affinity.preferred_terms)),
            list(map(wish, affinity.pod_affinity.preferred_terms)),
        )


class Domains:
    """Where pods could have gone, once all are counted. A new node could have been any on offer."""

    def __init__(self, hosts: Sequence[Host], on_offer: Sequence[NodeInfo]) -> None:
        self._hosts = {False: hosts, True: [*hosts, *(Host(each, "empty") for each in on_offer)]}
        self._known = defaultdict[Hashable, dict[Hashable, int]](dict)
        self._eligible: dict[Hashable, set[Hashable]] = {}

    def least(self, pod: PodTemplate, wish: _Wish, host: Host) -> int:
        among = equivalence.selection(pod.spec), wish.key, bool(host.new)
        if among not in self._eligible:
            pods, hosts = EquivalenceClass(pod), self._hosts[bool(host.new)]
            fitting = (h for h in hosts if not filters.first_obstacle(filters.FIXED, pods, h.node))
            self._eligible[among] = {each.domain(wish.key) for each in fitting} - {None}
        if id(wish.counts) not in (known := self._known[among]):
            counts = (wish.counts[domain] for domain in self._eligible[among])
            known[id(wish.counts)] = min(counts, default=0)
        return known[id(wish.counts)]


def _is_favourite(pod: PodTemplate, node: NodeInfo) -> bool:
    favourite = pod.spec.favourite_nodes
    return favourite is None or favourite.matches(node.name, node.labels)
