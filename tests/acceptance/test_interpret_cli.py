import json

import yaml

from tests.support.processes import ROOT, fleetcrew
from tests.support.scripts import customization

INTERPRETERS = ROOT / "config/interpreters"
POOL = ROOT / "config/examples/workerpool.yaml"
SNAPSHOT = ROOT / "config/examples/snapshot.yaml"
CACHE = {
    "apiVersion": "storage.example/v1",
    "kind": "Cache",
    "spec": {"shards": 3, "shardSize": "1Gi"},
}


def interpret(operation, *arguments, subject=None):
    stdin = json.dumps(subject).encode()
    done = fleetcrew(
        "interpret", "-f", INTERPRETERS, "--operation", operation, *arguments, stdin=stdin
    )
    assert done.returncode == 0, done.stderr
    return yaml.safe_load(done.stdout)


def test_the_flags_of_karmadactl_drive_the_example_customizations(tmp_path):
    (tmp_path / "seen.json").write_text(json.dumps(CACHE | {"spec": {"endpoint": "e"}}))
    members = [{"clusterName": name, "status": {"used": "512Mi"}} for name in "ab"]
    (tmp_path / "members.yaml").write_text(yaml.safe_dump_all(members))
    piped = ("--desired-file", "-")

    assert interpret("interprethealth", "--observed-file", POOL) == {"healthy": False}
    assert (
        interpret("InterpretDependency", "--desired-file", POOL)["dependencies"][0]["name"]
        == "bucket-login"
    )
    assert (
        interpret("reviseReplica", "--desired-file", POOL, "--desired-replica", 0)["object"][
            "spec"
        ]["workers"]
        == 0
    )
    shard, _ = interpret("InterpretComponent", *piped, subject=CACHE)["components"]
    assert shard["replicaRequirements"] == {"resourceRequest": {"memory": "1280Mi"}}
    retained = interpret("Retain", *piped, "--observed-file", tmp_path / "seen.json", subject=CACHE)
    assert retained["object"]["spec"] == CACHE["spec"] | {"endpoint": "e"}
    summed = interpret(
        "AggregateStatus", *piped, "--status-file", tmp_path / "members.yaml", subject=CACHE
    )
    assert summed["object"]["status"] == {"used": "1Gi"}


def test_an_object_can_be_named_in_a_cluster():
    named = ("compute.example/v1/WorkerPool/encoders", "-n", "media", "--snapshot", POOL)

    assert interpret("InterpretReplica", *named)["replicas"] == 4


def test_an_empty_file_or_an_unknown_cluster_is_refused():
    retain = ("interpret", "-f", INTERPRETERS, "--operation", "Retain", "--desired-file", POOL)

    assert "is empty" in fleetcrew(*retain, "--observed-file", "-").stderr
    assert (
        "not in the fleet" in fleetcrew(*retain, "--observed-file", POOL, "--cluster", "x").stderr
    )


def test_check_compiles_every_script_and_runs_none():
    endless, broken = (
        customization("Retain", "while true do end", "a"),
        customization("Retain", "\nif", "b"),
    )

    done = fleetcrew(
        "interpret", "--check", "-f", "-", stdin=yaml.safe_dump_all([endless, broken]).encode()
    )

    assert done.returncode == 1
    assert [line.split()[2] for line in done.stdout.splitlines()[1:]] == ["ok", "luaScript:2:"]
    assert (
        fleetcrew("interpret", "--check", "--config", ROOT / "config/fleetcrew.yaml").returncode
        == 0
    )


def test_estimate_takes_a_kind_that_a_customization_explains():
    arguments = ("estimate", "--snapshot", SNAPSHOT, "-f")
    both = (INTERPRETERS / "workerpool.yaml").read_bytes() + b"---\n" + POOL.read_bytes()

    configured = fleetcrew(*arguments, POOL, "--config", ROOT / "config/fleetcrew.yaml")

    assert "room for 6 more replicas of WorkerPool encoders" in configured.stdout
    assert fleetcrew(*arguments, "-", stdin=both).stdout == configured.stdout
    in_k8s_group = both.replace(b"compute.example", b"compute.k8s.io")
    assert fleetcrew(*arguments, "-", stdin=in_k8s_group).stdout == configured.stdout
    assert "a customization explains" in fleetcrew(*arguments, POOL).stderr
