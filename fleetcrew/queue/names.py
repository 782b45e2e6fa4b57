"""What queues and tasks are called in Celery."""

from fleetcrew.runs import kinds

DEFAULT_QUEUE = "celery"
QUEUES = (*kinds.NAMES, DEFAULT_QUEUE)


def task(kind: str) -> str:
    return f"fleetcrew.{kind}"
