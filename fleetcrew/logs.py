"""One JSON object a line on standard error, from our code and from libraries alike."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor

# At INFO these print requests and results, or repeat what our own records say.
_TALKATIVE = ("celery.app.trace", "celery.worker.strategy", "celery.pool", "kombu", "urllib3")


def _without_payloads(_logger: object, _level: str, event: EventDict) -> EventDict:
    """When Celery gives up on a message it prints the whole of it, request included."""
    record = event.get("_record")
    if record and record.name == "celery.worker.consumer.consumer" and "\n" in str(record.msg):
        event["event"] = str(record.msg).strip().partition("\n")[0].partition("%")[0].strip(": ")
        event.pop("exc_info", None)
    return event


def configure(level: str) -> None:
    stamps: list[Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True, key="time"),
    ]
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamps,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*stamps, _without_payloads],
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                structlog.processors.JSONRenderer(),
            ],
        )
    )
    # Libraries never go below INFO, since their debug records hold what passes through them.
    ours = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(handlers=[handler], level=max(ours, logging.INFO), force=True)
    logging.getLogger("fleetcrew").setLevel(ours)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(max(ours, logging.WARNING))
    logging.captureWarnings(True)
