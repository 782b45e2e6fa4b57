import pytest

import fleetcrew
from tests.support.objects import pod
from tests.support.placing import (
    app,
    fit,
    host,
    labelled,
    named,
    provision,
    running,
    split,
    spread,
    term,
    where,
)
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

DRIVER = "disk.example"
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
LATE = {"volumeBindingMode": "WaitForFirstConsumer"}
DISK = named("StorageClass", "disk", annotations=DEFAULT, provisioner=DRIVER, **LATE)
LOCAL = DISK | {"provisioner": "kubernetes.io/no-provisioner"}
CATALOG = [instance_type("four", 4, 1, zones="ab")]


def claim(name, size="1Gi", mode="ReadWriteOnce", **spec):
    spec |= {"accessModes": [mode], "resources": {"requests": {"storage": size}}}
    return named("PersistentVolumeClaim", name, spec=spec)


def volume(name, size="1Gi", mode="ReadWriteOnce", on=None, labels=None, **spec):
    spec |= {"accessModes": [mode], "capacity": {"storage": size}, "storageClassName": "disk"}
    if on:
        spec |= {"local": {}, "nodeAffinity": {"required": where(HOSTNAME, "In", on)}}
    else:
        spec |= {"csi": {"driver": DRIVER, "volumeHandle": name}}
    return named("PersistentVolume", name, labels, spec=spec)


def bound(name, mode="ReadWriteOnce", **options):
    return claim(name, mode=mode, volumeName=name), volume(name, mode=mode, **options)


def mounting(*names):
    return {"volumes": [{"name": n, "persistentVolumeClaim": {"claimName": n}} for n in names]}


def stateful(replicas, size="1Gi", spec=None, outer=None, **requests):
    outer = {"volumeClaimTemplates": [claim("data", size)], **(outer or {})}
    return app(replicas, spec, "StatefulSet", outer=outer, **requests)


def attaching(on, count):
    return named(
        "CSINode", on, spec={"drivers": [{"name": DRIVER, "allocatable": {"count": count}}]}
    )


@pytest.mark.parametrize(
    ("stated", "count"), [([attaching("a", 3)], 2), ([attaching("a", None)], 40), ([], 23)]
)
def test_a_node_attaches_as_many_volumes_as_its_csi_node_says(stated, count):
    others = *bound("old"), pod("x", "a", spec=mounting("old")), pod("y", "a", spec=mounting("old"))

    assert running(stateful(40), host("a"), DISK, *others, *stated) == count


def test_a_shared_volume_takes_one_slot_of_each_node():
    cluster = host("a"), attaching("a", 3), DISK, *bound("media", "ReadWriteMany")

    assert running(app(40, mounting("media")), *cluster) == 40
    assert running(stateful(40, spec=mounting("media")), *cluster) == 2
    assert running(app(40, mounting("media")), *cluster, attaching("a", 0)) == 0


@pytest.mark.parametrize("key", [ZONE, "failure-domain.beta.kubernetes.io/zone"])
def test_an_older_volume_names_its_zones_in_a_label(key):
    data = bound("data", labels={key: "b__c"})
    waiting = pod("db", spec=mounting("data"))

    [new] = provision(pool(), host("a"), waiting, *data, types=CATALOG)["nodes"]

    assert new["zone"] == "b"


def test_each_free_volume_serves_one_claim_that_it_suits():
    free = volume("x", on="a"), volume("y", "9Gi", on="b"), volume("z", "9Gi", on="gone")
    taken = volume("taken", "9Gi", on="a", claimRef={"namespace": "other", "name": "data"})
    cluster = host("a"), host("b"), LOCAL, *free, taken

    assert running(stateful(5), *cluster) == 2
    assert running(stateful(5, "2Gi"), *cluster) == 1
    assert split(fit(stateful(5, "10Gi"), *cluster)) == (0, 0, {"VolumeUnavailable": 5})


def test_a_driver_that_publishes_capacity_makes_volumes_only_where_it_has_some():
    def capacity(on, size):
        where = {"nodeTopology": {"matchLabels": {HOSTNAME: on}}}
        return named("CSIStorageCapacity", on, storageClassName="disk", capacity=size, **where)

    cluster = host("a"), host("b"), DISK, capacity("a", "1Gi"), capacity("b", "9Gi")
    tracking = named("CSIDriver", DRIVER, spec={"storageCapacity": True})

    result = fit(stateful(9, "5Gi", cpu="1"), *cluster, tracking)

    assert (result["onExistingNodes"], running(stateful(9, "5Gi", cpu="1"), *cluster)) == (4, 8)
    assert "Together the claims may exceed it" in result["warnings"][0]


@pytest.mark.parametrize(
    ("data", "outcome"),
    [
        (bound("data", "ReadWriteOncePod"), (1, 0, {"VolumeUnavailable": 2})),
        (bound("data"), (0, 0, {"UnsupportedConstraint": 3})),
        (bound("data", on="a"), (3, 0, {})),
    ],
)
def test_replicas_that_share_a_claim_follow_its_access_mode(data, outcome):
    result = fit(app(3, mounting("data")), host("a"), pool(), *data, instanceTypes=CATALOG)

    assert split(result) == outcome


def test_an_ordered_stateful_set_stalls_at_a_claim_that_it_kept_in_a_full_zone():
    kept = bound("data-web-1", labels={ZONE: "b"})
    cluster = host("a", "a"), host("b", "b", pods="0"), DISK, *kept

    assert split(fit(stateful(4), *cluster)) == (1, 0, {"NoNodePool": 3})
    assert running(stateful(4, outer={"podManagementPolicy": "Parallel"}), *cluster) == 3
    bought = fit(stateful(4), *cluster, pool(), instanceTypes=CATALOG)
    assert (split(bought), bought["totalPrice"]) == ((1, 3, {}), 1)


def test_further_replicas_of_a_stateful_set_take_the_next_ordinals():
    first = *bound("data-web-0"), pod("web-0", "a", spec=mounting("data-web-0"))

    assert split(fit(stateful(2), host("a"), DISK, *first)) == (2, 0, {})


def test_an_ephemeral_volume_gets_a_claim_for_each_pod():
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": claim("")}}

    assert running(app(9, {"volumes": [scratch]}), host("a"), attaching("a", 2), DISK) == 2


def test_a_claim_without_a_class_needs_a_default_one():
    [entry] = fit(stateful(2), host("a"), DISK | {"metadata": {"name": "disk"}})["unplaced"]

    assert (entry["reason"], "no default StorageClass" in entry["message"]) == (
        "VolumeUnavailable",
        True,
    )


def test_a_class_that_binds_at_once_is_warned_of():
    result = fit(stateful(2), host("a"), DISK | {"volumeBindingMode": "Immediate"})

    assert (result["onExistingNodes"], "before its pod" in result["warnings"][0]) == (2, True)


def test_a_claim_among_the_manifests_counts_unless_the_cluster_has_bound_it():
    workload, beside = app(1, mounting("data")), {"manifests": [claim("data")]}

    assert running(workload, host("a"), DISK) == 0
    assert running(workload, host("a"), DISK, **beside) == 1
    assert running(workload, host("a"), DISK, *bound("data", on="b"), **beside) == 0


def test_estimate_keeps_replicas_with_a_single_node_claim_on_one_node():
    objects = [host("a"), host("b", cpu="6"), *bound("data")]

    result = fleetcrew.run(
        "estimate", {"objects": objects, "workload": app(1, mounting("data"), cpu="1")}
    )

    assert result["nodes"] == [{"name": "b", "replicas": 6, "limitedBy": ["cpu"]}]


def zonal(name, zone):
    return bound(name, nodeAffinity={"required": where(ZONE, "In", zone)})


@pytest.mark.parametrize(("zones", "others"), [("aa", 4), ("abcab", 4), ("ab" * 10, 10)])
def test_spread_pods_without_a_volume_leave_room_for_those_with_one(zones, others):
    objects = [each for n, zone in enumerate(zones) for each in zonal(f"c{n}", zone)]
    mounts = [mounting(f"c{n}") for n in range(len(zones))] + [{}] * others
    for n, mount in enumerate(mounts):
        objects.append(labelled(f"p{n}", "web", spec=spread(term(ZONE)) | mount, cpu="1"))

    plan = provision(DISK, pool(), *objects, types=[instance_type("four", 4, 1, zones="abc")])

    assert plan["summary"]["onNewNodes"] == len(mounts)


def test_one_statefulset_does_not_wait_for_another():
    stuck, other = stateful(2, cpu="1"), stateful(2, cpu="1")
    other["metadata"] = {"name": "other"}

    plan = provision(
        DISK, pool(), *zonal("data-web-0", "gone"), types=CATALOG, manifests=[stuck, other]
    )

    assert [node["pods"] for node in plan["nodes"]] == [
        ["default/statefulset-other-0", "default/statefulset-other-1"]
    ]


@pytest.mark.parametrize(
    ("objects", "count"),
    [
        ([DISK, *(each for n in range(3) for each in zonal(f"data-web-{n}", "a"))], 8),
        ([LOCAL | {"volumeBindingMode": "Immediate"}, *(volume(n, on="b") for n in "xyz")], 3),
    ],
)
def test_an_estimate_goes_on_past_the_volumes_that_are_there(objects, count):
    request = {"workload": stateful(1, cpu="1"), "objects": [host("a"), host("b", "b"), *objects]}

    assert fleetcrew.run("estimate", request)["maxReplicas"] == count
