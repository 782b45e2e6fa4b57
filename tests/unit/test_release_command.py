"""`fleetcrew check`, in this process, on saved clusters."""

import csv
import json
from pathlib import Path

import click
import pytest
import yaml
from click.testing import CliRunner
from markdown_it import MarkdownIt

import fleetcrew
from fleetcrew import cli
from fleetcrew.cli import check_report, running
from fleetcrew.cli.release_files import ReleaseFiles
from fleetcrew.cli.target import Target
from fleetcrew.gateway.page import explanations
from fleetcrew.jobs.check.result import CheckedWorkload, CheckResult
from fleetcrew.jobs.fit.result import NewNodes, Unplaced
from fleetcrew.jobs.result import FleetRow
from tests.support.kube import write_kubeconfig
from tests.support.objects import deployment, node, pod
from tests.support.provision import instance_type, pool

RELEASE = [deployment("web", 3, cpu="1"), deployment("small", cpu="100m")]
CONTROL_PLANE = {"node-role.kubernetes.io/control-plane": ""}


def thing(version, kind, name="x", **more):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **more}


def save(name, *objects):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(yaml.safe_dump_all(objects))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("roomy", node("a", cpu="8"))
    save("grows", node("a", cpu="2"), pool())
    save("full", node("a", cpu="2"))
    save("types", [instance_type("large", 8, 0.25)])
    save("app.yaml", *RELEASE)
    clusters = [
        {"name": name, "snapshot": name, "labels": {"is": name}} for name in ("roomy", "full")
    ]
    clusters.append({"name": "grows", "snapshot": "grows", "instanceTypes": "types"})
    # Its kubeconfig has no such context, so that nothing is dialled.
    write_kubeconfig(tmp_path / "kubeconfig", "http://127.0.0.1:1", {})
    gone = {"name": "gone", "kubeconfig": "kubeconfig", "context": "gone", "labels": {"is": "gone"}}
    save("settings", {"clusters": [*clusters, gone], "currency": "EUR"})

    def run(line, stdin=None):
        variables = {"FLEETCREW_CONFIG": "settings", "KUBECONFIG": "kubeconfig"}
        return CliRunner().invoke(cli.main, line.split(), input=stdin, env=variables)

    return run


@pytest.fixture
def sent(monkeypatch):
    """The jobs that a command runs."""
    jobs, run = [], running.run

    def recorded(target, kind, request):
        jobs.append((kind, request))
        return run(target, kind, request)

    monkeypatch.setattr(running, "run", recorded)
    return jobs


@pytest.mark.parametrize("output", ["table", "markdown", "csv", "json"])
@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--cluster roomy", 0),
        ("--cluster grows", 3),
        ("--snapshot grows --instance-types types --allow-new-nodes", 0),
        ("--cluster grows --capacity-type spot --allow-new-nodes", 3),
        ("--cluster-selector is!=gone --allow-new-nodes", 3),
        ("--cluster-selector is!=gone,is!=full --allow-new-nodes", 0),
        ("--cluster-selector is=gone", 1),
        ("--all-clusters", 1),
        ("--cluster-selector is=misspelt", 2),
    ],
)
def test_only_a_release_that_runs_everywhere_passes(command, flags, code, output):
    done = command(f"check -f app.yaml {flags} -o {output}")

    assert (done.exit_code, "Internal" in done.output) == (code, False), done.output


def test_a_fleets_table_leads_with_the_verdict_and_says_why(command):
    lines = command("check -f app.yaml --all-clusters").stdout.splitlines()

    assert lines[0] == "DoesNotRun in 1 of 4 clusters, Failed in 1, NeedsNodes in 1, Runs in 1."
    assert ["default/Deployment/web", "full", "1", "of", "3"] in [x.split()[:5] for x in lines]
    assert "1 new node would cost 0.2500 EUR an hour." in lines
    assert any(line.startswith("No answer from gone: ") for line in lines)


def test_csv_has_a_row_for_each_cluster(command):
    rows = csv.DictReader(command("check -f app.yaml --all-clusters -o csv").stdout.splitlines())

    assert {row["Cluster"]: (row["Verdict"], row["Hourly"]) for row in rows} == {
        "full": ("DoesNotRun", ""),
        "gone": ("", ""),
        "grows": ("NeedsNodes", "0.25"),
        "roomy": ("Runs", "0.0"),
    }


def test_a_stalled_rollout_is_explained_once(command):
    old = deployment("web", 1, cpu="3")
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-1", "controller": True}
    running_pod = pod("web-1-a", on="a", cpu="3")
    running_pod["metadata"] |= {"ownerReferences": [owner], "labels": {"pod-template-hash": "1"}}
    save("installed", node("a"), old, running_pod)
    save("new.yaml", deployment("web", 1, cpu="2"))

    done = command("check -f new.yaml --snapshot installed")

    assert done.exit_code == 3
    assert "RolloutStalls  The rollout of default/Deployment/web stalls" in done.stdout
    assert done.stdout.count("The rollout of") == 1


def test_100_workloads_on_40_clusters_stay_readable_and_estimates_are_marked(capsys):
    def result(cluster):
        unplaced = [Unplaced("NoNodePool", 1, f"0/{cluster} nodes are available")]
        return CheckResult(
            verdict="DoesNotRun",
            workloads=[
                CheckedWorkload(
                    name=f"w{n}", replicas=2, on_existing_nodes=1, unplaced=unplaced * (n < 7)
                )
                for n in range(100)
            ],
            new_nodes=[NewNodes("p", "large", "a", "on-demand", 1)],
            total_price=0.5,
            price_source="rates",
            not_understood=[],
            warnings=[f"w{n} would not fit in {cluster}" for n in range(100)],
        )

    check_report.show([FleetRow(f"c{n}", result(n)) for n in range(40)], is_fleet=True)

    shown = capsys.readouterr().out
    assert len(shown.splitlines()) < 85
    assert shown.count("NoNodePool  in c0: 0/0 nodes") == 7
    assert "93 other workloads run" in shown
    assert "~0.5000" in shown
    assert "an estimated 20.0000 USD an hour" in shown
    assert "the other 3,980 warnings" in shown


@pytest.mark.parametrize(
    "name", ["a|b", "a\\|b", "<img src=x>", "@team #1 :x:", "`a`` **b**`", "a\n\n# b", "[a](b)\\"]
)
def test_markdown_keeps_users_text_as_text(command, name):
    save("odd.yaml", thing("a.example/v1", "Odd", name, spec={"containers": [{}]}))

    done = command("check -f odd.yaml --cluster roomy -o markdown")

    blocks = MarkdownIt("commonmark").enable("table").parse(done.stdout)
    spans = [span for block in blocks for span in block.children or ()]
    assert done.exit_code == 3
    assert [block.type for block in blocks].count("td_open") == 4
    assert {span.type for span in spans} == {"text", "code_inline", "strong_open", "strong_close"}
    expected = "default/Odd/" + name.replace("\n", "\\n")
    assert expected in [span.content for span in spans if span.type == "code_inline"]


def test_one_job_gets_all_that_decides_and_no_secret(command, sent):
    private = [
        thing("v1", "Secret", stringData={"key": "hush"}),
        thing("v1", "ConfigMap", data={"key": "hush"}),
        thing("v1", "List", items=[thing("core/v1", "Secret", data={"key": "hush"})]),
        thing("bitnami.com/v1alpha1", "SealedSecret", spec={"key": "hush"}),
        thing("v1", "Service"),
        thing("rbac.authorization.k8s.io/v1", "Role"),
    ]
    scaled = {"scaleTargetRef": {"name": "web"}, "minReplicas": 5, "maxReplicas": 5}
    needed = [
        deployment(cpu="1"),
        thing("autoscaling/v2", "HorizontalPodAutoscaler", spec=scaled),
        thing("keda.sh/v1alpha1", "ScaledObject"),
        thing("scheduling.k8s.io/v1", "PriorityClass", value=1),
        thing("storage.k8s.io/v1", "StorageClass", provisioner="p"),
        thing("a.k8s.io/v1", "OnlyAScriptKnows", spec={"tills": 2}),
        *(thing("v1", kind) for kind in ("Namespace", "ResourceQuota", "PersistentVolumeClaim")),
    ]
    script = "function GetReplicas(o) return o.spec.tills, {resourceRequest = {cpu = '1'}} end"
    explains = {
        "target": {"apiVersion": "a.k8s.io/v1", "kind": "OnlyAScriptKnows"},
        "customizations": {"replicaResource": {"luaScript": script}},
    }
    kind = "ResourceInterpreterCustomization"
    save("all.yaml", *private, *needed, thing("config.karmada.io/v1alpha1", kind, spec=explains))

    done = command("check -f all.yaml --cluster roomy")

    [(kind, request)] = sent
    assert (kind, "hush" in json.dumps(request)) == ("check", False)
    assert [each["kind"] for each in request["manifests"]] == [each["kind"] for each in needed]
    assert done.stdout.startswith("Runs in roomy: of 7 replicas in 2 workloads")


def test_files_folders_and_standard_input_make_one_release(command):
    save("folder/deep/a.yml", deployment("a"))
    save("folder/again.yaml", deployment("web", 2))
    save("folder/values.yaml", {"replicas": 3})
    Path("folder/off.yaml").write_text("# turned off\n")

    done = command("check -f app.yaml -f folder -f - --cluster roomy", json.dumps(deployment("b")))

    assert done.stdout.startswith("Runs in roomy: of 5 replicas in 4 workloads")
    assert "folder/values.yaml holds no Kubernetes object" in done.stderr
    assert "web is in app.yaml and again in folder/again.yaml" in done.stderr


def test_a_release_without_workloads_says_so(command):
    done = command("check -f - --cluster roomy", json.dumps(thing("v1", "Secret")))

    assert (done.exit_code, "holds no workload" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.yaml", [], "folder/a.yaml: is empty"),
        ("values.yaml", [{"a": 1}], "folder: holds no manifest"),
        ("Chart.yaml", [{"apiVersion": "v2"}], "helm template folder |"),
        ("kustomization.yaml", [{"resources": []}], "kubectl kustomize folder |"),
        ("a.yaml", [{"spec": {}}], "folder/a.yaml: documents[0]: needs a `kind`"),
        ("a.yaml", [deployment(cpu="lots")], "folder/a.yaml: Deployment web: "),
        ("a.yaml", [deployment(replicas=-1)], "folder/a.yaml: Deployment web: "),
        ("a.yaml", [thing("apps/v1", "Deployment")], "folder/a.yaml: Deployment x has no cont"),
        ("a.yaml", [thing("v1", "ResourceQuota", spec=[1])], "folder/a.yaml: ResourceQuota x: "),
    ],
)
def test_bad_input_is_refused_by_name_before_a_cluster_is_asked(
    command, sent, name, content, message
):
    save(f"folder/{name}", *content)

    done = command("check -f app.yaml -f folder --all-clusters")

    assert (done.exit_code, sent) == (2, [])
    assert message in done.stderr


def test_an_empty_pipe_is_refused_even_beside_a_file(command):
    done = command("check -f app.yaml -f - --all-clusters", "")

    assert (done.exit_code, "standard input: is empty" in done.stderr) == (2, True)


def test_the_namespace_is_the_flags_then_the_objects_then_the_contexts(command, sent):
    config = yaml.safe_load(Path("kubeconfig").read_text())
    config["contexts"][0]["context"]["namespace"] = "mine"
    save("kubeconfig", config)
    own = deployment() | {"metadata": {"name": "own", "namespace": "theirs"}}
    save("two.yaml", deployment(), own, thing("v1", "Namespace"))
    target = Target(kubeconfig=Path("kubeconfig"))

    done = command("check -f two.yaml -n flag --cluster roomy")

    def namespaces(request):
        return [each["metadata"].get("namespace") for each in request["manifests"]]

    assert namespaces(sent[0][1]) == ["flag", "flag", None]
    assert "-n puts theirs/Deployment/own in flag" in done.stderr
    with click.Context(cli.main):
        assert namespaces(ReleaseFiles(["two.yaml"], target).fields) == ["mine", "theirs", None]


def test_fit_points_to_check(command):
    assert "`fleetcrew check`" in command("fit -f app.yaml --cluster roomy").stderr


def test_the_page_has_a_sentence_for_check_and_for_usage():
    def explained(kind, **request):
        objects = [node("a", cpu="2", labels=CONTROL_PLANE), pod("p", on="a", cpu="100m")]
        result = fleetcrew.run(kind, request | {"objects": objects})
        return explanations.explain(kind, json.dumps(result).encode())

    check, usage = explained("check", manifests=RELEASE), explained("usage")

    assert check.headline == (
        "The release would not run. Of 4 replicas in 2 workloads, 2 on existing nodes, 2 unplaced."
    )
    assert check.lines[0].startswith("default/Deployment/web: 2 unplaced.")
    assert usage.headline.startswith("1 pod by namespace, for an estimated ")
    assert usage.lines[0].startswith("default: 1 pod, for an estimated ")
