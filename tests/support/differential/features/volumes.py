"""Claims, their volumes, and the limits of the drivers."""

from tests.support.control_plane import only_on, persistent_volume
from tests.support.differential import workloads
from tests.support.differential.feature import Role, feature
from tests.support.differential.trial import STORAGE, manifest, mount, storage_class
from tests.support.provision import HOSTNAME, ZONE

_REGION = "topology.kubernetes.io/region"


def allowed_topologies(*zones):
    return [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}]


def _class_without_third_zone(trial):
    trial.add_node(zone="c")
    allowed = allowed_topologies(trial.zone("a"), trial.zone("b"))
    return trial.add_storage_class(allowedTopologies=allowed)


def _share_claim(trial, name="shared", **volume):
    trial.append("volumes", mount(trial.add_bound_claim(name, "ReadWriteMany", **volume)))


def _add_csi_node(trial, node, limit=None):
    driver = {"name": trial.driver, "nodeID": node.name}
    if limit:
        driver["allocatable"] = {"count": limit}
    trial.add(manifest(STORAGE, "CSINode", node.name, spec={"drivers": [driver]}))


@feature(Role.FILTER, "volumes", "kind")
def claim_template_with_allowed_topologies(trial):
    trial.kind = "StatefulSet"
    trial.give_each_replica_a_claim(_class_without_third_zone(trial))


@feature(Role.FILTER, "volumes")
def ephemeral_volume_with_allowed_topologies(trial):
    trial.give_each_replica_a_claim(_class_without_third_zone(trial), ephemeral=True)


@feature(Role.FILTER, "volumes")
def default_storage_class(trial):
    trial.give_each_replica_a_claim(None)


@feature(Role.TOTAL, "kind")
def retained_claim_in_full_zone(trial):
    trial.kind = "StatefulSet"
    trial.give_each_replica_a_claim(trial.add_storage_class())
    trial.is_ordered = True
    trial.add_pod(trial.add_node(1, zone="c"), cpu=trial.cpu(1))
    name = f"data-{workloads.NAME}-{trial.random.randint(1, 2)}"
    trial.add_bound_claim(name, "ReadWriteOnce", nodeAffinity=only_on(ZONE, trial.zone("c")))


@feature(Role.FILTER, "volumes")
def volume_node_affinity(trial):
    trial.add_node(zone="c")
    _share_claim(trial, nodeAffinity=only_on(ZONE, trial.zone("a"), trial.zone("b")))


@feature(Role.FILTER, "volumes")
def volume_zone_labels(trial):
    trial.node_labels[_REGION] = "here"
    trial.add_node(zone="c")
    trial.add_node(labels={_REGION: "elsewhere"})
    prefix = trial.in_turn("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    zones = f"{trial.zone('a')}__{trial.zone('b')}"
    _share_claim(trial, labels={f"{prefix}/zone": zones, f"{prefix}/region": "here"})


@feature(Role.ROOM, "volumes")
def attach_limit(trial):
    node = trial.add_node(3)
    _add_csi_node(trial, node, limit=trial.random.randint(2, 3))
    trial.add_pod(node, spec={"volumes": [mount(trial.add_bound_claim("old", "ReadWriteOnce"))]})
    trial.give_each_replica_a_claim(trial.add_storage_class())


@feature(Role.ROOM, "volumes")
def attach_limit_with_shared_claim(trial):
    """The shared volume takes one slot, however many replicas mount it."""
    _add_csi_node(trial, trial.add_node(4), limit=trial.random.randint(3, 4))
    _share_claim(trial)
    trial.give_each_replica_a_claim(trial.add_storage_class())


@feature(Role.ROOM, "volumes")
def driver_without_limit(trial):
    """The node holds as many volumes as `maxVolumesPerNode` allows, and still takes more."""
    _add_csi_node(trial, trial.a)
    claims = [trial.add_bound_claim(f"old-{number}", "ReadWriteOnce") for number in range(24)]
    trial.add_pod(trial.a, spec={"volumes": [mount(claim) for claim in claims]})
    _share_claim(trial)


@feature(Role.TOTAL)
def static_volumes(trial):
    name = trial.add(storage_class(trial.name, "kubernetes.io/no-provisioner"))
    trial.give_each_replica_a_claim(name, "2Gi")

    def add_volume(node, **changes):
        spec = {
            "storageClassName": name,
            "capacity": {"storage": "3Gi"},
            "nodeAffinity": only_on(HOSTNAME, node.name),
        }
        volume_name = f"{trial.name}-{len(trial.objects)}"
        trial.add(persistent_volume(volume_name, trial.driver, **spec | changes))

    # Node a has more volumes than room. Of those on node b, a replica can bind only one.
    for _ in range(trial.a.room + 1):
        add_volume(trial.a)
    add_volume(trial.b)
    add_volume(trial.b, capacity={"storage": "1Gi"})
    add_volume(trial.b, storageClassName="other")
    add_volume(trial.b, accessModes=["ReadOnlyMany"])
    add_volume(trial.b, claimRef={"namespace": trial.name, "name": "other"})


@feature(Role.TOTAL)
def read_write_once_pod(trial):
    volume = mount(trial.add_bound_claim("single", "ReadWriteOncePod"))
    trial.append("volumes", volume)
    if trial.in_turn(True, False):
        trial.add_pod(trial.a, spec={"volumes": [volume]})


@feature(Role.FILTER, "volumes")
def storage_capacity(trial):
    """Each claim must fit a zone's capacity, but the scheduler does not add claims up."""
    name = trial.add_storage_class()
    trial.give_each_replica_a_claim(name, "6Gi")
    trial.add(manifest(STORAGE, "CSIDriver", trial.driver, spec={"storageCapacity": True}))
    trial.add_node(zone="c")
    sizes = {"a": "10Gi", "b": "10Gi"} | trial.in_turn({"c": "5Gi"}, {})
    for zone, size in sizes.items():
        topology = {"matchLabels": {ZONE: trial.zone(zone)}}
        fields = {"storageClassName": name, "capacity": size, "nodeTopology": topology}
        trial.add(manifest(STORAGE, "CSIStorageCapacity", zone, trial.name, **fields))
