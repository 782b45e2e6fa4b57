"""A mix of every kind of job, hook and read, about the sample fleet and one live cluster."""

import json
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import made_up
from fleetcrew.stack import sample_fleet
from tests.support.kube import write_kubeconfig
from tests.support.objects import deployment, node, pod
from tests.support.service import Service

LIVE_NODES = 20


def settings(folder: Path, live_url: str) -> dict[str, Any]:
    chosen: dict[str, Any] = json.loads(sample_fleet.write(folder).read_text())
    live = {"name": "live", "kubeconfig": str(write_kubeconfig(folder / "live", live_url, {}))}
    live["defaults"] = {"evict": {"nodeMetricExpirationSeconds": 86400}}
    sweep = {"name": "sweep", "job": "status", "everySeconds": 10}
    return chosen | {"clusters": [*chosen["clusters"], live], "schedules": [sweep]}


class Traffic:
    """No two requests are quite alike, so that a cache without a bound would show."""

    def __init__(self, service: Service) -> None:
        self._service, self._dice = service, random.Random(0)
        self._number = 0
        self.accepted: list[str] = []
        self.calls = 0
        self._weights: dict[Callable[[], None], int] = {
            self._status: 6,
            self._estimate: 4,
            self._interpret: 4,
            self._hints: 2,
            self._provision: 1,
            self._fit_on_the_fleet: 1,
            self._question: 2,
            self._alert: 2,
            self._event: 2,
            self._admission: 2,
            self._karmada: 4,
            self._extender: 2,
            self._read: 1,
        }

    def send_one(self) -> None:
        self._number += 1
        self._dice.choices(list(self._weights), list(self._weights.values()))[0]()

    def _post(self, path: str, body: object, **options: Any) -> Any:
        reply = self._service.http("POST", path, json=body, **options)
        assert reply.status in (200, 202), reply.data
        return reply.json()

    def _job(self, kind: str, **request: Any) -> None:
        once = {"Idempotency-Key": str(self._number)} if self._number % 2 else {}
        self.accepted.append(self._post(f"/v1/jobs/{kind}", request, headers=once)["id"])

    def _hook(self, path: str, body: object, **options: Any) -> None:
        jobs = self._post(f"/v1/hooks/{path}", body, **options)["jobs"]
        assert jobs
        self.accepted += [job["id"] for job in jobs if not job["duplicate"]]

    @property
    def _cpu(self) -> str:
        return f"{100 + self._number % 3000}m"

    def _status(self) -> None:
        objects = [node("a", memory=f"{10**10 + self._number}"), pod("p", on="a", cpu=self._cpu)]
        self._job("status", **self._dice.choice([{"cluster": "live"}, {"objects": objects}]))

    def _estimate(self) -> None:
        needs = {"resourceRequest": {"cpu": self._cpu}, "namespace": "shop"}
        self._job(
            "estimate", cluster=self._dice.choice(["live", "west"]), replicaRequirements=needs
        )

    def _interpret(self) -> None:
        kind = {"apiVersion": "soak.example/v1", "kind": "Thing"}
        script = {"luaScript": f"function GetReplicas(o) return {self._number}, {{}} end"}
        spec = {"target": kind, "customizations": {"replicaResource": script}}
        scripts = [{"metadata": {"name": "thing"}, "spec": spec}]
        self._job("interpret", operation="InterpretReplica", object=kind, customizations=scripts)

    def _hints(self) -> None:
        self._job("hints", cluster="west", pod=sample_fleet.DATABASE)

    def _provision(self) -> None:
        self._job("provision", cluster="lab", instanceTypes=sample_fleet.catalog())

    def _fit_on_the_fleet(self) -> None:
        workload = deployment(replicas=self._dice.randint(1, 200), cpu=self._cpu)
        self._job(
            "fit", clusterSelector={}, workload=workload, instanceTypes=sample_fleet.catalog()
        )

    def _question(self) -> None:
        kind, request = self._dice.choice(
            [
                ("usage", {"by": "workload"}),
                ("check", {"manifests": [deployment(replicas=3, cpu=self._cpu)]}),
                ("drill", {"lose": {"nodes": [made_up.node_name(self._number % LIVE_NODES)]}}),
                ("consolidate", {"maxEvictions": self._number % 20}),
            ]
        )
        self._job(kind, cluster="live", **request)

    def _alert(self) -> None:
        hot = made_up.node_name(self._dice.randrange(LIVE_NODES))
        labels = {"alertname": "NodeMemoryHighUtilization", "node": hot}
        self._hook("alertmanager/live", {"version": "4", "alerts": [{"labels": labels}]})

    def _event(self) -> None:
        named = {"id": str(self._number), "source": "soak", "type": "fleetcrew.job.evict"}
        headers = {f"ce-{name}": text for name, text in (named | {"specversion": "1.0"}).items()}
        self._hook("cloudevents/east", {"policy": {"enable": True}}, headers=headers)

    def _admission(self) -> None:
        asked = {"uid": str(self._number), "operation": "CREATE", "resource": {"resource": "nodes"}}
        assert self._post("/v1/hooks/admission/live", {"request": asked})["response"]["allowed"]

    def _karmada(self) -> None:
        asked = {"uid": "1", "operation": "InterpretReplica", "object": sample_fleet.CHECKOUT}
        answer = self._post(f"/v1/hooks/karmada/{self._service.token}", {"request": asked})
        assert answer["response"]["successful"], answer
        self.calls += 1

    def _extender(self) -> None:
        asked = {"Pod": sample_fleet.DATABASE, "NodeNames": ["large-1", "large-2"]}
        assert self._post("/v1/extender/west/filter", asked)["NodeNames"] == ["large-1"]
        self.calls += 1

    def _read(self) -> None:
        path = self._dice.choice(["/", "/metrics", "/v1/jobs", "/v1/clusters"])
        assert self._service.http("GET", path).status == 200
