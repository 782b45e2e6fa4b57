"""Random sets of pending pods for `provision`, each with its own pools and two existing nodes."""

from random import Random

from tests.support import objects
from tests.support.control_plane import only_on
from tests.support.differential.features.topology import constraint, rule, term
from tests.support.differential.features.volumes import allowed_topologies
from tests.support.differential.trial import TRIAL, Trial, claim_spec, manifest, mount, taint
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

_ZONES = "abc"
CATALOG = [
    instance_type(name, cpus, price, zones=_ZONES) | {"overhead": {"cpu": "200m"}}
    for name, cpus, price in (("small", 2, 0.1), ("medium", 4, 0.19), ("large", 8, 0.37))
]


def allocatable(type_name):
    [size] = [entry["resources"] for entry in CATALOG if entry["name"] == type_name]
    return size | {"cpu": f"{int(size['cpu']) * 1000 - 200}m"}


def sets(seed, count):
    drawn = []
    for number in range(count):
        trial = Trial(number, Random(f"{seed}/{number}"))
        trial.a.labels[ZONE], trial.b.labels[ZONE] = trial.random.sample(_ZONES, 2)
        trial.a.room, trial.b.room = 1, 2
        _add_pool(trial, trial.name)
        # The first group goes round, so that every group is drawn.
        first = _GROUPS[number % len(_GROUPS)]
        for group in [first, *trial.random.sample([g for g in _GROUPS if g != first], 3)]:
            group(trial, {"app": group.__name__})
            trial.features.append(group.__name__)
        drawn.append(trial)
    return drawn


def _add_pool(trial, name, labels=None, taints=()):
    template = {
        "metadata": {"labels": {TRIAL: trial.name} | (labels or {})},
        "spec": {"taints": [taint(TRIAL, trial.name), *taints]},
    }
    trial.add(pool(name, template=template))


def _add_pods(trial, labels, spec=None, *, count=None):
    spec = {"nodeSelector": {TRIAL: trial.name}} | (spec or {})
    cpu = trial.random.choice(["400m", "900m", "1300m", "1900m"])
    count = count or trial.random.randint(3, 6)
    return [trial.add_pod(None, labels=labels, spec=spec, cpu=cpu) for _ in range(count)]


def plain(trial, labels):
    _add_pods(trial, labels)


def zone_spread(trial, labels):
    _add_pods(trial, labels, {"topologySpreadConstraints": [constraint(labels, ZONE)]})


def hostname_spread(trial, labels):
    spread = constraint(labels, HOSTNAME, maxSkew=trial.random.randint(1, 2))
    _add_pods(trial, labels, {"topologySpreadConstraints": [spread]})


def anti_affinity(trial, labels):
    key = trial.random.choice([ZONE, HOSTNAME])
    _add_pods(trial, labels, rule("podAntiAffinity", term(labels, key)), count=len(_ZONES))


def self_affinity(trial, labels):
    _add_pods(trial, labels, rule("podAffinity", term(labels, ZONE)))


def affinity_to_pending_pod(trial, labels):
    leader = {"app": "leader"}
    _add_pods(trial, leader, count=1)
    _add_pods(trial, labels, rule("podAffinity", term(leader, ZONE)))


def host_ports(trial, labels):
    port = trial.random.choice([8080, 8081])
    for pod in _add_pods(trial, labels):
        pod["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": port}]


def tainted_pool(trial, labels):
    _add_pool(trial, f"{trial.name}-batch", {"tier": "batch"}, [taint("batch")])
    spec = {
        "nodeSelector": {TRIAL: trial.name, "tier": "batch"},
        "tolerations": [taint(TRIAL, trial.name), taint("batch")],
    }
    _add_pods(trial, labels, spec)


def daemon_sets(trial, labels):
    for name, selector in (("everywhere", {}), ("zonal", {ZONE: trial.random.choice(_ZONES)})):
        pod_spec = {
            "containers": [objects.container(cpu="600m")],
            "nodeSelector": {TRIAL: trial.name} | selector,
            "tolerations": [{"operator": "Exists"}],
        }
        template = {"metadata": {"labels": {"daemon": name}}, "spec": pod_spec}
        spec = {"selector": {"matchLabels": {"daemon": name}}, "template": template}
        trial.add(manifest("apps/v1", "DaemonSet", name, trial.name, spec=spec))
    _add_pods(trial, labels)


def bound_volumes(trial, labels):
    for pod in _add_pods(trial, labels):
        zone = only_on(ZONE, trial.random.choice(_ZONES))
        claim = trial.add_bound_claim(pod["metadata"]["name"], "ReadWriteOnce", nodeAffinity=zone)
        pod["spec"]["volumes"] = [mount(claim)]


def unbound_claims(trial, labels):
    allowed = allowed_topologies(trial.random.choice(_ZONES))
    spec = claim_spec(trial.add_storage_class(allowedTopologies=allowed))
    for pod in _add_pods(trial, labels):
        name = pod["metadata"]["name"]
        trial.add(manifest("v1", "PersistentVolumeClaim", name, trial.name, spec=spec))
        pod["spec"]["volumes"] = [mount(name)]


_GROUPS = (
    plain,
    zone_spread,
    hostname_spread,
    anti_affinity,
    self_affinity,
    affinity_to_pending_pod,
    host_ports,
    tainted_pool,
    daemon_sets,
    bound_volumes,
    unbound_claims,
)
