"""Real Helm renders charts into `check`, which asks a gateway about several clusters."""

import json
import os
import subprocess

from fleetcrew.stack import programs
from tests.support.objects import node
from tests.support.processes import ROOT
from tests.support.provision import instance_type, pool

QUOTA = {
    "apiVersion": "v1",
    "kind": "ResourceQuota",
    "metadata": {"name": "team"},
    "spec": {"hard": {"pods": "2"}},
}
TEMPLATE = """\
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {key: hidden}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  template:
    spec:
      containers: [{name: app, image: app, resources: {requests: {cpu: "4"}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: probe, annotations: {helm.sh/hook: test}}
spec:
  containers: [{name: probe, image: app, resources: {requests: {cpu: "999"}}}]
"""


def test_the_exit_code_says_whether_a_chart_runs_in_every_cluster(tmp_path, make_service):
    def rendered(chart, *values):
        command = [programs.from_conda_forge("kubernetes-helm") / "helm", "template", "shop", chart]
        homes = {f"HELM_{part}_HOME": str(tmp_path) for part in ("CACHE", "CONFIG", "DATA")}
        command += [f"--set={each}" for each in values]
        return subprocess.run(
            command, capture_output=True, check=True, env=os.environ | homes
        ).stdout

    def check(manifests, *flags):
        done = service.cli("check", "-f", "-", "--all-clusters", *flags, stdin=manifests)
        return done.returncode, done.stdout.partition("\n")[0]

    chart, default = tmp_path / "chart", {"storageclass.kubernetes.io/is-default-class": "true"}
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    (chart / "templates/all.yaml").write_text(TEMPLATE)
    storage = {"kind": "StorageClass", "metadata": {"name": "disk", "annotations": default}}
    storage |= {"provisioner": "disk.example", "volumeBindingMode": "WaitForFirstConsumer"}
    files = {
        "east": [node("a", "64", "256Gi"), storage],
        "west": [node("a", "16", "64Gi"), storage, pool()],
    }
    clusters = [{"name": name, "snapshot": name, "instanceTypes": "types"} for name in files]
    for name, objects in (files | {"types": [instance_type("large", 8, 0.4)]}).items():
        (tmp_path / name).write_text(json.dumps(objects))
    service = make_service(clusters=clusters)
    service.start_gateway()
    service.start_worker("-c", 2)

    ours = rendered(ROOT / "config/helm/fleetcrew", "image.repository=fleetcrew")
    five, quota = rendered(chart, "replicas=5"), b"\n---\n" + json.dumps(QUOTA).encode()

    assert check(ours) == (0, "Runs in 2 of 2 clusters.")
    assert check(five) == (3, "NeedsNodes in 1 of 2 clusters, Runs in 1.")
    assert check(five, "--allow-new-nodes")[0] == 0
    assert check(five + quota, "--allow-new-nodes") == (3, "DoesNotRun in 2 of 2 clusters.")
