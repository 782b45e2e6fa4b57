"""The connections that a process keeps to its clusters."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fleetcrew.clusters import kubeconfig
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.clusters.credentials import Session


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    session: "Session | None" = None
    files: Hashable = None


_slots: dict[Hashable, _Slot] = {}


def current(cluster: Cluster, timeout_seconds: float, rejected: "Session | None") -> "Session":
    """The kept session, unless it has expired, was rejected, or its kubeconfig has changed."""
    from fleetcrew.clusters import credentials  # imports `kubernetes`, which takes a while

    slot = _slots.setdefault((cluster.kubeconfig, cluster.context, cluster.in_cluster), _Slot())
    paths = [path for path in kubeconfig.paths(cluster.kubeconfig) if path.is_file()]
    files = tuple((path, path.stat().st_mtime_ns) for path in paths)
    with slot.lock:
        kept = slot.session
        if not kept or kept is rejected or kept.valid_until < time.time() or slot.files != files:
            kept = slot.session = credentials.log_in(cluster, timeout_seconds)
            slot.files = files
        return kept
