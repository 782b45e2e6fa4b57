"""Preferences are followed where that costs nothing, and named where they are not."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.placing import app, fit, host, labelled, provision, spread, term
from tests.support.provision import HOSTNAME, ZONE, instance_type, pool

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
CATALOG = [instance_type(f"c{n}", n, n / 2, zones="abc") for n in (2, 6)]


def softly_spread(name, key=ZONE):
    return spread(term(key, name, whenUnsatisfiable="ScheduleAnyway"))


def rather(kind, name, key):
    return {"affinity": {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": term(key, name)}]}}}


def favouring(**weights):
    def entry(zone):
        expression = {"key": ZONE, "operator": "In", "values": [zone]}
        return {"weight": weights[zone], "preference": {"matchExpressions": [expression]}}

    return {"affinity": {"nodeAffinity": {PREFERRED: list(map(entry, weights))}}}


def replicas(name, count, spec, cpu="2"):
    return [labelled(f"{name}-{n}", name, spec=spec, cpu=cpu) for n in range(count)]


def zones(plan, name):
    return sorted(n["zone"] for n in plan["nodes"] for pod in n["pods"] if f"/{name}-" in pod)


def test_three_small_nodes_in_three_zones_replace_one_of_the_same_price():
    plan = provision(pool(), *replicas("log", 3, softly_spread("log")), types=CATALOG)

    assert (zones(plan, "log"), plan["totalPrice"]) == (["a", "b", "c"], 3)
    assert plan["ignoredPreferences"] == []


def test_a_preference_that_would_cost_is_named_and_stops_no_other():
    dear = replicas("dear", 4, rather("podAntiAffinity", "dear", HOSTNAME), cpu="100m")
    free = replicas("log", 3, softly_spread("log"), cpu="1600m")

    plan = provision(pool(), *dear, *free, types=CATALOG)

    assert (zones(plan, "log"), plan["totalPrice"]) == (["a", "b", "c"], 3)
    assert {pod[:-2] for pod in plan["ignoredPreferences"]} == {"default/dear"}


def test_the_heaviest_node_affinity_and_a_pod_affinity_choose_the_zone():
    today = [host("full", "b", cpu="1"), labelled("db", "db", "full", cpu="1")]
    pods = replicas("near", 1, rather("podAffinity", "db", ZONE))

    plan = provision(pool(), *today, *pods, *replicas("c", 1, favouring(a=1, c=9)), types=CATALOG)

    assert (zones(plan, "near"), zones(plan, "c"), plan["ignoredPreferences"]) == (["b"], ["c"], [])


def test_todays_nodes_are_used_evenly_and_take_as_many_as_without_the_preference():
    nodes = [host(zone, zone, cpu="8") for zone in "abc"]

    plan = provision(*nodes, *replicas("log", 3, softly_spread("log")))
    crowded = fit(app(4, softly_spread("web"), cpu="2"), nodes[0], host("small", "b", cpu="1"))

    assert [len(node["pods"]) for node in plan["existingNodes"]] == [1, 1, 1]
    assert (crowded["onExistingNodes"], "preferences" in crowded["warnings"][0]) == (4, True)


def test_whole_nodes_of_a_large_plan_move_to_other_zones():
    plan = provision(pool(), *replicas("log", 4500, softly_spread("log"), "200m"), types=CATALOG)

    assert (Counter(zones(plan, "log")), plan["totalPrice"]) == (dict.fromkeys("abc", 1500), 450)


RULES = [
    lambda name: {},
    softly_spread,
    lambda name: softly_spread(name, HOSTNAME),
    lambda name: rather("podAntiAffinity", name, ZONE),
    lambda name: rather("podAffinity", "app0", HOSTNAME),
    lambda name: favouring(c=1),
]


@settings(max_examples=25)
@given(
    room=st.lists(st.integers(0, 5), max_size=2),
    workloads=st.lists(
        st.tuples(st.sampled_from(RULES), st.integers(1, 5), st.sampled_from(["500m", "2", "7"])),
        min_size=1,
        max_size=3,
    ),
    hard=st.integers(0, 4),
)
def test_preferences_change_neither_the_price_nor_who_runs(room, workloads, hard):
    def planned(rules_of):
        nodes = [host(f"n{n}", "ab"[n], cpu=cpus) for n, cpus in enumerate(room)]
        pods = replicas("hard", hard, spread(term(ZONE, "hard")), "1")
        for n, (rule, count, cpu) in enumerate(workloads):
            pods += replicas(f"app{n}", count, rules_of(rule, f"app{n}"), cpu)
        return provision(pool(), *nodes, *pods, types=CATALOG)

    plain, wishing = planned(lambda *_: {}), planned(lambda rule, name: rule(name))

    assert wishing["totalPrice"] <= plain["totalPrice"]
    assert wishing["summary"]["unschedulable"] == plain["summary"]["unschedulable"]


def test_replicas_on_one_new_node_do_not_meet_a_spread_over_hosts():
    plan = provision(pool(), *replicas("w", 2, softly_spread("w", HOSTNAME), "1"), types=CATALOG)

    assert (len(plan["nodes"]), plan["ignoredPreferences"]) == (1, ["default/w-0", "default/w-1"])
