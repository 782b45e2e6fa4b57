"""Periods that begin on a cron schedule and last for a duration."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

_DAY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Periods:
    """A schedule that cannot be read, or that names no day, raises ValueError when it is used."""

    schedule: str
    seconds: float
    zone: tzinfo = UTC

    def current_end(self, now: float) -> float | None:
        """The end of the earliest period that holds `now`, or None if there is none."""
        start = self.next_start(now - self.seconds)
        return start + self.seconds if start <= now else None

    def next_start(self, after: float) -> float:
        """A time that the clocks skip comes that much later. One that they repeat counts once."""
        from croniter import croniter

        # The schedule is walked in wall time, from early enough to meet a time that was skipped.
        moments = (after - _DAY_SECONDS, after)
        offset = min(
            datetime.fromtimestamp(t, self.zone).utcoffset() or timedelta() for t in moments
        )
        wall_times = croniter(self.schedule, datetime.fromtimestamp(after, UTC) + offset)
        while True:
            start: float = wall_times.get_next(datetime).replace(tzinfo=self.zone).timestamp()
            if start > after:
                return start
