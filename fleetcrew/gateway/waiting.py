"""Holds a caller's answer until its job ends. Redis wakes it, so nothing polls."""

import asyncio
import contextlib

import redis
from starlette.concurrency import run_in_threadpool

from fleetcrew.gateway.services import Services
from fleetcrew.queue import records
from fleetcrew.queue.job import Job


async def until_ended(services: Services, job: Job, seconds: float) -> Job:
    """The job once it has ended, or as last seen when the time is up or the gateway stops."""
    if job.has_ended or seconds <= 0:
        return job
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    with services.notifier.watch(job.id) as news:
        while True:
            news.clear()
            # The job is accepted, so an outage from here on is no reason to refuse it.
            with contextlib.suppress(redis.RedisError):
                fresh = await run_in_threadpool(records.get, services.redis, job.id)
                job = fresh or job
            if job.has_ended or clock() >= deadline or services.notifier.is_closed:
                return job
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await news.wait()
