"""From an alert to a job. An alert is a trigger and never evidence: the rule says what is done."""

import re
from typing import Any

from fleetcrew.documents import json_text
from fleetcrew.gateway import triggers
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.triggers import Ignored
from fleetcrew.queue.intake import NewJob
from fleetcrew.runs import kinds
from fleetcrew.runs.context import Context
from fleetcrew.settings import Cluster, Settings
from fleetcrew.settings.schema import Rule

# Long enough for retries and the replicas of Alertmanager; a later repeat acts again.
_DUPLICATE_SECONDS = 60
_GRAFANAS_OWN = ("TestAlert", "DatasourceNoData", "DatasourceError")


def _default(name: str, job: str, *, on_resolved: bool = False, **match: str) -> Rule:
    request = {"mode": "Plan", "policy": {"enable": True}} if job == "evict" else {}
    return Rule.model_construct(
        name=name, match=match, job=job, request=request, on_resolved=on_resolved
    )


_DEFAULT_RULES = (
    _default("default-memory", "evict", alertname="NodeMemoryHighUtilization"),
    _default("default-pressure", "evict", alertname="KubeNodePressure", condition="MemoryPressure"),
    _default(
        "default-eviction", "evict", alertname="KubeNodeEviction", eviction_signal="(?i).*memory.*"
    ),
    _default(
        "default-not-ready", "status", alertname="KubeNode(NotReady|Unreachable)", on_resolved=True
    ),
    _default("default-overcommit", "status", alertname="Kube(Memory|CPU)Overcommit"),
)


def verdict(
    alert: Any, path_cluster: str | None, caller: Caller, settings: Settings
) -> NewJob | Ignored:
    alert = alert if isinstance(alert, dict) else {}
    labels = _labels(alert)
    if not labels or labels.get("alertname") in _GRAFANAS_OWN:
        return "NoRule"
    cluster = _cluster(path_cluster or labels.get(settings.alert_cluster_label), caller, settings)
    rule = next(
        (r for r in (*settings.rules, *_DEFAULT_RULES) if _matches(r, labels, cluster)), None
    )
    status = "resolved" if alert.get("status") == "resolved" else "firing"
    if status == "resolved" and not (rule and rule.on_resolved):
        return "Resolved"
    if rule is None or cluster is None:
        return "UnknownCluster" if rule else "NoRule"
    target = {"cluster": cluster.name}
    if rule.job == "evict":
        if not (node := _node(labels)):
            return "NoNode"
        target["node"] = node
    key = f"alert:{rule.name}:{cluster.name}:{target.get('node', '')}:{status}"
    request = rule.request | target
    return NewJob(
        kind=rule.job,
        request=json_text.encode(request),
        cluster=cluster.name,
        sender=f"rule:{rule.name}",
        account=caller.sender,
        may_write=Context(settings, caller.fleet).would_write(kinds.named(rule.job), request),
        once=triggers.once(key, _DUPLICATE_SECONDS),
    )


def _labels(alert: dict[str, Any]) -> dict[str, str]:
    if not isinstance(given := alert.get("labels"), dict):
        return {}
    return {name: value for name, value in given.items() if isinstance(value, str)}


def _node(labels: dict[str, str]) -> str | None:
    # The instance of kube-state-metrics is that exporter's own address.
    instance = None if labels.get("job") == "kube-state-metrics" else labels.get("instance")
    return labels.get("node") or instance


def _cluster(name: str | None, caller: Caller, settings: Settings) -> Cluster | None:
    if not name and settings.clusters and len(settings.clusters) == 1:
        name = settings.clusters[0].name
    return caller.fleet.named(name) if name and name in caller.fleet else None


def _matches(rule: Rule, labels: dict[str, str], cluster: Cluster | None) -> bool:
    is_for_cluster = cluster is None or rule.cluster_selector.matches(cluster.labels)
    return is_for_cluster and all(
        re.fullmatch(pattern, labels.get(name, "")) for name, pattern in rule.match.items()
    )
