"""What queues and tasks are called in Celery."""

from fleetcrew.runs import kinds

DEFAULT_QUEUE = "celery"
CALLS = "calls"
JOB_QUEUES = (*kinds.NAMES, DEFAULT_QUEUE)
QUEUES = (*JOB_QUEUES, CALLS)


def task(kind: str) -> str:
    return f"fleetcrew.{kind}"
