"""One JSON object a line on standard error, from our code and from libraries alike."""

import contextlib
import logging
import os
import sys

import structlog
from structlog.typing import EventDict, Processor

_STANDARD_ERROR = 2
# At INFO these print requests and results, or repeat what our own records say.
_TALKATIVE = ("celery.app.trace", "celery.worker.strategy", "celery.pool", "kombu", "urllib3")


def _without_payloads(_logger: object, _level: str, event: EventDict) -> EventDict:
    """When Celery gives up on a message it prints the whole of it, request included."""
    record = event.get("_record")
    if record and record.name == "celery.worker.consumer.consumer" and "\n" in str(record.msg):
        event["event"] = str(record.msg).strip().partition("\n")[0].partition("%")[0].strip(": ")
        event.pop("exc_info", None)
    return event


class _Lines:
    """Our own records skip `logging`, which takes three times as long. structlog's writers hold a
    lock, and a worker's child could inherit that while it is held.
    """

    def __init__(self, name: str = "fleetcrew") -> None:
        self.name = name

    def info(self, line: str) -> None:
        with contextlib.suppress(OSError):  # a full disk must not fail a job
            os.write(_STANDARD_ERROR, f"{line}\n".encode())

    debug = warning = error = exception = critical = info


def configure(level: str) -> None:
    ours = logging.getLevelNamesMapping()[level.upper()]
    stamps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True, key="time"),
    ]
    as_json: list[Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=[*stamps, *as_json],
        logger_factory=_Lines,
        wrapper_class=structlog.make_filtering_bound_logger(ours),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamps, _without_payloads],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *as_json],
        )
    )
    # Libraries never go below INFO, since their debug records hold what passes through them.
    logging.basicConfig(handlers=[handler], level=max(ours, logging.INFO), force=True)
    logging.getLogger("fleetcrew").setLevel(ours)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(max(ours, logging.WARNING))
    logging.captureWarnings(True)
