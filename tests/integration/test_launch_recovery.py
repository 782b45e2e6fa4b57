"""Machines are bought once, counted and collected, whatever Redis, a Node or EC2 does."""

import csv
import io
import json

import pytest

from fleetcrew.providers.base import RetryableError
from fleetcrew.providers.ec2 import Ec2
from tests.support import processes
from tests.support.aws import LAUNCH_ID, account, moto_url  # noqa: F401
from tests.support.provision import pool
from tests.support.stepping import Stepper

# ruff: noqa: F811 - a fixture is imported by its name


def let_time_pass(steps):
    steps.sweep()
    steps.age_launches()
    steps.sweep()


def dump(redis):
    return {key: redis.execute_command("DUMP", key, NEVER_DECODE=True) for key in redis.scan_iter()}


def restore(redis, dumped):
    redis.flushall()
    for key, value in dumped.items():
        redis.restore(key, 600_000, value)


def on_create(monkeypatch, answer):
    """moto never refuses a fleet. `answer` may reply to an instance type in its place."""
    call = Ec2._call

    def answering(self, operation, **given):
        if operation != "create_fleet":
            return call(self, operation, **given)
        wanted = given["LaunchTemplateConfigs"][0]["Overrides"][0]["InstanceType"]
        return answer(wanted) or call(self, operation, **given)

    monkeypatch.setattr(Ec2, "_call", answering)


def test_pods_buy_nothing_more_until_their_whole_order_has_joined(scene, account):
    scene.pool()
    # Two nodes hold these only as 4+3+3 each, which placing them one by one does not find.
    scene.stuck_pods("a", "b", cpu="4")
    scene.stuck_pods("c", "d", "e", "f", cpu="3")
    steps = account.stepper([account.type(cpu=10)])
    assert len(steps.launch_all()) == 2
    assert steps.launch_all() == []

    first, second = account.running()
    account.join(first, cpu="10")
    steps.sweep()
    for name in "ab":
        scene.bind(name, first)
    assert steps.launch_all() == []

    account.join(second, cpu="10")
    steps.sweep()
    for name in "cde":
        scene.bind(name, second)
    let_time_pass(steps)
    assert [each.pods for each in steps.launch_all()] == [(f"default/{scene.name}-f",)]


def test_a_type_whose_node_did_not_take_its_pod_is_set_aside_for_longer_each_time(scene, account):
    scene.pool()
    scene.stuck_pods("x")
    steps, joined, delays = account.stepper(), set(), []

    for _ in range(2):
        assert steps.launch()
        [new] = account.running().keys() - joined
        joined.add(new)
        path = account.join(new, cpu="2")
        steps.sweep()
        assert steps.launch() is None
        let_time_pass(steps)
        assert steps.launch() is None
        [said] = (each for each in steps.plan().warnings if "set aside" in each)
        assert "m5.xlarge" in said
        assert f"{new} did not take default/{scene.name}-x" in said
        stored = scene.service.redis.client.hget(
            "fleetcrew:set-aside:east", "instanceType m5.xlarge"
        )
        delays.append(round(json.loads(stored)["until"] - json.loads(stored)["since"]))
        steps.age_set_aside()
        # The type is bought again only once no node shows that it is too small.
        assert steps.launch() is None
        scene.kube.patch(path, {"metadata": {"labels": {"node.kubernetes.io/instance-type": None}}})

    assert delays == [180, 360]


def test_a_refused_create_is_not_repeated_and_leaves_its_share_of_the_limit(
    scene, account, monkeypatch
):
    refusal = {"Errors": [{"ErrorCode": "InvalidFleetConfiguration"}]}
    on_create(monkeypatch, lambda wanted: wanted == "m5.xlarge" and refusal)
    scene.pool(limits={"cpu": "4"})
    scene.stuck_pods("x")
    steps = account.stepper([account.type(), account.type("c5.xlarge", price=2)])

    tried = [steps.launch().instance_type for _ in range(2)]

    assert tried == ["m5.xlarge", "c5.xlarge"]
    assert [each["InstanceType"] for each in account.running().values()] == ["c5.xlarge"]
    assert any("InvalidFleetConfiguration" in each for each in steps.plan().warnings)


def test_a_reservation_ends_when_no_machine_is_found_and_one_that_comes_later_is_deleted(
    scene, account, monkeypatch
):
    def time_out(_):
        raise RetryableError("no answer")

    scene.pool(limits={"cpu": "4"})
    scene.stuck_pods("x")
    steps = account.stepper()
    with monkeypatch.context() as patch:
        on_create(patch, time_out)
        unanswered = steps.launch()
    let_time_pass(steps)

    steps.launch()
    [bought] = account.running()
    account.join(account.start({LAUNCH_ID: unanswered.id}))
    steps.sweep()

    assert (list(account.running()), scene.nodes()) == ([bought], [])


@pytest.mark.parametrize("loss", ["emptied", "rolled back"])
def test_machines_that_redis_has_lost_are_counted_labelled_and_collected(scene, account, loss):
    scene.pool(limits={"cpu": "8"})
    steps, redis = account.stepper(), scene.service.redis.client
    scene.stuck_pods("a")
    steps.launch()
    before = dump(redis)
    scene.stuck_pods("b", "c", "d")
    steps.launch()
    silent, joining = account.running()

    restore(redis, before if loss == "rolled back" else {})
    steps.launch_all()

    assert list(account.running()) == [silent, joining]
    account.join(joining)
    let_time_pass(steps)
    [node] = scene.nodes()
    assert node["metadata"]["labels"]["karpenter.sh/initialized"] == "true"
    assert (node["spec"].get("taints"), list(account.running())) == (None, [joining])


def test_an_order_that_comes_back_with_redis_counts_the_machines_bought_since(scene, account):
    scene.pool(limits={"cpu": "4"})
    scene.stuck_pods("x")
    steps, redis = account.stepper(), scene.service.redis.client
    earlier = steps.order()
    before = dump(redis)
    redis.flushall()
    steps.launch()
    bought = list(account.running())

    restore(redis, before)
    steps.drain(earlier)

    assert (len(bought), list(account.running())) == (1, bought)


def test_the_machine_of_a_deleted_node_is_collected_unless_its_kubelet_comes_back(
    scene, kube, account
):
    scene.pool()
    scene.stuck_pods("x", "y", "z")
    steps = account.stepper()
    steps.launch_all()
    deleted, repaired, kept = account.running()
    paths = [account.join(each) for each in (deleted, repaired, kept)]
    steps.sweep()
    steps.sweep()
    scene.delete_pods()

    for path in paths[:2]:
        kube.call("DELETE", path)
    kube.patch(paths[2], {"metadata": {"labels": {LAUNCH_ID: None}}})
    steps.sweep()
    account.join(repaired, taints=())
    let_time_pass(steps)

    assert list(account.running()) == [repaired, kept]
    is_ours = {n["metadata"]["name"]: LAUNCH_ID in n["metadata"]["labels"] for n in scene.nodes()}
    assert is_ours == {repaired: True, kept: False}
    kube.patch(f"/apis/karpenter.sh/v1/nodepools/{scene.name}", {"spec": {"limits": {"cpu": "12"}}})
    scene.stuck_pods("p", "q", "r", "s")
    steps.launch_all()
    assert len(account.running()) == 3, "each of the others counts once"


def test_only_machines_that_are_known_to_be_this_clusters_are_touched(scene, kube, account):
    scene.pool()
    scene.stuck_pods("x")
    steps = account.stepper()
    steps.launch()
    [(ours, described)] = account.running().items()
    tags = {tag["Key"]: tag["Value"] for tag in described["Tags"] if "fleetcrew" in tag["Key"]}
    others = [
        account.start(tags | {LAUNCH_ID: "1a", "fleetcrew.io/cluster": "east/another-template"}),
        account.start({LAUNCH_ID: "2b"}),  # as the first release tags them, for any cluster
        unmarked := account.start({LAUNCH_ID: "3c"}),
    ]
    account.join(unmarked)
    # Neither may stop the sweep.
    kube.create(pool("broken", weight=1000))
    kube.patch(
        f"/api/v1/nodes/{unmarked}",
        {"metadata": {"annotations": {"fleetcrew.io/cordoned-at": "yesterday"}}},
    )

    let_time_pass(steps)

    assert set(account.running()) == set(others), f"only {ours}, which never joined, goes"
    assert [node["metadata"]["labels"][LAUNCH_ID] for node in scene.nodes()] == ["3c"]


def test_a_broken_catalog_keeps_no_node_from_registering(scene, account):
    scene.pool()
    scene.stuck_pods("x")
    steps = account.stepper()
    steps.launch()
    (scene.folder / "catalog.json").write_text("[7]")

    account.join(*account.running())
    steps.sweep()

    assert len(scene.nodes()) == 1


def test_the_route_and_the_command_list_the_machines_of_a_tokens_clusters(scene):
    tokens = [
        {"name": name, "tokenFile": name, "scopes": ["plan"], "clusters": [name]}
        for name in ("east", "west")
    ]
    for token in tokens:
        (scene.folder / token["name"]).write_text(f"of-{token['name']}")
    scene.pool()
    scene.stuck_pods("x")
    scene.configure()
    service, steps = scene.service, Stepper(scene)
    launch = steps.launch()
    service.redis.client.flushall()
    steps.sweep()
    written = json.loads(service.config.read_text())
    written["clusters"].append(written["clusters"][0] | {"name": "west"})
    service.config.write_text(json.dumps(written | {"tokens": tokens}))
    service.start_gateway()

    def get(token, query=""):
        return service.http("GET", f"/v1/launches{query}", token=token)

    def command(*arguments):
        login = {"FLEETCREW_GATEWAY": service.url, "FLEETCREW_TOKEN": "of-east"}
        return processes.fleetcrew("launches", *arguments, **login)

    assert get("of-east").status == 200
    [listed] = get("of-east").json()["launches"]
    assert (listed["id"], listed["state"], listed["price"]) == (launch.id, "Initialized", 1)
    assert (listed["node"], listed["cluster"]) == (launch.name, "east")
    assert 0 <= listed["ageSeconds"] < 240
    assert get("of-west").json() == {"launches": [], "setAside": [], "currency": "USD"}
    assert (get("of-west", "?cluster=east").status, get(None).status) == (403, 401)
    assert "1 machine, for 1.0000 USD an hour." in command().stdout
    [row] = csv.DictReader(io.StringIO(command("-o", "csv").stdout))
    assert (row["Node"], row["State"], float(row["Hourly"])) == (launch.name, "Initialized", 1)
    refused = command("--cluster", "west")
    assert (bool(refused.returncode), refused.stdout) == (True, "")
