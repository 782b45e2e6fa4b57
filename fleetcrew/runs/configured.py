"""Settings, with the checks that need the kinds of job."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleetcrew import settings as settings_file
from fleetcrew import validation
from fleetcrew.errors import invalid, within
from fleetcrew.jobs.request import SOURCE_KEYS
from fleetcrew.runs import kinds
from fleetcrew.settings import Settings


def load(path: Path | None, environment: Mapping[str, str] = os.environ) -> Settings:
    """A request in the settings that could never run stops the start, not a job at night."""
    settings = settings_file.load(path, environment)
    for cluster in settings.clusters or []:
        for kind, defaults in cluster.defaults.items():
            with within(f"clusters: {cluster.name}: defaults: {kind}"):
                validation.check_part(kinds.named(kind).request, _for_any_cluster(defaults))
    if "schedules" in settings.model_fields_set:
        for schedule in settings.schedules:
            with within(f"schedules: {schedule.name}"):
                _check_request(schedule.job, schedule.request)
    for rule in settings.rules:
        with within(f"rules: {rule.name}"):
            _check_request(rule.job, rule.request)
    return settings


def _check_request(kind: str, fields: dict[str, Any]) -> None:
    validation.parse(kinds.named(kind).request, _for_any_cluster(fields))


def _for_any_cluster(fields: dict[str, Any]) -> dict[str, Any]:
    if given := [key for key in SOURCE_KEYS if key in fields]:
        raise invalid(f"the cluster is filled in; leave out `{given[0]}`")
    return {**fields, "cluster": "any"}
