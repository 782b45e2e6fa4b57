"""The next action of a drain, for what a cluster shows."""

import pytest
from msgspec.structs import replace

from fleetcrew.jobs.consolidate import drain as states
from fleetcrew.jobs.consolidate.drain import Action, Drain, Seen
from fleetcrew.jobs.consolidate.keeping import Keeping
from fleetcrew.jobs.consolidate.request import ConsolidateRequest
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.model.owners import Owners
from fleetcrew.model.snapshot import Snapshot
from fleetcrew.model.view import ClusterView
from fleetcrew.planning.pools import NODE_POOL, NodePool
from fleetcrew.scheduling.disruption import Budgets
from tests.support.placing import host, replica
from tests.support.provision import pool

NOW = 1_800_000_000
NO_PLAN = ConsolidateResult(
    current_price=0, planned_price=0, price_source=None, evictions=0, steps=[], kept=[], warnings=[]
)
CORDONED = Drain(job="j", first_plan=NO_PLAN, stage="Cordoning", since=NOW - 9, nodes={"old": ""})


def pods(old, other=0, unready=0, name="web", **options):
    made = []
    for number, on in enumerate(["old"] * old + ["other"] * (other + unready)):
        pod = replica(f"{name}-{number}", on, **options)
        pod["metadata"]["uid"] = pod["metadata"]["name"]
        pod["status"]["conditions"] = [{"type": "Ready", "status": str(number < old + other)}]
        made.append(pod)
    return made


def seen(listed, *, launches=(), budgets=(), now=NOW, **request):
    labels = {"karpenter.sh/nodepool": "main", "karpenter.sh/initialized": "true"}
    old = host("old", labels=labels) | {"spec": {"unschedulable": True}}
    old["metadata"]["annotations"] = {"fleetcrew.io/cordoned-at": "2027-01-01T00:00:00Z"}
    opted_in = pool(disruption={"budgets": list(budgets)})
    opted_in["metadata"]["annotations"] = {"fleetcrew.io/launch": "true"}
    source = Snapshot([old, host("other", labels=labels), opted_in, *listed])
    keeping = Keeping(
        request=ConsolidateRequest.model_validate({"cluster": "east", "mode": "Drain"} | request),
        view=(view := ClusterView.read(source)),
        pools={"main": source.objects(NODE_POOL, NodePool)[0]},
        budgets=Budgets([]),
        owners=Owners(),
        now=now,
    )
    return Seen(
        now=now,
        halt="",
        launches={each.id: each for each in launches},
        nodes={"old": view.nodes[0]},
        cluster=lambda: keeping,
        why_not_movable=lambda: None,
        asked=set(),
    )


def look(drain, shown):
    while (step := states.next_action(drain, shown)) and step.action is not Action.RELEASE:
        drain = step.then
        if step.pod:
            shown.asked.add(step.pod.uid)
    return drain


@pytest.mark.parametrize(
    ("listed", "request_", "evicted"),
    [
        (pods(12), {}, 3),
        (pods(10, unready=2), {}, 1),
        (pods(2), {}, 1),
        (pods(1), {}, 0),
        (pods(1), {"evictOnlyReplicas": True}, 1),
        (pods(12), {"maxEvictions": 2}, 2),
        (pods(12, kind="StatefulSet"), {}, 1),
        (pods(1, 1, unready=1, kind="StatefulSet"), {}, 0),
    ],
)
def test_only_so_many_pods_are_away_until_others_are_ready(listed, request_, evicted):
    first = look(CORDONED, seen(listed, **request_))
    second = look(first, seen(listed, **request_))

    assert (first.stage, len(first.evicted)) == ("Evicting", evicted)
    assert second == first


def test_a_pod_that_comes_in_spite_of_the_cordon_stops_the_drain():
    evicting = look(CORDONED, seen(pods(4)))

    stopped = look(evicting, seen([*pods(4), *pods(1, name="late")]))

    assert stopped.message == "default/late-0 has come to old in spite of the cordon"
    assert stopped.spared_until > NOW


def test_a_node_that_is_launched_for_a_replacement_stops_the_drain():
    sizes = dict.fromkeys(("labels", "capacity", "allocatable", "limits"), {})  # noqa: RUF024
    launch = Launch(
        id="a",
        state="Launched",
        pool="main",
        instance_type="t",
        taints=(),
        startup_taints=(),
        planned_at=NOW,
        **sizes,
    )
    evicting = look(CORDONED, seen(pods(4)))

    stopped = look(evicting, seen(pods(4), launches=[replace(launch, pods=("default/web-3",))]))

    assert stopped.message.startswith("another node had to be launched")


def test_a_pools_budget_that_closes_stops_the_drain():
    closed = {"nodes": "0", "reasons": ["Underutilized"], "schedule": "0 * * * *", "duration": "2h"}

    stopped = look(CORDONED, seen(pods(4), budgets=[closed]))

    assert (stopped.stage, stopped.evicted) == ("Stopping", ())


def test_asking_for_the_same_pod_again_is_no_progress():
    drain = look(CORDONED, seen(pods(4)))

    for minutes in range(1, 22):
        drain = look(drain, seen(pods(4), now=NOW + 60 * minutes))

    assert (drain.stage, drain.message) == ("Stopping", "it made no progress while evicting")


def test_a_node_is_kept_if_a_pod_would_come_back_to_it():
    shown = seen(pods(4, spec={"tolerations": [{"operator": "Exists"}]}))

    assert "tolerates a cordon" in shown.cluster().why_pods_stay(shown.cluster().view.pods).message
