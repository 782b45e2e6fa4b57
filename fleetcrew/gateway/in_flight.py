"""Bounds the bytes of all the request bodies that the gateway holds.

Bytes count as they arrive, so a client that only announces a large body holds nothing. Once the
budget is spent, one body at a time may go beyond it, or half-read bodies would wait for each other.
"""

import asyncio
from collections import defaultdict

from starlette.types import ASGIApp, Receive, Scope, Send

from fleetcrew.errors import JobError

SMALL_BYTES = 64 << 10
"""A body up to this size never waits. The server has buffered as much for any connection."""

_LEAST_BUDGET_BYTES = 32 << 20
_MAX_WAITING = 64
_WAIT_SECONDS = 60
_SHARE = "body_share"


class _Budget:
    def __init__(self) -> None:
        self.spent_bytes = 0
        self.overdrawn_by: Share | None = None
        self.waiting = 0
        self.freed = asyncio.Event()


# Several, so that uploads of snapshots hold up no webhook, and strangers hold up nobody.
_budgets: defaultdict[str, _Budget] = defaultdict(_Budget)


class Share:
    """One request's part of a budget, held until `release`."""

    def __init__(self, scope: Scope, limit_bytes: int, budget: str) -> None:
        self._budget = _budgets[budget]
        self._budget_bytes = max(limit_bytes, _LEAST_BUDGET_BYTES)
        self._held_bytes = 0
        scope["state"][_SHARE] = self

    async def grow_to(self, size_bytes: int) -> None:
        if size_bytes <= SMALL_BYTES or self._take(size_bytes):
            return
        if self._budget.waiting >= _MAX_WAITING:
            raise _full()
        self._budget.waiting += 1
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                while not self._take(size_bytes):
                    self._budget.freed.clear()
                    await self._budget.freed.wait()
        except TimeoutError:
            raise _full() from None
        finally:
            self._budget.waiting -= 1

    def _take(self, size_bytes: int) -> bool:
        budget, more = self._budget, size_bytes - self._held_bytes
        if budget.overdrawn_by is self:
            return True
        if budget.spent_bytes + more <= self._budget_bytes:
            budget.spent_bytes += more
            self._held_bytes = size_bytes
            return True
        if budget.overdrawn_by:
            return False
        self.give_back()
        budget.overdrawn_by = self
        return True

    def give_back(self) -> None:
        self._budget.spent_bytes -= self._held_bytes
        self._held_bytes = 0
        if self._budget.overdrawn_by is self:
            self._budget.overdrawn_by = None
        self._budget.freed.set()


def _full() -> JobError:
    return JobError("the gateway holds too many large bodies; try again shortly", "Unavailable")


def release(scope: Scope) -> None:
    if share := scope["state"].pop(_SHARE, None):
        share.give_back()


def releasing(app: ASGIApp) -> ASGIApp:
    """A middleware: however a request ends, its share goes back."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        finally:
            release(scope)

    return serve
