"""The Celery message of a job that has a record.

It carries no request: that stays in Redis under the job's id. So a large request is not
encoded twice and decoded in two processes, and nothing that prints a message can leak one.
"""

import base64

import msgspec

from fleetcrew.queue import names

RECORD_HEADER = "fleetcrew_job"
HIDDEN = "(not shown)"

_NO_ARGUMENTS = base64.b64encode(b"[[],{},{}]").decode()


def build(job_id: str, kind: str, queue: str, cluster: str | None, delay_ms: int) -> bytes:
    return msgspec.json.encode(
        {
            "body": _NO_ARGUMENTS,
            "content-encoding": "utf-8",
            "content-type": "application/json",
            "headers": {
                "lang": "py",
                "task": names.task(kind),
                "id": job_id,
                "root_id": job_id,
                "retries": 0,
                "argsrepr": f"cluster {cluster}" if cluster else "snapshot or fleet",
                "kwargsrepr": "{}",
                "ignore_result": True,
                RECORD_HEADER: job_id,
                "fleetcrew_delay_ms": delay_ms,
            },
            "properties": {
                "correlation_id": job_id,
                "delivery_mode": 2,
                "delivery_info": {"exchange": "", "routing_key": queue},
                "priority": 0,
                "body_encoding": "base64",
                "delivery_tag": job_id,
            },
        }
    )
