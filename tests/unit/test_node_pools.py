"""NodePools as people write them, against catalogs that state only a name and a size."""

import dataclasses
import time

import msgspec
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

import fleetcrew
from fleetcrew.jobs.launching import adoption, launch, nodes
from fleetcrew.jobs.launching.machine import Machine
from fleetcrew.kube import redaction, values
from fleetcrew.kube.labels import ARCH, CAPACITY_TYPE, INSTANCE_TYPE, OS, POOL, REGION, STARTED
from fleetcrew.model.node import Node
from fleetcrew.planning import listed_types, pool_candidates
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.catalog_csv import rows
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NodePool
from fleetcrew.planning.prices.book import PriceBook
from fleetcrew.planning.prices.price_list import ListedType, PriceList
from fleetcrew.planning.shapes import names
from fleetcrew.prices.cache import Cache
from fleetcrew.runs.context import Context
from fleetcrew.runs.in_process import execute
from fleetcrew.settings import Settings
from tests.support.provision import ZONE, instance_type, pool

AWS, AUTO = names.KARPENTER_AWS, names.AUTO_MODE
CATALOG = [
    instance_type("t3.xlarge", 4, 0.1, 16, zones=["us-east-1a"]),
    instance_type("m6g.xlarge", 4, 0.2, 15, zones=["us-east-1a"]),
    instance_type("r7a.2xlarge", 8, 0.3, 64, zones=["us-east-1a"]),
    instance_type("Standard_E4ads_v5", 4, 0.4, 32, zones=["eastus-1"]),
]
CLASS_REF = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "usual"}


def requiring(key, operator, *named, **more):
    required = {"key": key, "operator": operator, "values": list(named), **more}
    return pool(template={"spec": {"requirements": [required]}})


def pod(name="a", requests=None, **spec):
    containers = [{"name": "c", "resources": {"requests": requests or {"cpu": "1"}}}]
    metadata = {"name": name}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": containers, **spec},
    }


def node(type_name, labels=None, **allocatable):
    own = {INSTANCE_TYPE: type_name, REGION: "us-east-1", ZONE: "us-east-1b"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "n", "labels": own | (labels or {})},
        "spec": {"providerID": "aws:///n", "unschedulable": True},
        "status": {"allocatable": allocatable},
    }


def node_class(**spec):
    named = {"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass"}
    return named | {"metadata": {"name": "usual"}, "spec": spec}


def plan(*objects, types=CATALOG):
    return fleetcrew.run("provision", {"objects": list(objects), "instanceTypes": types})


def bought(result):
    return [each["instanceType"] for each in result["nodes"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("m7gd.2xlarge", ("arm64", 8, 32, None)),
        ("c6a.metal", ("amd64", 192, 384, None)),
        ("t3.small", ("amd64", 2, 2, None)),
        ("g5.12xlarge", ("amd64", 48, 192, (4, "a10g", "nvidia"))),
        ("Standard_D8plds_v6", ("arm64", 8, 16, None)),
        ("Standard_DS3_v2", ("amd64", 4, 14, None)),
        ("Standard_E16-4ds_v5", ("amd64", 4, 128, None)),
        ("Standard_NC48ads_A100_v4", ("amd64", 48, 440, (2, "a100", "nvidia"))),
        ("c4a-highmem-8", ("arm64", 8, 64, None)),
        ("g2-standard-24", ("amd64", 24, 96, (2, "l4", "nvidia"))),
    ],
)
def test_a_name_tells_the_shape(name, expected):
    shape = names.shape(name)
    assert (shape.architecture, shape.cpus, shape.memory_gib, shape.gpus) == expected


@given(
    st.from_regex(
        r"Standard_[A-Z]{1,2}\d{1,4}[a-z]{0,3}(_[A-Z]?\d+)?(_v\d)?|[a-z]{1,2}\d[a-z]?(\.\d*xlarge|-highmem-\d+)",
        fullmatch=True,
    )
)
def test_no_name_fails_a_plan(name):
    labels = names.labels(name, {"cpu": 4000, "memory": 2**30})
    assert all(key.startswith(names.PREFIXES) for key in labels)


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ((f"{AWS}category", "In", "c", "m", "r"), "m6g.xlarge"),
        ((f"{AWS}generation", "Gt", "6"), "r7a.2xlarge"),
        ((f"{AWS}memory", "In", "65536"), "r7a.2xlarge"),
        ((f"{AUTO}cpu-manufacturer", "In", "amd"), "r7a.2xlarge"),
        ((ARCH, "In", "arm64"), "m6g.xlarge"),
        (("karpenter.azure.com/sku-family", "In", "E"), "Standard_E4ads_v5"),
        (("failure-domain.beta.kubernetes.io/region", "In", "eastus"), "Standard_E4ads_v5"),
    ],
)
def test_a_pool_selects_by_labels_that_the_catalog_does_not_state(requirement, expected):
    assert bought(plan(requiring(*requirement), pod())) == [expected]


@pytest.mark.parametrize(
    ("unusable", "reason", "cause"),
    [
        (requiring(f"{AUTO}local-nvme", "In", "100"), "NoInstanceType", "none has that label"),
        (requiring(REGION, "In", "eu-west-1"), "NoInstanceType", f"{REGION} In [eu-west-1]"),
        (requiring(CAPACITY_TYPE, "In", "reserved"), "ReservedOnly", "reserved capacity"),
        (requiring(f"{AWS}family", "Exists", minValues=4), "UnsupportedConstraint", "offers 3"),
    ],
)
def test_a_pool_that_buys_nothing_says_why(unusable, reason, cause):
    result = plan(unusable, pod())
    [skipped], [left_out] = result["skippedNodePools"], result["unschedulable"]
    assert skipped["reason"] == reason
    assert cause in skipped["message"]
    assert cause in left_out["message"]


def test_a_pool_whose_min_values_are_met_is_used():
    assert bought(plan(requiring(f"{AWS}family", "Exists", minValues=3), pod())) == ["t3.xlarge"]


def test_a_type_has_the_room_that_its_nodes_report():
    large = pod(requests={"memory": "15500Mi"})
    assert bought(plan(pool(), large)) == ["t3.xlarge"]
    assert bought(plan(pool(), large, node("t3.xlarge", cpu="4", memory="14Gi"))) == ["r7a.2xlarge"]


def test_a_node_class_limits_pods_and_gives_the_disk():
    of_class = pool(template={"spec": {"nodeClassRef": CLASS_REF}})
    pods = [pod(f"p{index}", {"cpu": "1m"}) for index in range(9)]
    assert len(bought(plan(of_class, node_class(kubelet={"maxPods": 3}), *pods))) == 3
    assert (
        len(
            bought(plan(of_class, node_class(kubelet={"podsPerCore": 1}), *pods, types=CATALOG[:1]))
        )
        == 3
    )

    writer = pod(requests={"ephemeral-storage": "50Gi"})
    disks = [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "100Gi"}}]
    assert bought(plan(of_class, node_class(blockDeviceMappings=disks), writer))
    bottlerocket = node_class(blockDeviceMappings=disks, amiFamily="Bottlerocket")
    assert not bought(plan(of_class, bottlerocket, writer))


def test_a_snapshot_has_no_user_data():
    item = node_class(userData="hunter2")
    item["metadata"]["annotations"] = {"applied": '{"spec":{"userData":"hunter2"}}'}
    assert "hunter2" not in str(redaction.redacted(item))


def test_windows_is_bought_only_for_pods_that_ask():
    types = [
        instance_type("w", 4, 0.1) | {"operatingSystems": ["windows"]},
        instance_type("l", 4, 1),
    ]
    assert bought(plan(pool(), pod(), types=types)) == ["l"]
    assert bought(plan(pool(), pod(nodeSelector={OS: "windows"}), types=types)) == ["w"]


def price_list():
    prices = {"m5.large": 0.096, "inf2.xlarge": 0.01, "g6f.large": 0.01, "g4dn.xlarge": 0.526}
    types = {name: ListedType(price, None, 2, 8) for name, price in prices.items()}
    return PriceList(cloud="aws", region="us-east-1", fetched_at=time.time(), types=types)


def test_listed_types_have_the_clouds_reserve_and_no_unknown_accelerator():
    pools = [values.convert(requiring(ZONE, "In", "us-east-1c", "eu-west-1a"), NodePool)]
    gpu, plain = listed_types.of([price_list()], pools, [values.convert(node("m5.large"), Node)])
    assert (gpu.name, gpu.capacity()["nvidia.com/gpu"]) == ("g4dn.xlarge", 1)
    assert plain.allocatable() == {"cpu": 1930, "memory": 6903 * 2**20, "pods": 29}
    assert [each.labels()[ZONE] for each in plain.offerings] == ["us-east-1b", "us-east-1c"]


def test_a_list_stands_in_for_a_catalog(tmp_path):
    settings = Settings.model_validate({"priceCacheDir": str(tmp_path)})
    Cache(settings).put(price_list())
    request = {"objects": [pool(), node("m5.large"), pod()], "instanceTypes": []}
    result = execute("provision", request, Context(settings))
    assert (bought(result), result["priceSource"]) == (["m5.large"], "list")


def test_a_launch_buys_nothing_on_rates():
    opted_in = pool() | {
        "metadata": {"name": "main", "annotations": {"fleetcrew.io/launch": "true"}}
    }
    offers = Offers(
        pools=[values.convert(opted_in, NodePool)],
        types=[values.convert(each, InstanceType) for each in CATALOG[:2]],
        price_sources={"t3.xlarge": "rates"},
        is_launch=True,
    )
    assert [each.instance_type for each in pool_candidates.of(offers, ())] == ["m6g.xlarge"]


def test_rates_know_a_gpu_by_its_nodes_type():
    with_gpu = values.convert(node("g4dn.xlarge", **{"nvidia.com/gpu": "1"}), Node)
    assert PriceBook().parts_by_rates(with_gpu).gpu == 0.37


def test_a_node_keeps_what_it_knows_of_itself():
    own = {f"{AWS}memory": "1", REGION: "us-east-1"}
    planned = {f"{AWS}memory": "2", REGION: "elsewhere", f"{AWS}size": "large", POOL: "main"}
    patch = nodes.registration(values.convert(node("m5.large", own), Node), planned, ())
    assert (planned | own).items() <= patch["metadata"]["labels"].items()


def test_a_machine_of_a_release_that_derived_no_labels_is_adopted():
    stated = values.convert(CATALOG[0], InstanceType)
    choosing = values.convert(requiring(f"{AUTO}family", "In", "r6i", "r7i"), NodePool)
    labels = stated.own_labels("linux") | stated.offerings[0].labels() | STARTED
    labels |= {POOL: "main", f"{AUTO}family": "r7i"}
    machine = Machine(
        launch_id="1a",
        provider_id="aws:///n",
        instance_type="t3.xlarge",
        pool="main",
        digest=xxhash.xxh64_hexdigest(msgspec.json.encode(labels, order="sorted")),
    )
    found = adoption.adopted(machine, None, Offers(pools=[choosing], types=[stated]), 1)
    assert (found.state, found.labels) == ("Launched", labels)


GPU, DISK, OURS = "nvidia.com/gpu", "ephemeral-storage", {POOL: "main"} | STARTED


def opted_in(given):
    return given | {"metadata": {"name": "main", "annotations": {"fleetcrew.io/launch": "true"}}}


def offers(given, *running):
    return Offers(
        pools=[values.convert(opted_in(given), NodePool)],
        types=[values.convert(CATALOG[0], InstanceType)],
        nodes=[values.convert(each, Node) for each in running],
    )


@pytest.mark.parametrize(
    ("evidence", "requests"),
    [
        (node_class(blockDeviceMappings=[{"ebs": {"volumeSize": "500Gi"}}]), {DISK: "100Gi"}),
        (node("t3.xlarge", **{DISK: "500Gi"}), {DISK: "100Gi"}),
        (node("t3.xlarge", **{GPU: "1"}), {GPU: "1"}),
    ],
)
def test_a_pool_that_launches_counts_on_nothing_that_its_provider_does_not_give(evidence, requests):
    given, waiting = pool(template={"spec": {"nodeClassRef": CLASS_REF}}), pod(requests=requests)

    assert bought(plan(given, evidence, waiting)) == ["t3.xlarge"]
    assert bought(plan(opted_in(given), evidence, waiting)) == []


def test_a_pool_that_launches_learns_nothing_from_nodes_of_a_size_that_the_type_once_had():
    earlier = node("t3.xlarge", OURS, cpu="8")
    earlier["status"]["capacity"] = {"cpu": "8"}

    assert bought(plan(opted_in(pool()), earlier, pod(requests={"cpu": "6"}))) == ["r7a.2xlarge"]


def test_a_launched_node_is_not_labelled_as_auto_modes():
    given = pool(template={"spec": {"nodeClassRef": {"group": "eks.amazonaws.com"}}})

    [planned] = plan(opted_in(given), pod())["nodes"]

    assert "eks.amazonaws.com/compute-type" not in planned["labels"]


def test_a_starting_node_counts_with_the_devices_of_its_pools_other_nodes():
    old = node("t3.xlarge", OURS, cpu="4", **{GPU: "1"})
    new = node("t3.xlarge", {POOL: "main"}, cpu="4") | {"spec": {}}
    new["metadata"]["name"] = "new"

    result = plan(pool(), old, new, *(pod(name, {GPU: "1"}) for name in "ab"))

    assert [each["name"] for each in result["existingNodes"]] == ["new"]
    assert bought(result) == ["t3.xlarge"]


@pytest.mark.parametrize(("needed", "has_started"), [((), True), (["a.io/dongle"], False)])
def test_a_node_waits_for_a_resource_of_other_nodes_only_if_its_pods_need_it(needed, has_started):
    offered = offers(pool(), node("t3.xlarge", OURS, **{"a.io/dongle": "1"}))
    joined = node("t3.xlarge", cpu="4", memory="15Gi", pods="58")
    joined["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    [given], [stated] = offered.pools, offered.types

    ordered = launch.planned("id", given, stated, {OS: "linux"}, 1, 0, offered, needed)

    assert nodes.has_started(values.convert(joined, Node), ordered) == has_started


def test_a_machine_is_adopted_with_its_labels_after_other_nodes_have_joined():
    given = requiring("team", "In", "a", "b")
    [planned] = plan(given, pod(nodeSelector={"team": "b"}), types=CATALOG[:1])["nodes"]
    taught = {ZONE: "us-east-1a", "topology.k8s.aws/zone-id": "use1-az1", f"{AWS}tenancy": "x"}
    machine = Machine(
        launch_id="id",
        provider_id="aws:///i",
        instance_type="t3.xlarge",
        pool="main",
        digest=launch.digest(planned["labels"]),
    )

    found = adoption.adopted(machine, None, offers(given, node("t3.xlarge", taught)), 1)

    assert found.labels == planned["labels"] | taught


def test_a_types_label_is_known_if_any_of_its_nodes_shows_it():
    plain, telling = node("t3.xlarge"), node("t3.xlarge", {f"{AWS}local-nvme": "100"})
    telling["metadata"]["name"] = "z"

    result = plan(requiring(f"{AWS}local-nvme", "Exists"), plain, telling, pod())

    assert bought(result) == ["t3.xlarge"]


def test_a_listed_price_buys_no_gpu_that_is_billed_apart():
    offered = offers(pool(), node("t3.xlarge", OURS, **{GPU: "1"}))
    listed = dataclasses.replace(offered, price_sources={"t3.xlarge": "list"})

    sizes = [each.size(each.pools[0], each.types[0], "linux") for each in (offered, listed)]

    assert [GPU in size.allocatable for size in sizes] == [True, False]


def test_a_gpu_that_is_shared_in_time_is_priced_once():
    whole = node("g4dn.xlarge", cpu="4", **{GPU: "1"})
    shared = node("g4dn.xlarge", {"nvidia.com/gpu.replicas": "8"}, cpu="4", **{GPU: "8"})

    prices = [PriceBook().of(values.convert(each, Node)).hourly for each in (whole, shared)]

    assert prices == pytest.approx([4 * 0.035 + 0.37] * 2)


@pytest.mark.parametrize(
    "name", ["a1.large", "m6g.large", "c7gn.xlarge", "t2a-standard-2", "Standard_D2ps_v5"]
)
def test_a_csv_catalog_need_not_state_what_a_name_tells(name):
    types = rows.instance_types(f"name,zone,capacityType,price,cpu,memory\n{name},a,spot,1,2,8")

    [planned] = plan(pool(), pod(), types=types)["nodes"]

    assert planned["labels"][ARCH] == "arm64"
