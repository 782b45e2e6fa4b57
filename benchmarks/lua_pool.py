"""What the warm Lua pool saves, and whether its memory stays flat.

    python -m benchmarks.lua_pool

Exits with 1 if a target is missed. docs/interpret.md has the current figures.
"""

import sys
from collections.abc import Callable
from typing import Any

import psutil
from lupa.lua52 import LuaRuntime

import fleetcrew
from benchmarks.measuring import microseconds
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


def main() -> int:
    growths = {
        "200,000 calls": _growth_mib(200_000, lambda _: _TRIVIAL),
        "10,000 different scripts": _growth_mib(
            10_000, lambda n: f"{_TRIVIAL} x = {{a{n} = '{'y' * 999}'}}"
        ),
    }
    request = _request("InterpretReplica", _TRIVIAL, _SMALL)
    whole = {"run": lambda: fleetcrew.run("interpret", request), "bare": _bare_runtime}
    trivial = microseconds(_calls("InterpretReplica", _TRIVIAL, _SMALL) | whole, _BATCH)
    rows = {"trivial GetReplicas": trivial} | {
        f"Deployment {operation}": microseconds(_calls(operation, source, _deployment()), _BATCH)
        for operation, source in _DEPLOYMENT_SCRIPTS.items()
    }
    print(f"{'CPU microseconds per call':30}{'warm':>8}{'new VM':>8}{'ratio':>8}")
    for name, row in rows.items():
        print(f"{name:30}{row['warm']:8.0f}{row['new']:8.0f}{row['warm'] / row['new']:8.3f}")
    run, bare = trivial["run"], trivial["bare"]
    print(f"\nfleetcrew.run {run:.0f}, a bare LuaRuntime {bare:.0f}: ratio {run / bare:.2f}")
    for name, growth in growths.items():
        print(f"Memory over {name}: {growth:+.1f} MiB")
    is_fast = trivial["warm"] <= trivial["new"] / 20 and run <= bare
    return int(not is_fast or max(growths.values()) > _MAX_GROWTH_MIB)


if __name__ == "__main__":
    sys.exit(main())
