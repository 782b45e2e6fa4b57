"""Server-side scripts. Each takes a JSON mapping of options, then any large values as they are."""

import functools
import hashlib
from importlib import resources
from typing import Any

import msgspec
import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import keys

_NEWER_FORMAT = "NEWERFORMAT"


def _read(package: str, name: str) -> str:
    return (resources.files(package) / "scripts" / f"{name}.lua").read_text("utf-8")


@functools.cache
def _prelude() -> str:
    names = (f"{name} = {value!r}" for name, value in vars(keys).items() if name.isupper())
    return f"local KEY = {{{', '.join(names)}}}\n{_read('fleetcrew.queue', 'prelude')}"


class Script:
    def __init__(
        self, name: str, *, uses: tuple[str, ...] = (), package: str = __package__
    ) -> None:
        shared = [_read(package, library) for library in uses]
        self.source = "\n".join([_prelude(), *shared, _read(package, name)])
        self.digest = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def __call__(self, client: redis.Redis, *values: Any, **options: Any) -> Any:
        arguments = (encoded(options), *values)
        try:
            try:
                return _send(client, "EVALSHA", self.digest, 0, *arguments)
            except redis.exceptions.NoScriptError:
                return _send(client, "EVAL", self.source, 0, *arguments)
        except redis.ResponseError as error:
            refuse_newer_format(error)
            raise


def _send(client: redis.Redis, *command: Any) -> Any:
    """Past the client's hooks for retries, telemetry and replies, none of which a script uses."""
    connection: Any = client.connection_pool.get_connection()
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        client.connection_pool.release(connection)


def encoded(options: dict[str, Any]) -> bytes:
    """Without nulls, which Lua's JSON reader would not turn into nil."""
    return msgspec.json.encode(
        {name: value for name, value in options.items() if value is not None}
    )


def refuse_newer_format(error: redis.ResponseError) -> None:
    if found := str(error).partition(_NEWER_FORMAT)[2].split():
        raise JobError(
            f"Redis holds data of format {found[0]}, and this fleetcrew reads format "
            f"{keys.FORMAT_VERSION}; upgrade fleetcrew, or give it another Redis database",
            "Unavailable",
        ) from None


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
