"""Flower, read-only, on our Celery app."""

import contextlib
import ipaddress
import signal

import structlog
from flower import command
from flower.app import Flower
from flower.urls import settings as web_settings
from tornado.options import options

from fleetcrew import logs
from fleetcrew.errors import invalid
from fleetcrew.queue.celery_app import App
from fleetcrew.settings import Settings

log = structlog.get_logger(__name__)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(settings: Settings, host: str, port: int) -> None:
    """Not through Flower's own command, which runs any flowerconfig.py that it finds."""
    logs.configure(settings.log_level)
    command.apply_env_options()
    options.address, options.port, options.read_only = host, port, True
    if not (_is_loopback(host) or any(options.basic_auth or ()) or options.auth):
        raise invalid(
            f"--host: on {host} Flower needs a login; set FLOWER_BASIC_AUTH=user:password, "
            "or Flower's OAuth variables"
        )
    command.extract_settings()
    command.setup_logging()
    # With a result backend, Flower's API would serve the results of stock clients.
    flower = Flower(capp=App(settings, result_backend=None), options=options, **web_settings)
    try:
        flower.start_http_server()
    except OSError as error:
        raise invalid(f"cannot listen on {host}:{port}: {error.strerror}") from None
    log.info("flower.listening", host=host, port=port)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        flower.start()
    flower.stop()
