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
    consolidate,
    display,
    drill_report,
    estimate,
    evict,
    fit,
    hints,
    interpret,
    provision,
    status,
    up,
    usage,
)
from fleetcrew.cli.display import styled
from fleetcrew.client import Client, Gateway
from fleetcrew.documents import json_text
from fleetcrew.jobs.check.result import CheckResult
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.jobs.drill.result import DrillResult
from fleetcrew.jobs.estimate.result import EstimateResult
from fleetcrew.jobs.evict.result import EvictResult
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.jobs.hints.result import HintsResult
from fleetcrew.jobs.interpret.result import InterpretResult
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.jobs.result import FleetRow, Record
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.kube.fields import Fields
from fleetcrew.runs import configured
from fleetcrew.stack import local, sample_fleet
from fleetcrew.stack.supervisor import free_port

T = TypeVar("T", bound=Record)

_JOB_SECONDS = 120
_REPLICAS = 40
_FLEET: dict[str, Any] = {"clusterSelector": {}}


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
    """Fleet tables stand in for the longer reports, to keep the whole to about two screens."""
    client = Client(url, token)

    def ask(kind: str, shape: type[T], heading: str, **request: Any) -> answers.Answer[T]:
        _heading(f"{kind}: {heading}")
        return answers.Answer(shape, client.run(kind, request, timeout=_JOB_SECONDS))

    health = ask("status", StatusResult, "three made-up clusters", **_FLEET)
    answers.show_fleet(status.VIEW, health.rows)

    client.run("usage", _FLEET | {"by": "nodeGroup"}, timeout=_JOB_SECONDS)  # for the page
    held = ask("usage", UsageResult, "who holds the room, at made-up prices?", cluster="east")
    usage.show("east", held.results[0])

    heading = "would a release of checkout and its database run?"
    checked = ask("check", CheckResult, heading, manifests=sample_fleet.RELEASE, cluster="lab")
    check_report.show([FleetRow("lab", checked.results[0])], is_fleet=False)

    drilled = ask("drill", DrillResult, "what if a zone were lost?", cluster="east")
    drill_report.show("east", drilled.results[0])

    savings = ask("consolidate", ConsolidateResult, "what could the nodes cost?", **_FLEET)
    answers.show_fleet(consolidate.VIEW, savings.rows)

    checkout = Fields(sample_fleet.CHECKOUT)
    heading = f"where would {_REPLICAS} replicas of checkout run, and at what price?"
    fits = ask(
        "fit",
        FitResult,
        heading,
        workload=checkout.raw,
        replicas=_REPLICAS,
        clusters=["lab", "west"],
    )
    answers.show_fleet(fit.VIEW, fits.rows)

    heading = "how many replicas fit today, node by node?"
    room = ask("estimate", EstimateResult, heading, workload=checkout.raw, cluster="lab")
    estimate.show("lab", checkout, room.results[0])

    heading = "what does checkout, a custom kind, need? A Lua script tells"
    question = {"operation": "InterpretReplica", "object": sample_fleet.CHECKOUT}
    interpret.show(ask("interpret", InterpretResult, heading, **question).results[0])

    heading = "which node has the database's 12 CPUs on one NUMA node?"
    pinned = ask("hints", HintsResult, heading, clusters=["west"], pod=sample_fleet.DATABASE)
    answers.show_fleet(hints.VIEW, pinned.rows)

    _heading(f"evict: Alertmanager says that {sample_fleet.HOT_NODE} is short of memory")
    planned = client.get(_alert(Gateway(url, token)), wait=_JOB_SECONDS)["result"]
    answers.show_fleet(evict.VIEW, [FleetRow("east", msgspec.convert(planned, EvictResult))])

    heading = "which are the cheapest nodes for the pending pods?"
    bought = ask("provision", ProvisionResult, heading, clusters=["lab"])
    answers.show_fleet(provision.VIEW, bought.rows)
    display.line("The demo launches no node: that needs an API server, and its clusters are files.")


def _alert(gateway: Gateway) -> str:
    """Send what Alertmanager would, and give the id of the job that it triggers."""
    labels = {"alertname": "NodeMemoryHighUtilization", "node": sample_fleet.HOT_NODE}
    alerts = {"version": "4", "alerts": [{"status": "firing", "labels": labels}]}
    triggered = gateway.call("POST", "/v1/hooks/alertmanager/east", body=json_text.encode(alerts))
    [job] = triggered["jobs"]
    return str(job["id"])
