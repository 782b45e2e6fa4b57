"""Whether `schedules`, by replacing the default, has left clusters without a status job."""

from collections.abc import Iterable

import structlog

from fleetcrew.settings.schema import Cluster, Settings

_NAMES_SHOWN = 5

log = structlog.get_logger(__name__)


def warning(settings: Settings, among: Iterable[Cluster] | None = None) -> str | None:
    if not settings.schedules:  # nobody writes `schedules: []` by accident
        return None
    selectors = [each.cluster_selector for each in settings.schedules if each.job == "status"]
    missed = [
        cluster.name
        for cluster in (settings.clusters or [] if among is None else among)
        if not any(selector.matches(cluster.labels) for selector in selectors)
    ]
    if selectors and not missed:
        return None
    named = ", ".join(missed[:_NAMES_SHOWN]) if selectors else "any cluster"
    if selectors and len(missed) > _NAMES_SHOWN:
        named += f" and {len(missed) - _NAMES_SHOWN} more"
    return (
        f"No schedule runs status for {named}, so the page and the metrics go stale. The setting "
        "`schedules` replaces the default; add {name: sweep, job: status, everySeconds: 60} to it."
    )


def warn(settings: Settings) -> None:
    if text := warning(settings):
        log.warning("schedules.no_status", remedy=text)
