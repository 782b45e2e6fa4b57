"""Times as Kubernetes writes them."""

import re
from datetime import UTC, datetime

from fleetcrew.errors import invalid, quoted

_RFC3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
_DURATION_PART = re.compile(r"([0-9]*\.?[0-9]+)(ms|s|m|h)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_YEAR_SECONDS = 365 * 24 * 3600


def rfc3339(seconds: float, *, precision: str = "seconds") -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def parse(text: str) -> float:
    """Seconds since 1970. A time without a zone is refused, since it could be anyone's."""
    try:
        if _RFC3339.fullmatch(text.upper()):
            return datetime.fromisoformat(text.upper()).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        pass
    raise invalid(f"{quoted(text)} is not an RFC 3339 time such as 2026-01-05T09:30:00Z")


def span_seconds(text: str) -> float:
    """How long something is to last, as a user gives it."""
    seconds = duration_seconds(text)
    if seconds is None or not 1 <= seconds <= _YEAR_SECONDS:
        raise invalid(f"{quoted(text)} is not a duration from 1s to 8760h, such as 2h or 1h30m")
    return seconds


def duration_seconds(text: str) -> float | None:
    """A duration as Go writes it, such as 1m30s. None if it is not one."""
    if not text or len(text) > 100 or _DURATION_PART.sub("", text):
        return None
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in _DURATION_PART.findall(text))
