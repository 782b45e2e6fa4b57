"""Rules between pods: affinity, anti-affinity and spread, kept as counts per domain."""

import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from fleetcrew.jobs.provision.pods import Pod, PodTerm, Spread
from fleetcrew.jobs.provision.shapes import Shape
from fleetcrew.jobs.provision.sites import HOSTNAME, Site


class Place(NamedTuple):
    site: Site
    host: Hashable = None
    """For a new node, what tells it from others of its candidate."""

    def domain(self, key: str) -> Hashable:
        return self.host if key == HOSTNAME and self.host else self.site.labels.get(key)


class _Matcher(NamedTuple):
    """A term, as one pod means it."""

    term: PodTerm
    namespace: str
    own_labels: Mapping[str, str]

    @classmethod
    def of(cls, term: PodTerm, owner: Pod) -> "_Matcher":
        keys = sorted(
            {*term.match_label_keys, *term.mismatch_label_keys} & owner.metadata.labels.keys()
        )
        return cls(term, owner.namespace, {key: owner.metadata.labels[key] for key in keys})

    def matches(self, pod: Pod) -> bool:
        term, labels = self.term, pod.metadata.labels
        is_covered = term.namespace_selector is not None or pod.namespace in (
            term.namespaces or (self.namespace,)
        )
        return (
            is_covered
            and term.label_selector is not None
            and term.label_selector.matches(labels)
            and all(
                (labels.get(k) == v) == (k in term.match_label_keys)
                for k, v in self.own_labels.items()
            )
        )


@dataclass(eq=False)
class _Tally:
    """How many pods of some kind are in each domain. None holds those on nodes without the key."""

    key: str
    includes: Callable[[Pod], bool]
    is_counted_on: Callable[[Site], bool] = lambda _: True
    counts: Counter[Hashable] = field(default_factory=Counter)

    def add(self, place: Place) -> None:
        if self.is_counted_on(place.site):
            self.counts[place.domain(self.key)] += 1

    def at(self, place: Place) -> int:
        domain = place.domain(self.key)
        return 0 if domain is None else self.counts[domain]


class _Limit(NamedTuple):
    tally: _Tally
    most_above_minimum: int
    domains: Sequence[Hashable]
    """Empty where the minimum is always 0."""

    def allows(self, place: Place) -> bool:
        minimum = min((self.tally.counts[domain] for domain in self.domains), default=0)
        has_key = place.domain(self.tally.key) is not None
        return has_key and self.tally.at(place) - minimum <= self.most_above_minimum


@dataclass
class Rules:
    """What one shape must respect, and what its pods count towards."""

    repelled_by: list[_Tally] = field(default_factory=list)
    drawn_to: list[_Tally] = field(default_factory=list)
    may_be_first: bool = False
    spreads: list[_Limit] = field(default_factory=list)
    counts_in: list[_Tally] = field(default_factory=list)

    def repel(self, place: Place, leaving: Place | None = None) -> bool:
        """A pod that is `leaving` a domain may itself be what is counted there."""
        return any(
            tally.at(place)
            and not (leaving and leaving.domain(tally.key) == place.domain(tally.key))
            for tally in self.repelled_by
        )

    def allow(self, place: Place) -> bool:
        if self.repel(place):
            return False
        if self.drawn_to:
            is_first = self.may_be_first and not self.drawn_to[0].counts
            if not all(
                t.at(place) or (is_first and place.domain(t.key) is not None) for t in self.drawn_to
            ):
                return False
        return all(limit.allows(place) for limit in self.spreads)

    def add(self, place: Place) -> None:
        for tally in self.counts_in:
            tally.add(place)


def _identity(*parts: object) -> bytes:
    return msgspec.json.encode(parts, order="deterministic")


def _repulsions(pod: Pod) -> dict[bytes, _Matcher]:
    matchers = (_Matcher.of(term, pod) for term in pod.spec.affinity.pod_anti_affinity.required)
    return {_identity(matcher): matcher for matcher in matchers}


class Neighbours:
    def __init__(
        self,
        viable: Mapping[Shape, Sequence[Site]],
        nodes: Sequence[Site],
        bound: Sequence[tuple[Pod, Site]],
    ) -> None:
        self._nodes = nodes
        self._tallies: dict[Hashable, _Tally] = {}
        self._spread_tallies: list[_Tally] = []
        owners = [shape.pod for shape in viable] + [pod for pod, _ in bound]
        self._repulsions = {key: m for pod in owners for key, m in _repulsions(pod).items()}
        rules = {shape: self._rules_of(shape, sites) for shape, sites in viable.items()}
        for shape, own in rules.items():
            own.counts_in = [tally for tally in self._tallies.values() if tally.includes(shape.pod)]
        self.rules = {shape: own for shape, own in rules.items() if own != Rules()}
        """Only of the shapes that a rule binds, or that count towards one."""
        for tally in self._tallies.values():
            for pod, site in bound:
                if tally.includes(pod):
                    tally.add(Place(site))
        self._of_bound_pods = {tally: tally.counts.copy() for tally in self._tallies.values()}
        self._keys = sorted({tally.key for tally in self._tallies.values()} - {HOSTNAME})

    def signature(self, candidate: Site) -> Hashable:
        """Candidates with the same signature are the same to every rule."""
        counted = (tally.is_counted_on(candidate) for tally in self._spread_tallies)
        return *map(candidate.labels.get, self._keys), *counted

    def recount(self, placed: Iterable[tuple[Shape, Place]] = ()) -> None:
        for tally, counts in self._of_bound_pods.items():
            tally.counts = counts.copy()
        for shape, place in placed:
            self.rules[shape].add(place)

    def _tally(self, identity: Hashable, key: str, includes: Callable[[Pod], bool]) -> _Tally:
        return self._tallies.setdefault((identity, key), _Tally(key, includes))

    def _rules_of(self, shape: Shape, viable: Sequence[Site]) -> Rules:
        pod, rules = shape.pod, Rules()
        for identity, matcher in _repulsions(pod).items():
            rules.repelled_by.append(
                self._tally(identity, matcher.term.topology_key, matcher.matches)
            )
        for identity, matcher in self._repulsions.items():
            if matcher.matches(pod):
                rules.repelled_by.append(self._owners_of(identity, matcher))
        if wanted := [_Matcher.of(term, pod) for term in pod.spec.affinity.pod_affinity.required]:

            def matches_all(other: Pod) -> bool:
                return all(matcher.matches(other) for matcher in wanted)

            rules.drawn_to = [
                self._tally(_identity(wanted), m.term.topology_key, matches_all) for m in wanted
            ]
            rules.may_be_first = matches_all(pod)
        rules.spreads = [self._limit(shape, spread, viable) for spread in pod.spec.hard_spreads]
        return rules

    def _owners_of(self, identity: bytes, matcher: _Matcher) -> _Tally:
        return self._tally(
            ("owners", identity), matcher.term.topology_key, lambda p: identity in _repulsions(p)
        )

    def _limit(self, shape: Shape, spread: Spread, viable: Sequence[Site]) -> _Limit:
        spec, key, matcher = shape.pod.spec, spread.topology_key, _Matcher.of(spread, shape.pod)
        keys = {each.topology_key for each in spec.hard_spreads}

        @functools.cache
        def is_eligible(site: Site) -> bool:
            return (
                keys <= site.labels.keys()
                and (spread.node_affinity_policy == "Ignore" or site.is_selected_by(spec))
                and (spread.node_taints_policy != "Honor" or site.is_tolerated_by(spec))
            )

        identity = _identity(matcher, sorted(keys)) + shape.placement
        tally = self._tally(
            identity, key, lambda p: not p.metadata.deletion_timestamp and matcher.matches(p)
        )
        if tally not in self._spread_tallies:
            tally.is_counted_on = is_eligible
            self._spread_tallies.append(tally)
        domains = {site.labels[key] for site in (*self._nodes, *viable) if is_eligible(site)}
        has_an_empty_one = len(domains) < spread.min_domains or (key == HOSTNAME and bool(viable))
        return _Limit(
            tally,
            spread.max_skew - matcher.matches(shape.pod),
            [] if has_an_empty_one else [*domains],
        )
