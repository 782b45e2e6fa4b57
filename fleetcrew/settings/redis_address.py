"""A Redis URL in its parts. No message here repeats the URL, which may hold a password."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from fleetcrew.errors import hint, invalid, quoted

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


@dataclass(frozen=True)
class RedisAddress:
    host: str
    port: int
    database: int
    username: str | None
    password: str | None = field(repr=False)
    tls: dict[str, str] | None
    """The certificate files by redis-py's names; None without TLS."""


def parse(url: str) -> RedisAddress:
    try:
        parts = urlsplit(url)
        port, database = parts.port or 6379, int(parts.path.strip("/") or 0)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("redis", "rediss") or not parts.hostname:
        raise invalid(
            "expected redis://[[user]:password@]host[:port][/database], or rediss:// for TLS, "
            "with special characters in the password percent-encoded"
        )
    options = dict(parse_qsl(parts.query))
    if options and parts.scheme == "redis":
        raise invalid("only a rediss:// URL takes options")
    if options.pop("ssl_cert_reqs", "required") not in ("required", "CERT_REQUIRED"):
        raise invalid("the certificate is always verified; name its authority in ssl_ca_certs")
    for option in options.keys() - _TLS_FILES:
        raise invalid(f"unknown option {quoted(option)}; {hint(option, _TLS_FILES)}")
    return RedisAddress(
        # Not `hostname`, which is lower-cased: it may be a name in Sentinel.
        host=parts.netloc.rpartition("@")[2].removesuffix(f":{port}").strip("[]"),
        port=port,
        database=database,
        username=unquote(parts.username) if parts.username else None,
        password=unquote(parts.password) if parts.password else None,
        tls=options if parts.scheme == "rediss" else None,
    )


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal():
        raise invalid(f"expected host:port, got {quoted(address)}")
    return host.strip("[]"), int(port)
