"""Rules between pods: affinity, anti-affinity and spread."""

from tests.support.differential.feature import Role, feature
from tests.support.differential.trial import taint
from tests.support.provision import HOSTNAME, ZONE

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def term(labels, key, **fields):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **fields}


def rule(kind, one_term):
    return {"affinity": {kind: {_REQUIRED: [one_term]}}}


def require(trial, kind, one_term):
    rules = trial.spec.setdefault("affinity", {}).setdefault(kind, {})
    rules.setdefault(_REQUIRED, []).append(one_term)


def constraint(labels, key, **fields):
    return term(labels, key, whenUnsatisfiable="DoNotSchedule", **{"maxSkew": 1} | fields)


def spread(trial, key, **fields):
    trial.append("topologySpreadConstraints", constraint(trial.labels, key, **fields))


def _follow_cache(trial, namespace=None, **scope):
    """Replicas need a cache in their rack. Returns the only node in another rack."""
    rack, cache = trial.key("rack"), {"cache": trial.name}
    trial.node_labels[rack] = "near"
    trial.add_pod(trial.a, labels=cache, namespace=namespace)
    require(trial, "podAffinity", term(cache, rack, **scope))
    return trial.add_node(labels={rack: "far"})


@feature(Role.FILTER, "pod affinity")
def pod_affinity(trial):
    _follow_cache(trial)
    trial.add_node(labels={trial.key("rack"): None})


@feature(Role.FILTER, "pod affinity")
def affinity_namespaces(trial):
    listed = trial.add_namespace("-listed")
    far = _follow_cache(trial, listed, namespaces=[listed])
    trial.add_pod(far, labels={"cache": trial.name})


@feature(Role.FILTER, "pod affinity")
def affinity_namespace_selector(trial):
    team = {"team": trial.name}
    selected, other = trial.add_namespace("-selected", team), trial.add_namespace("-other")
    far = _follow_cache(trial, selected, namespaceSelector={"matchLabels": team})
    trial.add_pod(far, labels={"cache": trial.name}, namespace=other)


@feature(Role.FILTER)
def anti_affinity(trial):
    rival, team = {"rival": trial.name}, {"rivals": trial.name}
    named, unnamed = trial.add_namespace("-rivals", team), trial.add_namespace("-harmless")
    scope = trial.in_turn({"namespaces": [named]}, {"namespaceSelector": {"matchLabels": team}})
    require(trial, "podAntiAffinity", term(rival, HOSTNAME, **scope))
    trial.add_pod(trial.add_node(), labels=rival, namespace=named)
    trial.add_pod(trial.b, labels=rival, namespace=unnamed)


def _add_loner(trial, node, namespace, **scope):
    spec = rule("podAntiAffinity", term(trial.labels, HOSTNAME, **scope))
    trial.add_pod(node, namespace=namespace, spec=spec)


@feature(Role.FILTER, "bound terms")
def bound_term_namespaces(trial):
    loners = trial.add_namespace("-loners")
    _add_loner(trial, trial.add_node(), loners, namespaces=[trial.name])
    _add_loner(trial, trial.a, loners)


@feature(Role.FILTER, "bound terms")
def bound_term_namespace_selector(trial):
    loners = trial.add_namespace("-loners")
    for node, selected in ((trial.add_node(), trial.name), (trial.a, loners)):
        selector = {"matchLabels": {"kubernetes.io/metadata.name": selected}}
        _add_loner(trial, node, loners, namespaceSelector=selector)


@feature(Role.TOTAL)
def self_anti_affinity(trial):
    trial.add_node(zone="a")
    require(trial, "podAntiAffinity", term(trial.labels, trial.in_turn(ZONE, HOSTNAME)))


@feature(Role.SIZED_TOTAL)
def self_affinity(trial):
    # The zones are equal, so it does not matter where the first replica goes.
    trial.b.room = trial.a.room
    require(trial, "podAffinity", term(trial.labels, ZONE))


@feature(Role.SIZED_TOTAL)
def max_skew(trial):
    trial.b.room = trial.a.room + 4
    trial.add_pod(trial.b, labels=trial.labels)
    spread(trial, trial.in_turn(ZONE, HOSTNAME), maxSkew=trial.random.randint(2, 3))


@feature(Role.TOTAL)
def min_domains(trial):
    spread(trial, ZONE, minDomains=trial.random.randint(3, 4))


def _spread_over_three_racks(trial, **policy):
    """Returns the third rack's node. If it is a domain but takes no pod, two replicas run."""
    rack, third = trial.key("rack"), trial.add_node()
    for node in trial.nodes:
        node.labels[rack] = node.name
    spread(trial, rack, **policy)
    return third


@feature(Role.TOTAL)
def node_affinity_policy(trial):
    third = _spread_over_three_racks(trial, **trial.in_turn({"nodeAffinityPolicy": "Ignore"}, {}))
    trial.spec["nodeSelector"]["tier"] = trial.node_labels["tier"] = "web"
    third.labels["tier"] = "batch"


@feature(Role.TOTAL)
def node_taints_policy(trial):
    third = _spread_over_three_racks(trial, **trial.in_turn({"nodeTaintsPolicy": "Honor"}, {}))
    third.taints.append(taint("reserved"))


@feature(Role.SIZED_TOTAL)
def spread_without_key(trial):
    trial.add_node(labels={ZONE: None})
    spread(trial, ZONE)


@feature(Role.SIZED_TOTAL)
def spread_past_terminating_pods(trial):
    trial.b.room = trial.a.room + 3
    for _ in range(2):
        trial.add_terminating_pod(trial.a, labels=trial.labels)
    spread(trial, ZONE)
