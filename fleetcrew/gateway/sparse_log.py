"""Warnings that a client without a token can cause, and so must not be able to repeat at will."""

import time

import structlog

_QUIET_SECONDS = 60

log = structlog.get_logger("fleetcrew.gateway")
_quiet_until: dict[tuple[str, ...], float] = {}


def warning(event: str, **fields: str) -> None:
    """The same line comes at most once a minute. Its fields must not be the client's words."""
    line, now = (event, *fields.values()), time.monotonic()
    if now >= _quiet_until.get(line, 0):
        _quiet_until[line] = now + _QUIET_SECONDS
        log.warning(event, **fields)
