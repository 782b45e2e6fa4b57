import codecs
import json
import os
import pty
import shutil
import subprocess
import sys

import pytest
import yaml

from fleetcrew.stack.supervisor import free_port
from tests.support.kube import write_kubeconfig
from tests.support.objects import deployment, node
from tests.support.processes import FLEETCREW, ROOT, fleetcrew
from tests.support.web import Answer, WebServer

SNAPSHOT = ROOT / "config/examples/snapshot.yaml"
DEPLOYMENT = ROOT / "config/examples/deployment.yaml"


def as_json(*arguments, **options):
    done = fleetcrew(*arguments, "-o", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_status_shows_use_and_grades():
    lines = [
        line.split() for line in fleetcrew("status", "--snapshot", SNAPSHOT).stdout.splitlines()
    ]

    assert ["cpu", "6.5", "32", "████" + "░" * 16, "20%", "12"] in lines
    assert ["3", "2", "█" * 20] in lines


def test_estimate_takes_a_manifest_and_applies_its_namespaces_quota():
    arguments = ("estimate", "-f", DEPLOYMENT, "--snapshot", SNAPSHOT)

    assert "room for 9 more replicas of Deployment checkout" in fleetcrew(*arguments).stdout
    assert as_json(*arguments, "-n", "other")["maxReplicas"] == 13


def test_estimate_finds_the_workload_among_other_manifests_and_counts_its_host_port():
    web = deployment(cpu="1")
    web["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"hostPort": 80}]
    manifests = yaml.safe_dump_all([{"kind": "Service", "apiVersion": "v1"}, None, web])

    done = fleetcrew(
        "estimate", "-f", "-", "--snapshot", SNAPSHOT, "-o", "yaml", stdin=manifests.encode()
    )

    nodes = yaml.safe_load(done.stdout)["nodes"]
    assert [(n["replicas"], n["limitedBy"]) for n in nodes] == [(1, ["HostPortConflict"])] * 2


def test_provision_prices_a_manifest_without_a_cluster():
    web = json.dumps(deployment(replicas=6, cpu="3")).encode()
    catalog = ROOT / "config/examples/instance-types.yaml"

    done = fleetcrew("provision", "-f", "-", "--instance-types", catalog, stdin=web)

    assert "6 on 2 new ones, for 0.9000 USD an hour" in " ".join(done.stdout.split())
    assert "there is no NodePool" in done.stderr


def test_a_price_list_becomes_a_catalog(tmp_path):
    example = (
        (ROOT / "docs/tasks/provision.md").read_text().partition("```csv\n")[2].partition("```")[0]
    )
    (tmp_path / "prices.csv").write_text(example)
    script = [sys.executable, ROOT / "config/examples/catalog_from_csv.py", tmp_path / "prices.csv"]

    catalog = subprocess.run(script, capture_output=True, check=True).stdout

    result = as_json("provision", "-f", DEPLOYMENT, "--instance-types", "-", stdin=catalog)
    assert result["totalPrice"] == 0.2


def json_of(text):
    documents = list(yaml.safe_load_all(text))
    whole = documents[0] if len(documents) == 1 else {"kind": "List", "items": documents}
    return json.dumps(whole, default=str, indent=4)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n{text}\n---\n# the end\n".encode(),
        lambda text: json_of(text).encode("utf-16"),
    ],
    ids=["bom", "powershell", "separators", "json"],
)
def test_files_as_people_save_them_give_the_same_result(tmp_path, save):
    shutil.copytree(
        ROOT / "config", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("helm")
    )
    for path in tmp_path.rglob("*.yaml"):
        path.write_bytes(save(path.read_text()))
    saved = ("--config", tmp_path / "fleetcrew.yaml", "-f", tmp_path / "examples/deployment.yaml")

    clean = as_json("estimate", "-f", DEPLOYMENT, "--snapshot", SNAPSHOT)

    assert as_json("estimate", "--cluster", "sample", *saved) == clean


def test_snapshots_are_joined_and_a_later_object_wins(tmp_path):
    (tmp_path / "later.json").write_text(json.dumps(node("gpu-1", cpu="1")))

    result = as_json("status", "--snapshot", SNAPSHOT, "--snapshot", tmp_path / "later.json")

    assert result["resourceSummary"]["allocatable"]["cpu"] == "17"


def test_a_misspelt_kind_is_not_ignored_in_silence():
    done = fleetcrew("status", "--snapshot", "-", stdin=b"{kind: node, metadata: {name: a}}")

    assert "did you mean 'Node'" in done.stderr


def test_hints_draws_the_numa_nodes_and_where_the_pod_lands():
    examples = ROOT / "config/examples"

    shown = fleetcrew(
        "hints", "-f", examples / "pinned-pod.yaml", "--snapshot", examples / "numa.yaml"
    ).stdout

    assert "fits on 1 of 2 nodes" in shown
    assert "metal-1  TopologyAffinityError" in shown
    assert ["1", "cpu", "█" * 10 + "░" * 10, "8", "of", "16", "<-", "6"] in map(
        str.split, shown.splitlines()
    )


def test_hints_prints_whole_lists_unless_told_to_cut_them():
    examples = ROOT / "config/examples"
    asked = ["hints", "-f", examples / "pinned-pod.yaml", "--snapshot", examples / "numa.yaml"]

    def cpu_hints(*options):
        result = json.loads(fleetcrew(*asked, "-o", "json", *options).stdout)
        return [len(node["containers"][0]["hints"]["cpu"]) for node in result["nodes"]]

    assert (cpu_hints(), cpu_hints("--max-hints", "0")) == ([1, 2], [0, 0])


def test_run_prints_the_result_of_any_request():
    request = b"cluster: sample\nreplicaRequirements: {resourceRequest: {memory: 30Gi}}"

    done = fleetcrew(
        "--config", ROOT / "config/fleetcrew.yaml", "run", "estimate", "-", stdin=request
    )

    assert json.loads(done.stdout)["maxReplicas"] == 1


def test_settings_in_the_working_directory_are_not_read():
    assert fleetcrew("status", "--cluster", "sample", cwd=ROOT / "config").returncode == 2


@pytest.mark.parametrize(
    ("arguments", "stdin", "code", "words"),
    [
        (["status"], "", 2, "no current context"),
        (["status", "--context", "x"], "", 2, "no context 'x'"),
        (["status", "--snapshot", "absent.yaml"], "", 2, "cannot read absent.yaml"),
        (["status", "--snapshot", "-"], "", 2, "is empty"),
        (["status", "--snapshot", "-"], "NAME STATUS\nn1 Ready", 2, "expected a Kubernetes object"),
        (["status", "--snapshot", "-", "--cluster", "a"], "", 2, "only one of"),
        (["status", "--request-timeout", "soon"], "", 2, "duration"),
        (["estimate", "-f", "-", "--snapshot", SNAPSHOT], "kind: Service", 2, "no workload"),
        (["estimate", "-f", SNAPSHOT, "--snapshot", SNAPSHOT], "", 2, "3 workloads"),
        (
            ["status", "--cluster", "a", "--gateway", f"http://127.0.0.1:{free_port()}"],
            "",
            1,
            "no gateway",
        ),
        (["worker"], "", 2, "FLEETCREW_REDIS_URL"),
        (["worker", "-Q", "stats"], "", 2, "did you mean 'status'"),
        (["flower", "--host", "0.0.0.0"], "", 2, "needs a login"),
        (["jobs"], "", 2, "--gateway"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_gets_one_clear_message_and_its_exit_code(arguments, stdin, code, words):
    done = fleetcrew(*arguments, stdin=stdin.encode())

    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr


def test_a_dead_cluster_is_shown_without_numbers_and_exits_with_1(tmp_path):
    config = write_kubeconfig(
        tmp_path / "config", f"https://127.0.0.1:{free_port()}", {}, context="a/b"
    )

    done = fleetcrew("status", KUBECONFIG=config)

    assert done.returncode == 1
    assert done.stdout.startswith("a/b  Not ready")
    assert "cpu" not in done.stdout


def test_names_stay_text_in_a_terminal():
    hostile = node("[red]a\x1b[2J\n", pods="0")

    done = fleetcrew("status", "--snapshot", "-", stdin=json.dumps(hostile).encode())

    assert "Ungraded: [red]a\\x1b[2J\\n (NoPodSlots)" in done.stdout


def test_a_terminal_shows_progress_while_lists_are_read(tmp_path):
    terminal, its_end = pty.openpty()
    with WebServer(lambda _: Answer(200, {"items": []})) as server:
        config = write_kubeconfig(tmp_path / "config", server.url, {})
        command = [FLEETCREW, "snapshot", "--kubeconfig", config]
        environment = os.environ | {"TERM": "xterm"}
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=its_end, env=environment)

    assert json.loads(done.stdout)["items"] == []
    assert b"Read 0 " in os.read(terminal, 65536)


@pytest.mark.parametrize("arguments", [["--help"], ["status", "--snapshot", SNAPSHOT]])
def test_help_and_snapshots_load_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fleetcrew", *arguments]

    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in loaded
    assert not loaded & {"celery", "kubernetes", "redis", "fastapi"}
