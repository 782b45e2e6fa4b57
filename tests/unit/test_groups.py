import csv
import json

import msgspec
import pytest
from click.testing import CliRunner

import fleetcrew
from fleetcrew.cli import fit as fit_command
from fleetcrew.cli import provision as provision_command
from fleetcrew.gateway.page import results
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.jobs.provision.request import ProvisionRequest
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.runs.context import Context
from fleetcrew.runs.provision import plan
from fleetcrew.settings import Settings
from tests.support.objects import pod
from tests.support.placing import apart, app, fit, host, named, provision, split, spread, term
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

GROUP, TYPE = "eks.amazonaws.com/nodegroup", "node.kubernetes.io/instance-type"
KARPENTERS = {"karpenter.sh/nodepool": "main", "karpenter.sh/initialized": "true"}
SPOT = {"eks.amazonaws.com/capacityType": "SPOT"}
BY_RATES = 4 * 0.035 + 16 * 0.0036


def full(name, zone="a", labels=None, group="general", taints=(), cpu="4", **more):
    """A node, and a pod that takes all of its CPU."""
    labels = {TYPE: f"m{cpu}", **({GROUP: group} if group else {}), **(labels or {})}
    spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
    return [host(name, zone, labels, cpu=cpu, spec=spec, **more), pod(f"on-{name}", name, cpu=cpu)]


def added(result, *keys):
    grown = result["ifGrown"] or {"newNodes": []}
    return [tuple(each[key] for key in (*keys, "count")) for each in grown["newNodes"]]


def test_a_full_group_is_priced_by_rates_and_nothing_counts_as_bought():
    result = fit(app(3, cpu="2"), *full("n1"))

    assert split(result) == (0, 0, {"NoNodePool": 3})
    assert (result["totalPrice"], result["priceSource"]) == (0, "rates")
    assert added(result, "nodePool", "instanceType", "zone") == [("general", "m4", "a", 2)]
    assert result["ifGrown"]["totalPrice"] == pytest.approx(2 * BY_RATES)


def test_a_catalog_prices_the_type_that_it_knows():
    result = fit(app(1, cpu="2"), *full("n1"), instanceTypes=[instance_type("m4", 4, 0.5)])

    assert (result["ifGrown"]["totalPrice"], result["priceSource"]) == (0.5, "catalog")


@pytest.mark.parametrize(
    ("taint", "grows"),
    [
        ("node.kubernetes.io/unschedulable", True),
        ("node.kubernetes.io/not-ready", True),
        ("ToBeDeletedByClusterAutoscaler", True),
        ("karpenter.sh/disrupted", True),
        ("dedicated", False),
    ],
)
def test_only_lasting_taints_keep_pods_off_a_new_node(taint, grows):
    assert bool(added(fit(app(1, cpu="2"), *full("n1", taints=[taint])))) == grows


def test_nodes_of_one_type_but_no_group_keep_their_own_taints():
    nodes = [*full("n1", group=None, taints=["red"]), *full("n2", group=None, taints=["blue"])]

    assert not added(fit(app(1, cpu="2"), *nodes))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"team": "shop"}, [("a", 1)]),
        ({"topology.k8s.aws/zone-id": "az2"}, [("b", 1)]),
        ({"by-hand": "yes"}, []),
        ({HOSTNAME: "n1"}, []),
        ({"topology.topolvm.io/node": "n1"}, []),
    ],
)
def test_a_new_node_has_only_the_labels_of_its_group_and_zone(selector, expected):
    own = {"by-hand": "yes", "topology.topolvm.io/node": "n1", "topology.k8s.aws/zone-id": "az1"}
    first = full("n1", "a", {"team": "shop", **own})
    second = full("n2", "b", {"team": "shop", "topology.k8s.aws/zone-id": "az2"}, cpu="8")

    result = fit(app(1, {"nodeSelector": selector}, cpu="2"), *first, *second)

    assert added(result, "zone") == expected


@pytest.mark.parametrize(
    "labels",
    [
        {"node-role.kubernetes.io/control-plane": ""},
        {"eks.amazonaws.com/compute-type": "fargate"},
        {"type": "virtual-kubelet"},
    ],
)
def test_some_nodes_never_grow(labels):
    result = fit(app(1, cpu="2"), *full("n1", labels=labels))

    assert (result["ifGrown"], result["priceSource"]) == (None, None)


def test_a_mixed_group_offers_each_type_and_spot_only_where_it_is_wanted_or_needed():
    nodes = [*full("n1"), *full("n2", labels=SPOT, cpu="8")]

    def chosen(cpu, **request):
        return added(fit(app(1, cpu=cpu), *nodes, **request), "instanceType", "capacityType")

    assert chosen("2") == [("m4", "on-demand", 1)]
    assert chosen("6") == chosen("2", capacityTypes=["spot", "on-demand"]) == [("m8", "spot", 1)]
    assert chosen("6", capacityTypes=["on-demand"]) == []


@pytest.mark.parametrize("owner", ["DaemonSet", "Node"])
def test_daemon_sets_and_static_pods_take_their_room(owner):
    agent = pod("agent", "n1", cpu="100m")
    agent["metadata"]["ownerReferences"] = [{"kind": owner, "name": "agent"}]

    assert added(fit(app(4, cpu="2"), *full("n1"), agent)) == [(4,)]


def test_a_new_node_attaches_as_many_volumes_as_its_groups_nodes():
    limit = named("CSINode", "n1", spec={"drivers": [{"name": "ebs", "allocatable": {"count": 2}}]})
    disks = named("StorageClass", "gp", provisioner="ebs", volumeBindingMode="WaitForFirstConsumer")
    claims = [{"metadata": {"name": "data"}, "spec": {"storageClassName": "gp"}}]
    database = app(6, kind="StatefulSet", outer={"volumeClaimTemplates": claims}, cpu="100m")

    assert added(fit(database, *full("n1"), limit, disks)) == [(3,)]


def test_a_pools_limits_bind_its_own_nodes_but_no_group_of_the_same_name():
    limited, workload = pool(limits={"cpu": "12"}), app(10, cpu="4")

    own = fit(workload, limited, *full("n1", labels=KARPENTERS, group=None))
    namesake = fit(workload, limited, *full("n1", group="main"))

    assert split(own) == (0, 0, {"NoCatalog": 10})
    assert (own["ifGrown"]["replicas"], added(own, "nodePool")) == (2, [("main", 2)])
    assert added(namesake) == [(10,)]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_growth_comes_on_top_of_what_the_pools_buy(kind):
    catalog = [instance_type("big", 8, 0.1)]
    cluster = [pool(limits={"cpu": "8"}), *full("n1")]

    result = fit(app(5, kind=kind, cpu="3"), *cluster, instanceTypes=catalog)

    assert split(result) == (0, 2, {"LimitExceeded": 3})
    assert (result["totalPrice"], result["ifGrown"]["replicas"]) == (0.1, 3)
    assert added(result, "nodePool") == [("general", 3)]


def test_growing_one_zone_lets_a_spread_use_the_room_of_another():
    roomy = host("n2", "b", {GROUP: "other"}, cpu="64")

    result = fit(app(6, spread(term(ZONE)), cpu="2"), *full("n1"), roomy)

    assert (result["onExistingNodes"], result["ifGrown"]["replicas"]) == (1, 5)
    assert added(result, "zone") == [("a", 2)]


def test_pods_that_the_pools_place_count_for_the_rules_of_the_rest():
    cluster = [pool(), *full("n1", "a"), *full("n2", "b")]
    catalog = [instance_type("big", 8, 0.1)]

    result = fit(app(3, apart(term(ZONE)), cpu="1"), *cluster, instanceTypes=catalog)

    assert (result["onNewNodes"], result["ifGrown"]["replicas"]) == (1, 1)
    assert added(result, "zone") == [("b", 1)]


def test_provision_says_what_is_missing_and_what_growth_costs():
    result = provision(pool(), *full("n1"), pod("waits", cpu="2"))

    assert [each["reason"] for each in result["unschedulable"]] == ["NoNodePool"]
    assert "no catalog" in result["unschedulable"][0]["message"]
    assert (result["nodes"], added(result, "nodePool")) == ([], [("general", 1)])


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    saved = {
        "a-stuck": full("n1", taints=["dedicated"]),
        "b-dear": full("n1", cpu="8"),
        "c-cheap": [*full("n1"), pod("waits", cpu="2")],
        "d-roomy": [host("n1")],
    }
    for name, objects in {**saved, "app": app(1, cpu="2")}.items():
        (tmp_path / name).write_text(json.dumps(objects))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLEETCREW_CONFIG", str(tmp_path / "settings"))

    def run(command, *arguments, **settings):
        clusters = [{"name": name, "snapshot": name} for name in saved]
        (tmp_path / "settings").write_text(json.dumps({"clusters": clusters, **settings}))
        return CliRunner().invoke(command.command, arguments, catch_exceptions=False).stdout

    return run


def test_a_fleet_is_ranked_with_its_growth_and_no_unknown_price_is_zero(fleet):
    asked = fit_command, "-f", "app", "--all-clusters"

    rows = list(csv.DictReader(fleet(*asked, "-o", "csv").splitlines()))

    assert [(r["Cluster"], r["Hourly"], r["Hourly if grown"], r["Price source"]) for r in rows] == [
        ("d-roomy", "0.0", "", ""),
        ("c-cheap", "", "0.1976", "rates"),
        ("b-dear", "", "0.3376", "rates"),
        ("a-stuck", "", "", ""),
    ]
    assert "~0.1976 1 x m4 USD rates (estimate)" in " ".join(fleet(*asked).split())


@pytest.mark.parametrize(
    "asked",
    [
        (fit_command, "-f", "app", "--cluster", "c-cheap"),
        (provision_command, "--cluster", "c-cheap"),
        (provision_command, "--snapshot", "c-cheap"),
    ],
)
def test_one_clusters_table_gives_an_estimate_without_a_catalog(fleet, asked):
    shown = fleet(*asked)

    assert "grew by 1 node, 1 more would run, for an estimated 0.1976 USD an hour." in shown
    assert "0.0000" not in shown


def test_rates_in_dollars_are_not_passed_off_as_another_currency(fleet):
    shown = fleet(fit_command, "-f", "app", "--cluster", "c-cheap", currency="EUR")

    assert "Nodes of general have no price in EUR" in shown
    assert "0.1976" not in shown


@pytest.mark.parametrize(("kind", "shape"), [("fit", FitResult), ("provision", ProvisionResult)])
def test_the_page_tells_of_growth_and_still_reads_a_result_without_it(kind, shape):
    asked = {"workload": app(1, cpu="2")} if kind == "fit" else {"instanceTypes": []}
    result = fleetcrew.run(kind, {"objects": [*full("n1"), pod("waits", cpu="2")], **asked})
    earlier = {k: v for k, v in result.items() if k not in ("ifGrown", "priceSource", "currency")}

    new, old = (results.BY_KIND[kind][1](msgspec.convert(r, shape)) for r in (result, earlier))

    assert "for an estimated 0.1976 USD an hour." in new.headline
    assert "an hour" not in old.headline


@pytest.mark.parametrize("mode", ["Plan", "Launch"])
def test_a_launch_does_not_look_at_groups(tmp_path, mode):
    (saved := tmp_path / "saved").write_text(json.dumps([*full("n1"), pod("waits", cpu="2")]))
    settings = Settings.model_validate({"clusters": [{"name": "east", "snapshot": str(saved)}]})

    result, offers = plan(ProvisionRequest(cluster="east", mode=mode), Context(settings))

    assert not result.nodes
    assert not offers.of_groups
    assert (result.if_grown is None) == (mode == "Launch")
