"""Maintenance windows: the times at which a cluster may be written to."""

import time
import zoneinfo
from typing import Annotated, Literal

from pydantic import Field

from fleetcrew.errors import hint, invalid, quoted
from fleetcrew.kube import cron, times
from fleetcrew.validation import Model, checked

_CRON_FIELDS = 5


def _check_schedule(schedule: str) -> None:
    """croniter also reads seconds, years and random times, on which workers would disagree."""
    fields = schedule.lower().split()
    is_plain = len(fields) == _CRON_FIELDS and not any(f.startswith(("r", "h")) for f in fields)
    try:
        if is_plain or schedule.startswith("@"):
            cron.Periods(schedule, 0).next_start(time.time())
            return
    except ValueError:
        pass
    raise invalid(
        f"{quoted(schedule)} is not a cron schedule that ever comes; give minute, hour, day, "
        "month and weekday, such as '0 22 * * mon-fri'"
    )


def _check_zone(name: str) -> None:
    if name == "localtime":
        raise invalid("'localtime' differs between machines; name a zone such as Europe/Berlin")
    try:
        zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        advice = hint(name, zoneinfo.available_timezones())
        raise invalid(f"{quoted(name)} is not an IANA time zone; {advice}") from None


class MaintenanceWindow(Model):
    actions: Annotated[list[Literal["evict", "launch", "bind", "drain"]], Field(min_length=1)]
    schedule: Annotated[str, checked(_check_schedule)]
    duration: Annotated[str, checked(times.span_seconds)]
    time_zone: Annotated[str, checked(_check_zone)] = "UTC"

    @property
    def periods(self) -> cron.Periods:
        zone = zoneinfo.ZoneInfo(self.time_zone)
        return cron.Periods(self.schedule, times.span_seconds(self.duration), zone)
