import os
import tempfile
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from fleetcrew import logs, settings
from fleetcrew.cli import (
    answers,
    check_report,
    display,
    estimate,
    evict,
    fit,
    hints,
    interpret,
    jobs,
    provision,
    remote,
    status,
    up,
    usage,
)
from fleetcrew.cli.display import styled
from fleetcrew.client import Client, Gateway
from fleetcrew.documents import json_text
from fleetcrew.jobs.check.result import CheckResult
from fleetcrew.jobs.estimate.result import EstimateResult
from fleetcrew.jobs.evict.result import EvictResult
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.jobs.hints.result import HintsResult
from fleetcrew.jobs.interpret.result import InterpretResult
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.jobs.result import Record
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.kube.fields import Fields
from fleetcrew.runs import configured
from fleetcrew.stack import local, sample_fleet
from fleetcrew.stack.supervisor import free_port

T = TypeVar("T", bound=Record)

_JOB_SECONDS = 120
_REPLICAS = 40


@click.command("demo")
@click.option("--keep", is_flag=True, help="Stay up afterwards, until Ctrl-C.")
def command(keep: bool) -> None:
    """Start everything on a sample fleet, send each kind of job and show the results.

    It reads neither your kubeconfig nor your settings.
    """
    logs.configure("warning")
    with tempfile.TemporaryDirectory(prefix="fleetcrew-demo-") as folder:
        stack = _stack(Path(folder))
        click.echo("Starting Redis, workers, the gateway and Flower...", err=True)
        with stack.running():
            assert stack.token_file
            _tour(stack.gateway_url, stack.token_file.read_text())
            if keep:
                display.line()
                up.announce(stack)
                stack.supervise()


def _stack(folder: Path) -> local.Stack:
    config = sample_fleet.write(folder)
    environment = {k: v for k, v in os.environ.items() if not k.startswith("FLEETCREW_")}
    environment |= {settings.CONFIG_VARIABLE: str(config), "KUBECONFIG": os.devnull}
    environment["FLEETCREW_PRICE_CACHE_DIR"] = str(folder / "prices")
    loaded = configured.load(config, environment)
    return local.Stack(
        loaded, environment, folder, free_port(), free_port(), 2, log_file=folder / "demo.log"
    )


def _heading(text: str) -> None:
    display.line()
    display.line(styled(f"== {text}", "bold magenta"))


def _tour(url: str, token: str) -> None:
    client = Client(url, token)

    def ask(kind: str, shape: type[T], request: dict[str, Any]) -> answers.Answer[T]:
        return answers.Answer(shape, client.run(kind, request, timeout=_JOB_SECONDS))

    _heading("status of east")
    status.show("east", ask("status", StatusResult, {"cluster": "east"}).results[0])

    _heading("usage: who holds the room of east, and what it costs")
    usage.show("east", ask("usage", UsageResult, {"cluster": "east"}).results[0])

    _heading("interpret: what one replica of a custom kind needs, by a Lua script")
    question: dict[str, Any] = {"operation": "InterpretReplica", "object": sample_fleet.CHECKOUT}
    interpret.show(ask("interpret", InterpretResult, question).results[0])

    workload = Fields(sample_fleet.CHECKOUT)
    for cluster in ("east", "west"):
        _heading(f"estimate in {cluster}")
        request = {"cluster": cluster, "workload": workload.raw}
        estimate.show(cluster, workload, ask("estimate", EstimateResult, request).results[0])

    _heading("evict: Alertmanager's alert about a node of east becomes a plan")
    labels = {"alertname": "NodeMemoryHighUtilization", "node": sample_fleet.HOT_NODE}
    alerts = {"version": "4", "alerts": [{"status": "firing", "labels": labels}]}
    gateway = Gateway(url, token)
    triggered = gateway.call("POST", "/v1/hooks/alertmanager/east", body=json_text.encode(alerts))
    [job] = triggered["jobs"]
    planned = client.get(job["id"], wait=_JOB_SECONDS)["result"]
    evict.show("east", msgspec.convert(planned, EvictResult))

    _heading(
        "hints: both large nodes of west have 12 CPUs free, but only one on a single NUMA node"
    )
    question = {"cluster": "west", "pod": sample_fleet.DATABASE, "showRoom": True}
    hints.show("west", ask("hints", HintsResult, question).results[0])
    display.line("This is a prediction. The kubelet does the pinning.")

    _heading("provision: the cheapest nodes for the pending pods of lab")
    question = {"cluster": "lab", "instanceTypes": sample_fleet.catalog()}
    provision.show("lab", ask("provision", ProvisionResult, question).results[0])

    _heading("The jobs that went through the queue")
    jobs.show(remote.newest(gateway, "jobs", 20, {}))

    _heading("status of the whole fleet")
    fleet: dict[str, Any] = {"clusterSelector": {}}
    answers.show_fleet(status.VIEW, ask("status", StatusResult, fleet).rows)

    _heading(f"fit: where {_REPLICAS} replicas of checkout would run, and at what price")
    question = {"workload": sample_fleet.CHECKOUT, "replicas": _REPLICAS}
    question |= fleet | {"instanceTypes": sample_fleet.catalog()}
    answers.show_fleet(fit.VIEW, ask("fit", FitResult, question).rows)

    _heading("check: would a release of checkout and its database run in every cluster?")
    question = fleet | {"manifests": sample_fleet.RELEASE, "instanceTypes": sample_fleet.catalog()}
    check_report.show(ask("check", CheckResult, question).rows, is_fleet=True)
