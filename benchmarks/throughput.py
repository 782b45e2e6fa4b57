"""Small jobs through one worker, with events and logs on."""

import uuid
from collections.abc import Iterator

from benchmarks import backlog, stock
from benchmarks.measuring import alternating, scratch_folder
from benchmarks.rows import Row
from tests.support.objects import node, pod
from tests.support.service import Service

_JOBS = 1500
_ROUNDS = 7
_SMALL = {"objects": [node("a"), pod("web", on="a", cpu="1")]}


def rows() -> Iterator[Row]:
    with scratch_folder() as folder, Service(folder) as service, stock.running(folder) as theirs:
        worker = service.start_worker("-c", stock.CHILDREN)

        def results_stored() -> int:
            return int(theirs.redis.client.dbsize())

        def send(_number: int) -> None:
            # Without a subscription for each result, which no reader would ever drain.
            with theirs.client.producer_or_acquire() as producer:
                message = theirs.client.amqp.create_task_message(str(uuid.uuid4()), "nothing")
                theirs.client.amqp.send_task_message(producer, "nothing", message)

        measures = {
            "ours": lambda: backlog.status_jobs_per_second(service, [worker], [_SMALL] * _JOBS),
            "stock": lambda: backlog.per_second([theirs.worker], _JOBS, send, results_stored),
        }
        alternating(measures, rounds=1)
        rates = alternating(measures, _ROUNDS)
    work = "Small `status` jobs through one worker"
    yield Row(work, "a second", rates["ours"], stock.TITLE, rates["stock"], at_least=1.3)
