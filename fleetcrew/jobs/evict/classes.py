"""Koordinator's classes of pod: which feature may evict one, and how early."""

import json
from typing import NamedTuple

from fleetcrew.jobs.evict.pressure import NodePolicy
from fleetcrew.jobs.evict.request import BEST_EFFORT, OPTED_IN, EvictRequest
from fleetcrew.kube import pod_request
from fleetcrew.kube.selectors import parse_int64
from fleetcrew.model.pod import Pod

_QOS_LABELS = ("LSE", "LSR", "LS", "BE", "SYSTEM")
_PRIORITY_CLASSES = {"koord-prod": 9500, "koord-mid": 7500, "koord-batch": 5500, "koord-free": 3500}


class Rank(NamedTuple):
    """Lower ranks go first. The features' names sort in the order in which they are used."""

    feature: str
    priorities: tuple[int, ...]


def rank_of(pod: Pod, request: EvictRequest, policy: NodePolicy) -> Rank | str:
    """The pod's rank, or the reason why no feature takes it."""
    holding = []
    if BEST_EFFORT in request.features and _is_best_effort(pod, policy.takes_kubernetes_class):
        holding.append(Rank(BEST_EFFORT, (pod.spec.priority,)))
    if OPTED_IN in request.features and _has_opted_in(pod, policy.priority_threshold):
        holding.append(Rank(OPTED_IN, _opted_in_priorities(pod)))
    if not holding:
        return "NotBestEffort"
    return next((rank for rank in holding if _allows(pod, rank.feature)), "EvictionPolicy")


def _is_best_effort(pod: Pod, takes_kubernetes_class: bool) -> bool:
    if (label := pod.labels.get("koordinator.sh/qosClass")) in _QOS_LABELS:
        return label == "BE"
    if not takes_kubernetes_class:
        return False
    return pod.qos_class == "BestEffort" if pod.qos_class else pod_request.is_best_effort(pod.spec)


def _effective_priority(pod: Pod) -> int:
    named = pod.labels.get("koordinator.sh/priority-class", "")
    by_class = "koord-batch" if _is_best_effort(pod, takes_kubernetes_class=True) else "koord-prod"
    return pod.spec.priority or _PRIORITY_CLASSES.get(named) or _PRIORITY_CLASSES[by_class]


def _has_opted_in(pod: Pod, threshold: int | None) -> bool:
    is_labelled = pod.labels.get("koordinator.sh/eviction-enabled") == "true"
    return is_labelled and threshold is not None and _effective_priority(pod) <= threshold


def _opted_in_priorities(pod: Pod) -> tuple[int, ...]:
    first = parse_int64(pod.annotations.get("koordinator.sh/eviction-priority", "")) or 0
    last = parse_int64(pod.labels.get("koordinator.sh/priority", ""))
    effective = _effective_priority(pod)
    if not -(2**31) <= first < 2**31:
        first = 0
    return first, effective, (effective if last is None else last)


def _allows(pod: Pod, feature: str) -> bool:
    if (written := pod.annotations.get("koordinator.sh/eviction-policy")) is None:
        return True
    try:
        allowed = json.loads(written)
    except (ValueError, RecursionError):
        return False
    is_list_of_text = isinstance(allowed, list) and all(isinstance(name, str) for name in allowed)
    return is_list_of_text and feature in allowed
