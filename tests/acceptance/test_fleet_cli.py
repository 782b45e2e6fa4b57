import csv
import json

import pytest

from tests.support.kube import write_kubeconfig
from tests.support.objects import deployment, node, pod
from tests.support.processes import fleetcrew
from tests.support.provision import instance_type, pool
from tests.support.terminal import on_a_terminal

# The last counts percents of a GPU.
TWO_GPUS = {"amd.com/gpu": 1, "gpu.intel.com/i915": 1, "koordinator.sh/gpu": 100}


@pytest.fixture
def fleet(tmp_path):
    """Runs a command on three saved clusters."""
    saved = {
        "cheap": ([node("a", cpu="2"), pool()], "prod", 0.1),
        "bare": ([node("a", cpu="3", **TWO_GPUS)], "dev", 0.1),
        "a-dear": ([node("a", cpu="2"), pool(), pod("p", on="a", cpu="250m")], "prod", 0.9),
    }
    clusters = []
    for name, (objects, environment, price) in saved.items():
        (tmp_path / name).write_text(json.dumps(objects))
        (tmp_path / f"{name}.types").write_text(json.dumps([instance_type("=1+1", 8, price)]))
        files = {"snapshot": name, "instanceTypes": f"{name}.types"}
        clusters.append({"name": name, "labels": {"env": environment}} | files)
    (tmp_path / "settings").write_text(json.dumps({"clusters": clusters}))
    (tmp_path / "app").write_text(json.dumps(deployment(cpu="1")))

    def run(*arguments, **options):
        return fleetcrew(*arguments, cwd=tmp_path, FLEETCREW_CONFIG="settings", **options)

    return run


def rows(done):
    return {row["Cluster"]: row for row in csv.DictReader(done.stdout.splitlines())}


def test_fit_ranks_by_unplaced_replicas_and_then_by_price(fleet):
    done = fleet("fit", "-f", "app", "--replicas", "6", "--all-clusters")

    assert done.returncode == 0
    assert [line.split()[:5] for line in done.stdout.splitlines()[1:]] == [
        ["cheap", "2", "4", "0", "0.1000"],
        ["a-dear", "1", "5", "0", "0.9000"],
        ["bare", "3", "0", "3", "-"],
    ]


@pytest.mark.parametrize(
    "command", ["status", "estimate -f app", "hints -f app", "evict", "provision", "fit -f app"]
)
def test_a_selector_gives_the_rows_that_each_cluster_gives_alone(fleet, command):
    asked = (*command.split(), "-o", "csv")

    selected = rows(fleet(*asked, "--cluster-selector", "env=prod"))

    assert list(selected) == ["a-dear", "cheap"]
    assert rows(fleet(*asked, "--cluster", "cheap")) == {"cheap": selected["cheap"]}
    table = fleet(*command.split(), "--cluster-selector", "env=prod").stdout
    assert [line.split()[0] for line in table.splitlines()[-2:]] == list(selected)


def test_interpret_shows_each_clusters_answer_or_fault(fleet):
    done = fleet("interpret", "v1/Pod/p", "--operation", "InterpretReplica", "--all-clusters")

    first, second, _ = done.stdout.split("== ")[1:]
    assert (done.returncode, "cpu: 250m" in first, "there is no" in second) == (1, True, True)


def test_csv_has_exact_numbers_in_base_units(fleet):
    found = rows(fleet("status", "--all-clusters", "-o", "csv"))

    assert found["a-dear"]["CPU cores requested"] == "0.25"
    assert found["a-dear"]["Memory bytes allocatable"] == str(16 << 30)
    assert [row["GPUs allocatable"] for row in found.values()] == ["0", "2", "0"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=HYPERLINK(1)", "'=HYPERLINK(1)"),
        (" @x", "' @x"),
        ("a;-1+1", "a;'-1+1"),
        ('a,"b"\n=c', 'a,"b"\\n=c'),
    ],
)
def test_no_text_in_csv_becomes_a_formula_or_another_cell(tmp_path, name, cell):
    config = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", {}, context=name)

    done = fleetcrew("status", "-o", "csv", KUBECONFIG=config)

    assert (done.returncode, list(rows(done))) == (1, [cell])


def test_a_narrow_terminal_shows_a_context_whole_and_under_its_own_name(tmp_path):
    arn = "arn:aws:eks:eu-central-1:111122223333:cluster/payments-production-blue"
    config = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", {}, context=arn)

    _, drawn = on_a_terminal("status", "--all-clusters", columns=80, KUBECONFIG=config, NO_COLOR=1)

    assert f"{arn}  NotReady  ClusterNotReachable" in drawn


def test_a_fleet_is_asked_about_one_namespace_and_says_so_if_a_context_has_its_own(tmp_path):
    config = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", {})
    config.write_text(config.read_text().replace('"user": "test"}', '"namespace": "shop"}'))

    def warnings(*more):
        asked = ("estimate", "-f", "-", "--all-clusters", *more)
        return fleetcrew(*asked, stdin=json.dumps(deployment()).encode(), KUBECONFIG=config).stderr

    assert ("test set another; give -n" in warnings(), warnings("-n", "shop")) == (True, "")


def test_an_empty_fleet_is_never_silent(fleet):
    unmatched = fleet("status", "--cluster-selector", "env=test", "-o", "json")
    nowhere = fleetcrew("status", "--all-clusters")

    assert (unmatched.returncode, json.loads(unmatched.stdout)) == (0, {"clusters": []})
    assert "no cluster matches" in unmatched.stderr
    assert (nowhere.returncode, "--kubeconfig" in nowhere.stderr) == (2, True)


def test_no_color_leaves_a_terminal_without_colours(fleet, tmp_path):
    asked = ("--config", tmp_path / "settings", "status", "--all-clusters")

    _, coloured = on_a_terminal(*asked, columns=80)
    _, plain = on_a_terminal(*asked, columns=80, NO_COLOR=1)

    table = plain[plain.index("Cluster") :]
    assert ("\x1b[32m" in coloured, "\x1b" in table) == (True, False)
    assert len(table.splitlines()) == 4


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("fi", ["plain,fit"]),
        ("status --all", ["plain,--all-clusters"]),
        ("status --cluster c", ["plain,cheap"]),
        ("status --context ad", ["plain,admin@east"]),
        ("fit -f a", ["file,a"]),
    ],
)
def test_the_shell_completes_commands_flags_clusters_and_files(fleet, tmp_path, typed, offered):
    config = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", {}, context="admin@east")
    words = {"COMP_WORDS": f"fleetcrew {typed}", "COMP_CWORD": len(typed.split())}

    done = fleet(_FLEETCREW_COMPLETE="bash_complete", KUBECONFIG=config, **words)

    assert done.stdout.split() == offered


def test_a_catalog_that_no_pool_can_use_is_pointed_out(fleet):
    asked = ("fit", "-f", "app", "--replicas", "9", "--instance-types", "cheap.types", "--cluster")

    assert "provision -f" in fleet(*asked, "bare").stderr
    assert fleet(*asked, "cheap").stderr == ""


def test_a_role_printed_without_the_settings_says_that_it_only_reads(tmp_path):
    config = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", {})

    assert "only reads" in fleetcrew("rbac", "--cluster", "test", KUBECONFIG=config).stderr
