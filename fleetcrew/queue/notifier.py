"""Wakes those who wait for a job when Redis announces its end: one subscription a process."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import redis

from fleetcrew.queue import keys

_PING_SECONDS = 1
_SILENT_SECONDS = 4
_RECONNECT_SECONDS = 0.25


class Notifier:
    def __init__(self, client: redis.Redis) -> None:
        self._client = client
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)
        self.is_closed = False

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, name="notifier", daemon=True).start()

    def close(self) -> None:
        self.is_closed = True
        self._wake(None)

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever the job's record is worth reading again."""
        event = asyncio.Event()
        self._waiting[job_id].add(event)
        try:
            yield event
        finally:
            self._waiting[job_id].discard(event)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def _wake(self, job_id: str | None) -> None:
        for watched in list(self._waiting) if job_id is None else [job_id]:
            for event in self._waiting.get(watched, ()):
                event.set()

    def _listen(self) -> None:
        while not self.is_closed:
            subscription: Any = self._client.pubsub()
            try:
                subscription.subscribe(keys.ENDINGS)
                self._relay(subscription)
            except redis.RedisError:
                time.sleep(_RECONNECT_SECONDS)
            finally:
                subscription.close()

    def _relay(self, subscription: Any) -> None:
        heard_at = time.monotonic()
        while time.monotonic() - heard_at < _SILENT_SECONDS:
            heard = subscription.get_message(timeout=_PING_SECONDS)
            if self.is_closed:
                return
            if heard is None:
                subscription.ping()
                continue
            heard_at = time.monotonic()
            if heard["type"] == "subscribe":  # endings may have been missed until now
                self._loop.call_soon_threadsafe(self._wake, None)
            elif heard["type"] == "message":
                job_id = heard["data"].decode(errors="replace")
                if job_id in self._waiting:
                    self._loop.call_soon_threadsafe(self._wake, job_id)
