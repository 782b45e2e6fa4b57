"""Gives each class of pending pods its rules, and finds the tallies in which any pod counts."""

from collections.abc import Hashable, Iterable, Sequence

from fleetcrew.kube.pod_spec import SpreadConstraint
from fleetcrew.kube.selector_index import SelectorIndex
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.model.pod import PodTemplate
from fleetcrew.scheduling import equivalence
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import EACH_NODE, NodeInfo
from fleetcrew.scheduling.topology import affinity
from fleetcrew.scheduling.topology.affinity import Attraction, Repulsion
from fleetcrew.scheduling.topology.spread import Eligibility, Spread, SpreadTally
from fleetcrew.scheduling.topology.tally import Tally
from fleetcrew.scheduling.topology.terms import NamespaceLabels, Term


class Topology:
    """Only what some pending pod's rules read is counted, so other rules cost next to nothing."""

    def __init__(
        self,
        classes: Sequence[EquivalenceClass],
        templates: Iterable[PodTemplate],
        nodes: Sequence[NodeInfo],
        labels_of: NamespaceLabels,
    ) -> None:
        """`templates` are those of all pods: bound, pending, and of DaemonSets."""
        self._nodes, self._labels_of = nodes, labels_of
        self._eligibilities: dict[Hashable, Eligibility] = {}
        self._of_matching: dict[Hashable, tuple[Tally, Sequence[Term]]] = {}
        self._spreads: dict[Hashable, SpreadTally] = {}
        self._of_carriers: dict[bytes, Tally] = {}
        """By anti-affinity term: the pods that carry it."""
        self._carried = {template: _anti_affinity(template) for template in templates}
        distinct = {term.identity: term for terms in self._carried.values() for term in terms}
        repulsions = SelectorIndex((t.only_namespace, t.selector, t) for t in distinct.values())
        for pods in classes:
            self._require_spread(pods)
            self._require_affinity(pods)
            self._require_anti_affinity(pods, repulsions)
        self._matching = SelectorIndex(
            (terms[0].only_namespace, terms[0].selector, (tally, terms))
            for tally, terms in self._of_matching.values()
        )
        self._tallies_of: dict[PodTemplate, list[Tally]] = {}
        for pods in classes:
            for tally in self.tallies_of(pods.template):
                pods.rules.count_in(tally, tally.add)

    def tallies_of(self, pod: PodTemplate) -> list[Tally]:
        if (tallies := self._tallies_of.get(pod)) is None:
            matching = self._matching.matching(pod.namespace, pod.labels)
            carried = dict.fromkeys(term.identity for term in self._carried[pod])
            tallies = self._tallies_of[pod] = [
                *(tally for tally, terms in matching if self._match(terms, pod)),
                *filter(None, map(self._of_carriers.get, carried)),
            ]
        return tallies

    def count_node(self, node: NodeInfo, count: int) -> None:
        """As a domain of the spreads. None of its pods may be counted meanwhile."""
        for eligible in self._eligibilities.values():
            eligible.count_node(node, count)

    def _match(self, terms: Iterable[Term], pod: PodTemplate) -> bool:
        return all(term.matches(pod, self._labels_of) for term in terms)

    def _tally(self, key: str, terms: Sequence[Term]) -> Tally:
        """Of the pods that match all of these terms."""
        identity = key, *(term.identity for term in terms)
        return self._of_matching.setdefault(identity, (Tally(key), terms))[0]

    def _require_affinity(self, pods: EquivalenceClass) -> None:
        terms = [Term.of(each, pods.template) for each in pods.spec.affinity.pod_affinity.required]
        tallies = [self._tally(term.key, terms) for term in terms]
        for tally in tallies:
            pods.rules.require(Attraction(tally, tallies, self._match(terms, pods.template)), tally)

    def _require_anti_affinity(self, pods: EquivalenceClass, carried: SelectorIndex[Term]) -> None:
        template, rules = pods.template, pods.rules
        for term in self._carried[template]:
            tally = self._tally(term.key, [term])
            rules.require(Repulsion(tally, affinity.OWN_ANTI_AFFINITY), tally)
        for term in carried.matching(template.namespace, template.labels):
            if self._match([term], template):
                tally = self._of_carriers.setdefault(term.identity, Tally(term.key))
                rules.require(Repulsion(tally, affinity.OTHERS_ANTI_AFFINITY), tally)
        if template.daemon_set is not None:
            own = Tally(EACH_NODE)
            rules.require(Repulsion(own, affinity.HAS_ITS_DAEMON))
            rules.count_in(own, own.add)

    def _require_spread(self, pods: EquivalenceClass) -> None:
        for constraint in pods.spec.hard_spreads:
            term, eligible = Term.of(constraint, pods.template), self._eligible(pods, constraint)
            identity = term.identity, eligible
            tally = self._spreads.setdefault(identity, SpreadTally(term.key, eligible))
            if term.selector != LabelSelector():  # kube-scheduler counts no pod for an empty one
                self._of_matching[identity] = tally, [term]
            pods.rules.require(Spread(tally, constraint, self._match([term], pods.template)), tally)

    def _eligible(self, pods: EquivalenceClass, constraint: SpreadConstraint) -> Eligibility:
        identity = (
            equivalence.selection(pods.spec),
            frozenset(each.topology_key for each in pods.spec.hard_spreads),
            constraint.topology_key,
            constraint.node_affinity_policy,
            constraint.node_taints_policy,
        )
        if identity not in self._eligibilities:
            self._eligibilities[identity] = Eligibility(pods, constraint, self._nodes)
        return self._eligibilities[identity]


def _anti_affinity(template: PodTemplate) -> list[Term]:
    return [Term.of(each, template) for each in template.spec.affinity.pod_anti_affinity.required]
