"""For the commands that only a gateway can answer."""

from typing import Any

import click

from fleetcrew.cli import options
from fleetcrew.client import Gateway

_LARGEST_PAGE = 1000


def required(url: str | None) -> str:
    if not url:
        raise click.UsageError("give --gateway URL, or set FLEETCREW_GATEWAY")
    return url


def connect(url: str | None) -> Gateway:
    return Gateway(required(url), options.token())


def newest(
    gateway: Gateway, what: str, limit: int, filters: dict[str, Any]
) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    cursor = None
    while len(found) < limit:
        query = {**filters, "limit": min(limit - len(found), _LARGEST_PAGE), "cursor": cursor}
        page = gateway.call("GET", f"/v1/{what}", query)
        found += page[what]
        if not (cursor := page["next"]):
            break
    return found
