"""Keeps a worker's price lists the same as every other worker's."""

import threading

import redis
import structlog

from fleetcrew.errors import JobError
from fleetcrew.prices.cache import Cache
from fleetcrew.queue import connection
from fleetcrew.queue.celery_app import App
from fleetcrew.state import price_lists

_EVERY_SECONDS = 15

log = structlog.get_logger(__name__)


def keep_shared(app: App, stopping: threading.Event) -> None:
    logged = None
    while not stopping.is_set():
        try:
            price_lists.exchange(app.redis, Cache(app.settings))
            logged = None
        except redis.RedisError as error:
            log.debug("prices.waiting", cause=connection.described(error))
        except JobError as error:
            if logged != error.message:
                log.error("prices.not_cached", cause=error.message)
            logged = error.message
        except Exception:  # the thread must outlive a bug in one exchange
            log.exception("prices.crashed")
        stopping.wait(_EVERY_SECONDS)
