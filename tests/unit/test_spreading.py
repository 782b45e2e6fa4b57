"""Plans for pods with rules, beside nodes that exist. An independent scheduler replays them."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.objects import pod
from tests.support.placing import apart, app, fit, host, labelled, provision, split, spread, term
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

CATALOG = [instance_type("four", 4, 1, zones="abc"), instance_type("sixteen", 16, 3, zones="abc")]


def priced(workload, *objects):
    return fit(workload, pool(), *objects, instanceTypes=CATALOG)


def test_a_zone_that_is_only_on_offer_is_no_domain():
    result = priced(app(6, spread(term(ZONE)), cpu="1"), host("a", "a"), host("b", "b"))

    assert (split(result), result["totalPrice"]) == ((6, 0, {}), 0)


def test_a_new_node_in_the_full_zone_lets_the_others_take_more():
    result = priced(app(8, spread(term(ZONE)), cpu="1"), host("a", "a"), host("b", "b", cpu="1"))

    assert (split(result), [n["zone"] for n in result["newNodes"]]) == ((3, 5, {}), ["b"])


def test_new_nodes_take_as_many_spread_pods_as_todays_have():
    nodes = [host(name, cpu="16") for name in "abc"]

    result = priced(app(80, spread(term(HOSTNAME)), cpu="1"), *nodes)

    assert (split(result), result["totalPrice"]) == ((48, 32, {}), 6)


def test_a_node_bought_for_another_pod_is_a_domain_too():
    tainted = {"requirements": [], "taints": [{"key": "gpu", "effect": "NoSchedule"}]}
    tainted["requirements"].append({"key": ZONE, "operator": "In", "values": ["c"]})
    in_a = {"requirements": [{"key": ZONE, "operator": "In", "values": ["a"]}]}
    pools = pool("gpu", template={"spec": tainted}), pool(template={"spec": in_a})
    trainer = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {ZONE: "c"}}
    workloads = [app(3, spread(term(ZONE))), app(1, trainer, name="trainer")]

    result = provision(*pools, types=CATALOG, manifests=workloads)

    assert [entry["reason"] for entry in result["unschedulable"]] == ["TopologyConflict"] * 2


RULES = {
    "none": lambda name: {},
    "zones": lambda name: spread(term(ZONE, name)),
    "hosts": lambda name: spread(term(HOSTNAME, name)),
    "both": lambda name: spread(term(ZONE, name), term(HOSTNAME, name)),
    "apart": lambda name: apart(term(HOSTNAME, name)),
    "zones apart": lambda name: spread(term(ZONE, name)) | apart(term(HOSTNAME, name)),
}


def replay(rule, zones, placed, wanted):
    """Put the wanted pods on their nodes while the rule allows any. Gives those that are left."""

    def allows(node):
        in_zone = Counter(dict.fromkeys(zones.values(), 0))
        for other, count in placed.items():
            in_zone[zones[other]] += count
        is_even = {
            "zones": in_zone[zones[node]] == min(in_zone.values()),
            "hosts": placed[node] == min(placed[other] for other in zones),
            "apart": not placed[node],
        }
        return all(is_even.get(part, True) for part in rule.replace("both", "zones hosts").split())

    # The node with the most pods still to come goes first, so that none is left behind.
    while node := next((n for n, _ in (+wanted).most_common() if allows(n)), None):
        placed[node] += 1
        wanted[node] -= 1
    return +wanted


@settings(max_examples=150)
@given(
    nodes=st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 8)), max_size=4),
    workloads=st.lists(
        st.tuples(st.sampled_from([*RULES]), st.integers(1, 14), st.integers(1, 3)),
        min_size=1,
        max_size=3,
    ),
)
def test_every_pod_of_a_plan_can_be_scheduled_when_all_its_nodes_arrive_at_once(nodes, workloads):
    cluster = [host(f"n{n}", zone, cpu=cpus) for n, (zone, cpus) in enumerate(nodes)]
    pods = [
        labelled(f"{name}-{n}", str(name), spec=RULES[rule](str(name)), cpu=cpus)
        for name, (rule, count, cpus) in enumerate(workloads)
        for n in range(count)
    ]

    today, plan = provision(*cluster, *pods), provision(pool(), *cluster, *pods, types=CATALOG)

    def by_node(result, name):
        lists = {n["name"]: n["pods"] for n in result["existingNodes"]}
        lists |= {f"new{number}": n["pods"] for number, n in enumerate(result["nodes"])}
        return Counter(
            n for n, pods in lists.items() for p in pods if p.startswith(f"default/{name}-")
        )

    zones = {f"n{n}": zone for n, (zone, _) in enumerate(nodes)}
    later = zones | {f"new{n}": each["zone"] for n, each in enumerate(plan["nodes"])}
    room = Counter({f"n{n}": cpus for n, (_, cpus) in enumerate(nodes)})
    room.update(
        {f"new{n}": 4 if each["price"] == 1 else 16 for n, each in enumerate(plan["nodes"])}
    )
    for name, (rule, _, cpus) in enumerate(workloads):
        placed, at_once, in_all = Counter(), by_node(today, name), by_node(plan, name)
        assert at_once <= in_all
        assert not replay(rule, zones, placed, at_once.copy())
        assert not replay(rule, later, placed, in_all - at_once)
        room.subtract({node: count * cpus for node, count in in_all.items()})
    assert min(room.values(), default=0) >= 0
    assert all(workloads[int(e["pod"][8])][0] in ("both", "hosts") for e in plan["unschedulable"])


def test_a_pod_that_could_go_anywhere_leaves_another_its_only_node():
    choosy = pod("b", spec={"nodeSelector": {"disk": "ssd"}}, cpu="1")
    only = host("n", labels={"disk": "ssd"}, cpu="1")

    plan = provision(only, pool(), pod("a", cpu="1"), choosy, types=CATALOG)

    assert plan["existingNodes"] == [{"name": "n", "pods": ["default/b"]}]
    assert plan["summary"]["onNewNodes"] == 1


def test_a_daemonset_in_the_manifests_counts_at_its_new_size():
    old, new = (app(1, None, "DaemonSet", "agent", cpu=cpu) for cpu in ("100m", "3"))
    running = pod("agent-x", "n", cpu="100m")
    running["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "agent"}]

    plan = provision(
        host("n"), old, running, pool(), types=CATALOG[:1], manifests=[new, app(6, cpu="1")]
    )

    assert (plan["summary"]["onExistingNodes"], plan["summary"]["newNodes"]) == (1, 5)
