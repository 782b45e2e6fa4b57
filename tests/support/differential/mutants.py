"""The model with one rule taken out. The trials must notice each."""

import dataclasses
from typing import Any, NamedTuple

import pytest

import fleetcrew
from fleetcrew.model import manifests
from fleetcrew.scheduling import filters, nominations, preemption
from fleetcrew.scheduling.admission import classes, limit_ranges, quotas
from fleetcrew.scheduling.filters import node_affinity, node_state, room, taints, volume_topology
from fleetcrew.scheduling.topology import affinity, spread
from fleetcrew.scheduling.volumes import attach_limits, claims, contention
from tests.support.differential import workloads


class Mutant(NamedTuple):
    feature: str
    """Only the trials that drew this are asked again."""
    owner: Any
    name: str
    replacement: Any


def _nothing(*_):
    return None


def _unchanged(first, *_):
    return first


def _without(feature, dropped, group="FIXED"):
    kept = tuple(each for each in getattr(filters, group) if each is not dropped)
    return Mutant(feature, filters, group, kept)


MUTANTS = (
    _without("cordon", node_state.cordon),
    _without("taints", taints.untolerated),
    _without("node_selector", node_affinity.selector),
    _without("node_affinity", node_affinity.required),
    _without("operating_system", node_affinity.operating_system),
    _without("volume_zone_labels", volume_topology.out_of_reach),
    _without("host_port", room.host_ports, "ROOM"),
    Mutant("job_name_label", manifests, "_controller_labels", lambda *_: {}),
    Mutant("limit_range_defaults", limit_ranges, "with_defaults", _unchanged),
    Mutant("limit_range_max", limit_ranges, "why_refused", _nothing),
    Mutant("runtime_overhead", classes, "with_runtime", _unchanged),
    Mutant("default_priority_class", classes, "with_priority", _unchanged),
    Mutant("quota_on_limits", quotas.Quotas, "rooms", lambda *_: []),
    Mutant("quota_on_omitted_request", quotas.Quotas, "why_incomplete", _nothing),
    Mutant("quota_scopes", quotas, "_applies", lambda *_: True),
    Mutant("nominated_pods", nominations, "resolved", _unchanged),
    Mutant("preemption", preemption, "pods_that_gain", lambda *_: []),
    Mutant("pod_affinity", affinity.Attraction, "why_not", _nothing),
    Mutant("bound_term_namespace_selector", affinity.Repulsion, "why_not", _nothing),
    Mutant("max_skew", spread.Spread, "why_not", _nothing),
    Mutant("min_domains", spread.Spread, "minimum", lambda self: self.tally.least()),
    Mutant("spread_past_terminating_pods", spread.SpreadTally, "counts_terminating", True),
    Mutant("attach_limit", attach_limits.AttachLimits, "_limit", lambda *_: 1000),
    Mutant("attach_limit_with_shared_claim", attach_limits._SharedSlots, "why_not", _nothing),
    Mutant("static_volumes", contention._FreeVolumes, "why_not", _nothing),
    Mutant("read_write_once_pod", contention._OnePod, "why_not", _nothing),
    Mutant("storage_capacity", claims.Claims, "_capacities_for", _nothing),
)


def agrees_from(snapshot, outcome):
    request = {"objects": [snapshot], **workloads.fit_request(outcome.trial)}
    return dataclasses.replace(outcome, answer=fleetcrew.run("fit", request)).agrees


def unnoticed(snapshot, outcomes):
    """The features whose mutant agrees with every trial. The snapshot is from before them."""
    found = []
    for mutant in MUTANTS:
        drawn = [each for each in outcomes if mutant.feature in each.trial.features]
        assert agrees_from(snapshot, drawn[0]), "a snapshot answers as its cluster does"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(mutant.owner, mutant.name, mutant.replacement)
            if all(agrees_from(snapshot, each) for each in drawn):
                found.append(mutant.feature)
    return found
