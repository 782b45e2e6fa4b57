"""`fleetcrew.run`: a job in the caller's own process."""

import functools
import os
from collections.abc import Callable
from typing import Any

from fleetcrew import settings
from fleetcrew.errors import JobError
from fleetcrew.jobs.request import Result
from fleetcrew.jobs.result import FleetResult, Record
from fleetcrew.runs import configured, fleets, kinds
from fleetcrew.runs.context import Context

FleetProgress = Callable[[int, list[str]], None]
"""Told how many clusters are asked, and which have not answered yet."""


def run(kind: str, request: dict[str, Any]) -> dict[str, Any]:
    """Run one job and give its result. Safe from any thread; needs no Redis; changes no cluster.

    Raises JobError.
    """
    return execute(kind, request, Context(_current_settings()))


def execute(
    kind_name: str, given: Any, context: Context, progress: FleetProgress = lambda *_: None
) -> Result:
    return _answer(kinds.named(kind_name), given, context, progress).as_builtins()


def _answer(kind: kinds.Kind[Any], given: Any, context: Context, progress: FleetProgress) -> Record:
    try:
        if fleets.is_fleet_request(given):
            return _of_fleet(kind, given, context, progress)
        return kind.run(context.parse(kind, given), context)
    except JobError:
        raise
    except Exception as bug:
        raise JobError(f"a bug in fleetcrew: {bug!r}; please report it", "Internal") from bug


def _of_fleet(
    kind: kinds.Kind[Any], given: dict[str, Any], context: Context, progress: FleetProgress
) -> FleetResult[Record]:
    def ask(name: str) -> Record:
        request = fleets.of_cluster(given, name)
        return _answer(kind, request, Context(context.settings, context.fleet), progress)

    names, rows = fleets.check(kind, given, context).names, []
    unanswered = dict.fromkeys(names)
    progress(len(names), list(unanswered))
    for row in fleets.side_by_side(names, ask):
        rows.append(row)
        del unanswered[row.name]
        progress(len(names), list(unanswered))
    return fleets.result(rows)


def _current_settings() -> settings.Settings:
    path = os.environ.get(settings.CONFIG_VARIABLE)
    try:
        changed_at = os.stat(path).st_mtime_ns if path else None  # noqa: PTH116 - on every call
    except OSError:
        changed_at = None
    return _settings(path, changed_at)


@functools.lru_cache(maxsize=1)
def _settings(_path: str | None, _changed_at: int | None) -> settings.Settings:
    return configured.load(settings.config_path())
