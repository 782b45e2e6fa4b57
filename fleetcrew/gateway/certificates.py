"""Lets a listener take rotated certificates. Open connections keep the old one."""

import ssl
from pathlib import Path

import uvicorn
from uvicorn.config import create_ssl_context

from fleetcrew.errors import invalid
from fleetcrew.settings import Settings
from fleetcrew.settings.reloading import Problem, Reloader
from fleetcrew.settings.watching import Watched


def follow(config: uvicorn.Config, reloader: Reloader) -> None:
    if not (config.ssl and (certificate := config.ssl_certfile)):
        return
    key, authority = config.ssl_keyfile, config.ssl_ca_certs

    def read() -> ssl.SSLContext:
        checks = (config.ssl_version, config.ssl_cert_reqs, authority, config.ssl_ciphers)
        try:
            return create_ssl_context(certificate, key, None, *checks)
        except OSError as error:
            raise invalid(f"{certificate}: not a readable certificate or key: {error}") from None

    watched = Watched([Path(name) for name in (certificate, key, authority) if name], read)

    def step(_settings: Settings) -> list[Problem]:
        watched.refresh()
        return [Problem("certificate", watched.problem)] if watched.problem else []

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = watched.value or connection.context

    # OpenSSL calls this in every handshake, whether or not the client sends a name.
    config.ssl.sni_callback = choose
    reloader.follow(step)
