"""usage on snapshots: the split of a price, rows that add up, names, and the command."""

import csv
import json
from decimal import Decimal

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from fleetcrew import cli
from fleetcrew.errors import JobError
from tests.support.objects import node, pod

GPU = "nvidia.com/gpu"
ZONE = "topology.kubernetes.io/zone"
FARGATE = {"eks.amazonaws.com/compute-type": "fargate"}
# By the default rates, of 4 CPUs and 16 GiB.
CPU_PART, MEMORY_PART = 0.14, 0.0576


def usage(*objects, **request):
    return fleetcrew.run("usage", {"objects": list(objects), **request})


def column(result, key):
    return {row["name"]: row[key] for row in result["rows"]}


def having(item, **metadata):
    return item | {"metadata": item["metadata"] | metadata}


def owned(item, kind, name, **labels):
    return having(item, labels=labels, ownerReferences=[{"kind": kind, "name": name}])


def in_phase(item, phase):
    return item | {"status": {"phase": phase}}


def sample(kind, name, **fields):
    return {
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": kind,
        "metadata": {"name": name},
    } | fields


def test_a_pod_pays_its_share_of_each_allocatable_amount():
    machine = node("a", **{GPU: "2"})
    machine["status"]["allocatable"] = {"cpu": "2", "memory": "8Gi", GPU: "2"}
    pods = (
        pod("p", "a", "compute", cpu="1"),
        pod("p", "a", "cache", memory="2Gi"),
        pod("p", "a", "train", **{GPU: "1"}),
        pod("p", "a", "free"),
    )

    result = usage(machine, *pods)

    assert list(column(result, "hourlyPrice").items()) == [
        ("train", 1),
        ("compute", CPU_PART / 2),
        ("cache", MEMORY_PART / 4),
        ("free", 0),
    ]
    assert (result["hourlyPrice"], result["idlePrice"]) == (2.1976, 1.1132)


def test_the_pods_of_an_overcommitted_node_share_its_price_and_leave_no_room():
    objects = node("a"), node("b"), pod("p", "a", "x", cpu="6"), pod("p", "a", "y", cpu="2")

    assert column(usage(*objects), "hourlyPrice") == {"x": 0.105, "y": 0.035}
    assert usage(*objects, namespace="y")["hourlyPrice"] == 0.035
    assert column(usage(*objects, by="zone"), "schedulable")["(none)"]["cpu"] == "4"


def test_only_ready_nodes_without_a_cordon_have_room_and_taints_are_counted():
    taints = [{"key": "team", "value": "ml", "effect": "NoSchedule"}]
    down = node("down")
    down["status"]["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    nodes = down, node("shut", spec={"unschedulable": True}), node("ml", spec={"taints": taints})

    [row] = usage(*nodes, pod("p", "ml", cpu="1"), by="nodeGroup")["rows"]

    assert (row["name"], row["nodes"], row["allocatable"]["cpu"]) == ("4cpu-16Gi", 3, "12")
    assert row["schedulable"] == {"cpu": "3", "memory": "16Gi", "pods": "109"}
    assert row["taints"] == [{"taint": "team=ml:NoSchedule", "nodes": 1}]


def test_what_is_left_out_is_named_and_an_unknown_price_is_not_zero():
    objects = [node("v", labels=FARGATE), pod("runs", "v", cpu="1"), pod("waits"), pod("lost", "x")]

    result = usage(*objects, in_phase(pod("done", "v"), "Succeeded"))

    assert (column(result, "pods"), column(result, "hourlyPrice")) == (
        {"default": 1},
        {"default": None},
    )
    assert (result["hourlyPrice"], result["idlePrice"]) == (None, None)
    for name, warning in zip(("/waits", "/lost", "(v)"), result["warnings"], strict=True):
        assert name in warning
    assert "'shpo' has no" in usage(*objects, namespace="shpo")["warnings"][0]


def test_use_is_summed_before_it_is_rounded_and_a_gap_is_named():
    quiet = [{"usage": {"cpu": "400000n", "memory": "1Mi"}}] * 2
    objects = [
        node("a"),
        sample("NodeMetrics", "a", usage={"cpu": "2", "memory": "3Gi"}),
        sample("PodMetrics", "p", containers=quiet),
        pod("p", "a"),
        in_phase(pod("new", "a", "shop"), "Running"),
    ]

    result = usage(*objects)
    broken = usage(*objects, sample("PodMetrics", "p", containers=[{"usage": {"cpu": "much"}}]))

    assert column(result, "used") == {"default": {"cpu": "1m", "memory": "2Mi"}, "shop": None}
    assert "shop/new" in result["warnings"][0]
    assert column(usage(*objects, by="node"), "used") == {"a": {"cpu": "2", "memory": "3Gi"}}
    assert column(broken, "used") == {"default": None, "shop": None}
    assert "much" in broken["warnings"][0]


@pytest.mark.parametrize(
    ("kind", "name", "labels", "expected"),
    [
        ("ReplicaSet", "web-v2-7c9f", {"pod-template-hash": "7c9f"}, "Deployment/web-v2"),
        ("ReplicaSet", "web-7c9f", {"rollouts-pod-template-hash": "7c9f"}, "Rollout/web"),
        ("ReplicaSet", "web-v2", {}, "ReplicaSet/web-v2"),
        ("Job", "backup-29970720", {}, "CronJob/backup"),
        ("Job", "backup-20260131", {}, "Job/backup-20260131"),
        ("Job", "by-hand", {}, "CronJob/nightly"),
        ("Job", "lone-29970720", {}, "Job/lone-29970720"),
        ("StatefulSet", "db", {}, "StatefulSet/db"),
        ("Node", "cp-1", {}, "StaticPod/etcd"),
    ],
)
def test_a_workload_is_named_after_its_top_owner(kind, name, labels, expected):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "lone-29970720"}}
    owners = [
        {"kind": "Note", "name": "n"},
        {"kind": "CronJob", "name": "nightly", "controller": True},
    ]
    jobs = job, having(job, name="by-hand", ownerReferences=owners)
    held = owned(pod("etcd-cp-1", "cp-1"), kind, name, **labels)

    [row] = usage(node("cp-1"), held, *jobs, by="workload")["rows"]

    assert row["name"] == f"default/{expected}"


@pytest.mark.parametrize("by", ["colour", "label:", "label:team=ml", "nodegroup", ""])
def test_an_unknown_grouping_is_refused(by):
    with pytest.raises(JobError, match="by: "):
        usage(node("a"), by=by)


@st.composite
def clusters(draw):
    def one_of(*values):
        return draw(st.sampled_from(values))

    objects = []
    for name in "abcd"[: draw(st.integers(0, 4))]:
        labels = one_of({}, {ZONE: "z"}, {"karpenter.sh/capacity-type": "spot"}, FARGATE)
        size = one_of("0", "930m", "7"), one_of("0", "3977Mi", "31G")
        objects.append(node(name, *size, labels=labels, **one_of({}, {GPU: "3"})))
        for key in one_of((), (), ("allocatable",), ("capacity",), ("allocatable", "capacity")):
            del objects[-1]["status"][key]
    for number in range(draw(st.integers(0, 12))):
        sizes = {"cpu": f"{draw(st.integers(0, 5000))}m", "memory": one_of("1", "333Mi", "20Gi")}
        sizes = one_of({}, sizes, sizes | {GPU: "2"})
        made = pod(f"p{number}", one_of(None, "gone", *"aabcd"), one_of(*"xyz"), **sizes)
        made = having(made, labels=one_of({}, {"team": "ml"}))
        objects.append(in_phase(made, one_of("Running", "Running", "Pending", "Failed")))
    return objects


def money(*prices):
    return sum(Decimal(str(price or 0)) for price in prices)


@settings(max_examples=60)
@given(clusters(), st.sampled_from([None, None, "x"]))
def test_rows_add_up_exactly_whatever_the_grouping(objects, namespace):
    names = {each["metadata"]["name"] for each in objects if each["kind"] == "Node"}
    holders = [
        each
        for each in objects
        if each["spec"].get("nodeName") in names
        and each["status"]["phase"] != "Failed"
        and namespace in (None, each["metadata"]["namespace"])
    ]
    totals = set()
    for by in ("namespace", "workload", "label:team", "nodeGroup", "zone", "node"):
        result = usage(*objects, by=by, namespace=namespace)
        prices = [price or 0 for price in column(result, "hourlyPrice").values()]
        idle = 0 if by in ("nodeGroup", "zone", "node") else result["idlePrice"]

        assert money(*prices, idle) == money(result["hourlyPrice"])
        assert prices == sorted(prices, reverse=True)
        assert min([*prices, result["idlePrice"] or 0]) >= 0
        assert sum(column(result, "pods").values()) == len(holders)
        totals.add((result["hourlyPrice"], result["idlePrice"]))
    assert len(totals) == 1


@pytest.fixture
def command(tmp_path):
    """On a fleet of two equal snapshots, and one that is missing."""
    objects = [
        node("a"),
        having(pod("p", "a", "shop", cpu="2"), labels={"team": "=1+1"}),
        pod("p", "a", "cache", memory="8Gi"),
    ]
    (tmp_path / "saved").write_text(json.dumps({"kind": "List", "items": objects}))
    files = {"east": "saved", "west": "saved", "lost": "missing"}
    fleet = [{"name": name, "snapshot": file} for name, file in files.items()]
    (tmp_path / "settings").write_text(json.dumps({"clusters": fleet}))
    return lambda line: CliRunner().invoke(
        cli.main, [*line.split(), "--config", str(tmp_path / "settings")]
    )


def test_a_table_is_sorted_has_bars_and_marks_an_estimate(command):
    lines = command("usage --cluster east --sort-by memory").stdout.splitlines()

    assert "an estimated 0.1976 USD an hour, of which ~0.0988 (50%) is idle" in lines[0]
    assert [line.split()[0] for line in lines[3:6]] == ["cache", "shop", "(idle)"]
    assert lines[4].split()[-3:] == ["~0.0700", "███░░░░░", "35%"]


def test_a_fleets_table_sums_a_namespace_over_the_clusters_that_answered(command):
    done = command("usage --all-clusters")

    assert done.exit_code == 1
    assert "2 of 3 clusters  an estimated 0.3952 USD" in done.stdout
    assert ["shop", "2", "4", "0B", "~0.1400"] in [x.split()[:5] for x in done.stdout.splitlines()]


def test_csv_adds_up_keeps_text_as_text_and_names_a_failed_cluster(command):
    printed = command("usage --all-clusters --by label:team -o csv").stdout

    *rows, lost = sorted(csv.DictReader(printed.splitlines()), key=lambda row: row["Fault"])

    assert [row["Name"] for row in rows] == ["'=1+1", "(none)", "(idle)"] * 2
    assert sum(Decimal(row["Hourly price"]) for row in rows) == Decimal("0.3952")
    assert (rows[0]["CPU cores requested"], rows[0]["CPU cores used"]) == ("2", "")
    assert (lost["Cluster"], lost["Fault"]) == ("lost", "ClusterUnavailable")


def test_status_says_that_it_ignores_a_namespace_and_gives_programs_the_same(command):
    table, as_json = command("status --cluster east -n shop"), "status --cluster east -o json"

    assert table.exit_code == 0
    assert "east (all namespaces)" in table.stdout
    assert "fleetcrew usage -n shop" in table.stderr
    assert command(f"{as_json} -n shop").stdout == command(as_json).stdout
