import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fleetcrew
from tests.support.objects import deployment, node, pod
from tests.support.placing import fit, split
from tests.support.provision import HOSTNAME, instance_type, pool

CATALOG = [instance_type("four", 4, 0.25), instance_type("eight", 8, 0.4)]


def quota(namespace="default", spec=None, **hard):
    named = {"name": "team", "namespace": namespace}
    return {"kind": "ResourceQuota", "metadata": named, "spec": {"hard": hard} | (spec or {})}


@settings(max_examples=40)
@given(
    free=st.lists(st.integers(0, 9), max_size=4),
    cpus=st.integers(1, 9),
    replicas=st.integers(0, 30),
    allowed=st.integers(0, 30),
)
def test_it_agrees_with_estimate_and_accounts_for_every_replica(free, cpus, replicas, allowed):
    objects = [*(node(f"n{n}", cpu=room) for n, room in enumerate(free)), quota(pods=allowed)]
    needs = {"resourceRequest": {"cpu": cpus}, "namespace": "default"}
    estimated = fleetcrew.run("estimate", {"objects": objects, "replicaRequirements": needs})

    result = fit(deployment(replicas=replicas, cpu=cpus), *objects, pool(), instanceTypes=CATALOG)

    now, bought, unplaced = split(result)
    prices = {"four": 0.25, "eight": 0.4}
    assert now == min(replicas, estimated["maxReplicas"])
    assert unplaced.get("Quota", 0) == max(replicas - allowed, 0)
    assert now + bought + sum(unplaced.values()) == replicas
    assert result["totalPrice"] == pytest.approx(
        sum(prices[each["instanceType"]] * each["count"] for each in result["newNodes"])
    )


def test_a_running_pod_is_asked_about_as_a_new_one_beside_itself():
    running = pod("web-0", on="a", cpu="3") | {"status": {"phase": "Running"}}

    assert split(fit(running, running, node("a", cpu="7"), replicas=2)) == (1, 0, {"NoNodePool": 1})


def test_the_templates_labels_count_against_pods_that_are_already_there():
    apart = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "db"}}}
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    workload, old = deployment(replicas=3, spec={"affinity": rule}), pod("old", on="a")
    workload["spec"]["template"]["metadata"] = {"labels": {"app": "db"}}
    old["metadata"]["labels"] = {"app": "db"}
    nodes = [node(name, labels={HOSTNAME: name}) for name in "ab"]

    assert split(fit(workload, old, *nodes, pool(), instanceTypes=CATALOG)) == (1, 2, {})


def test_the_pods_of_a_job_carry_its_name_as_a_label():
    apart = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"job-name": "web"}}}
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    job = deployment(spec={"affinity": rule}) | {"apiVersion": "batch/v1", "kind": "Job"}

    result = fit(job, node("a", labels={HOSTNAME: "a"}), replicas=3)

    assert split(result) == (1, 0, {"NoNodePool": 2})


def test_a_node_that_is_not_there_yet_is_warned_of():
    claim = node("coming") | {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim"}

    [warning] = fit(deployment(replicas=3, cpu="1"), claim)["warnings"]

    assert "3 are on NodeClaims" in warning


def test_spot_is_bought_only_when_asked_for():
    spot = instance_type("spare", 4, 0.01)
    spot["offerings"][0]["Requirements"][1]["values"] = ["spot"]

    def price(catalog, **request):
        result = fit(deployment(cpu="1"), pool(), instanceTypes=catalog, **request)
        return result["totalPrice"], [entry["message"] for entry in result["unplaced"]]

    assert price([*CATALOG, spot]) == (0.25, [])
    assert price([*CATALOG, spot], capacityTypes=["on-demand", "spot"]) == (0.01, [])
    assert price([spot]) == (0, ["no NodePool allows any on-demand offering"])


@pytest.mark.parametrize(
    ("pools", "reason"),
    [([], "NoNodePool"), ([pool(replicas=2)], "NoNodePool"), ([pool()], "NoCatalog")],
)
def test_without_a_catalog_nothing_has_a_price(pools, reason):
    assert split(fit(deployment(cpu="1"), *pools)) == (0, 0, {reason: 1})


def test_only_the_quotas_of_its_namespace_and_priority_class_count():
    scope = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
    of_class = quota(spec={"scopeSelector": {"matchExpressions": [scope]}}, pods=1)
    objects = [node("a"), quota("other", pods=0), of_class]

    plain = fit(deployment(replicas=3), *objects)
    high = fit(deployment(replicas=3, spec={"priorityClassName": "high"}), *objects)

    assert (split(plain), split(high)) == ((3, 0, {}), (1, 0, {"Quota": 2}))
    assert high["unplaced"][0]["message"] == "quota team leaves room for 1, limited by pods"


@pytest.mark.parametrize(
    ("spec", "replicas"),
    [({}, 1), ({"parallelism": 0}, 0), ({"parallelism": 5, "completions": 2}, 2)],
)
def test_a_job_has_as_many_replicas_as_would_run_at_once(spec, replicas):
    template = deployment()["spec"]["template"]
    job = {"apiVersion": "batch/v1", "kind": "Job", "spec": spec | {"template": template}}

    assert fit(job, node("a"))["replicas"] == replicas


def test_what_the_answer_leaves_out_is_said():
    soft = [{"topologyKey": "rack", "whenUnsatisfiable": "ScheduleAnyway"}]
    workload = deployment(spec={"topologySpreadConstraints": soft}, cpu="4")

    result = fit(workload, node("a", cpu="4"), pod("waiting", cpu="4"))

    topics = ("pending pods (1)", "preferences of 1")
    assert split(result) == (1, 0, {})
    assert all(topic in text for topic, text in zip(topics, result["warnings"], strict=True))


@pytest.mark.parametrize(
    ("workload", "more", "words"),
    [
        (deployment(replicas=100_001), {}, "workload: has 100,001 replicas"),
        (deployment(), {"replicas": -1}, "replicas:"),
        (deployment(), {"capacityTypes": ["Spot"]}, "capacityTypes[0]"),
        (
            deployment(cpu="lots"),
            {},
            "workload.spec.template.spec: container 'app': cpu: 'lots' is not a quantity",
        ),
        (deployment(spec={"tolerations": "all"}), {}, "tolerations"),
        ({"kind": "Deployment"}, {}, "workload: needs `apiVersion`"),
    ],
)
def test_a_wrong_request_names_its_field(workload, more, words):
    with pytest.raises(fleetcrew.JobError) as failure:
        fit(workload, **more)

    assert failure.value.code == "InvalidRequest"
    assert words in str(failure.value)
