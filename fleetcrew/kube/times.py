"""Times as Kubernetes writes them."""

from datetime import UTC, datetime


def rfc3339(seconds: float, *, precision: str = "seconds") -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")
