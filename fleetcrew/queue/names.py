"""What queues and tasks are called in Celery."""

from fleetcrew.runs import kinds

DEFAULT_QUEUE = "celery"
CALLS = "calls"
JOB_QUEUES = (*kinds.NAMES, DEFAULT_QUEUE)
QUEUES = (*JOB_QUEUES, CALLS)
ALL_JOBS = "jobs"
"""Stands for JOB_QUEUES in `--queues`, so that such a pool also takes a later release's kinds."""


def task(kind: str) -> str:
    return f"fleetcrew.{kind}"
