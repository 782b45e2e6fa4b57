"""The baseline: stock Celery with late acknowledgement, events and a result backend."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import celery

from tests.support.processes import BIN, ROOT, Process
from tests.support.redis_server import RedisServer

TITLE = "Stock Celery, no-op task"
CHILDREN = 2
"""For both sides: one a core of a small machine."""

_URL_VARIABLE = "STOCK_REDIS_URL"


def _nothing() -> None:
    pass


def _app(url: str | None) -> celery.Celery:
    made = celery.Celery("stock", broker=url, backend=url)
    made.conf.update(task_acks_late=True, worker_send_task_events=True)
    made.task(name="nothing")(_nothing)
    return made


app = _app(os.environ.get(_URL_VARIABLE))


class Stock(NamedTuple):
    client: celery.Celery
    worker: Process
    redis: RedisServer

    def round_trip(self) -> None:
        self.client.send_task("nothing").get(30)


@contextlib.contextmanager
def running(folder: Path) -> Iterator[Stock]:
    redis = RedisServer(folder / "stock-redis")
    command = [BIN / "celery", "-A", f"{__name__}:app", "worker", "-c", CHILDREN]
    command += ["--without-gossip", "--without-mingle"]
    variables = {_URL_VARIABLE: redis.url, "C_FORCE_ROOT": 1}
    with redis.process, Process(command, folder / "stock.log", variables, cwd=ROOT) as worker:
        stock = Stock(_app(redis.url), worker, redis)
        stock.round_trip()
        yield stock
