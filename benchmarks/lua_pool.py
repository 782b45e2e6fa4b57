"""What the warm Lua pool saves, and whether its memory stays flat."""

from collections.abc import Callable, Iterator
from typing import Any

import psutil
from lupa.lua52 import LuaRuntime

import fleetcrew
from benchmarks.measuring import microseconds
from benchmarks.rows import Row
from fleetcrew.jobs.interpret import decision
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.operations import OPERATIONS
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.interpret.request import MemberStatus
from fleetcrew.kube import values
from fleetcrew.lua.pool import Pool

_BATCH = 20
_MAX_GROWTH_MIB = 4

_TRIVIAL = "function GetReplicas(object) return 0, {} end"
_SMALL = {"apiVersion": "bench.example/v1", "kind": "Thing"}
_DEPLOYMENT_SCRIPTS = {
    "InterpretReplica": """
        local kube = require("kube")
        function GetReplicas(d)
          return d.spec.replicas, kube.accuratePodRequirements(d.spec.template)
        end""",
    "InterpretHealth": """
        function InterpretHealth(d) return d.status.readyReplicas == d.spec.replicas end""",
    "AggregateStatus": """
        function AggregateStatus(d, members)
          d.status = {readyReplicas = 0}
          for _, member in ipairs(members) do
            d.status.readyReplicas = d.status.readyReplicas + member.status.readyReplicas
          end
          return d
        end""",
}


def _deployment() -> dict[str, Any]:
    """About 3 KB as JSON."""
    labels = {f"app.example/label-{n}": f"value-{n}" for n in range(6)}
    containers = [
        {
            "name": name,
            "image": f"images.example/shop/{name}:1.2.3",
            "env": [{"name": f"SETTING_{n}", "value": f"value-of-setting-{n}"} for n in range(14)],
            "ports": [{"containerPort": 8080, "protocol": "TCP"}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 5},
            "resources": {
                "requests": {"cpu": "250m", "memory": "512Mi"},
                "limits": {"memory": "1Gi"},
            },
        }
        for name in ("app", "proxy")
    ]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "shop", "labels": labels},
        "spec": {"replicas": 3, "selector": {"matchLabels": labels}, "template": template},
        "status": {"replicas": 3, "readyReplicas": 3},
    }


def _request(operation: str, source: str, subject: dict[str, Any]) -> dict[str, Any]:
    target = {key: subject[key] for key in ("apiVersion", "kind")}
    scripts = {OPERATIONS[operation].script_key: {"luaScript": source}}
    written = {"metadata": {"name": "bench"}, "spec": {"target": target, "customizations": scripts}}
    return {"operation": operation, "object": subject, "customizations": [written]}


def _calls(operation: str, source: str, subject: dict[str, Any]) -> dict[str, Callable[[], Any]]:
    """From the decoded object to the decoded result."""
    written = _request(operation, source, subject)["customizations"]
    scripts = values.convert(written, list[Customization])
    members = [MemberStatus(f"member-{n}", {"readyReplicas": n}) for n in range(5)]
    question, warm = Question(operation, subject, {}, 0, members, 0), Pool(1)
    return {
        "warm": lambda: decision.answer(question, scripts, warm),
        "new": lambda: decision.answer(question, scripts, Pool(1)),
    }


def _bare_runtime() -> Any:
    lua = LuaRuntime()
    lua.execute(_TRIVIAL)
    return lua.globals().GetReplicas(lua.table_from(_SMALL))


def _growth_mib(count: int, source: Callable[[int], str]) -> float:
    """From the end of the first tenth of the calls to the end of the last."""
    sizes = []
    for number in range(1, count + 1):
        fleetcrew.run("interpret", _request("InterpretReplica", source(number), _SMALL))
        if number % (count // 10) == 0:
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    return sizes[-1] - sizes[0]


def _against_a_new_vm(
    work: str, calls: dict[str, Callable[[], Any]], at_most: float | None = None
) -> Row:
    cost = microseconds(calls, _BATCH)
    return Row(f"Lua: {work}", "µs", cost["warm"], "a new sandboxed VM", cost["new"], at_most)


def rows() -> Iterator[Row]:
    # Memory comes first, since what discarded VMs set free would hide growth.
    growths = {
        "200,000 calls": _growth_mib(200_000, lambda _: _TRIVIAL),
        "10,000 different scripts": _growth_mib(
            10_000, lambda n: f"{_TRIVIAL} x = {{a{n} = '{'y' * 999}'}}"
        ),
    }
    trivial = _calls("InterpretReplica", _TRIVIAL, _SMALL)
    yield _against_a_new_vm("a trivial GetReplicas", trivial, at_most=1 / 20)

    request = _request("InterpretReplica", _TRIVIAL, _SMALL)
    whole = {"run": lambda: fleetcrew.run("interpret", request), "bare": _bare_runtime}
    cost = microseconds(whole, _BATCH)
    work = "Lua: all of fleetcrew.run for it"
    yield Row(work, "µs", cost["run"], "a bare LuaRuntime", cost["bare"], at_most=1)

    for operation, source in _DEPLOYMENT_SCRIPTS.items():
        calls = _calls(operation, source, _deployment())
        yield _against_a_new_vm(f"{operation} of a Deployment", calls)
    for name, growth in growths.items():
        yield Row(f"Lua: memory growth over {name}", "MiB", [growth], at_most=_MAX_GROWTH_MIB)
