"""The embedded server: on loopback, with a password, and with its data on disk."""

import json
import os
import secrets
import shutil
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from fleetcrew.errors import JobError
from fleetcrew.stack import programs
from fleetcrew.stack.supervisor import LOOPBACK, Part, free_port


def program() -> Path:
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return Path(found)
    try:
        return programs.from_conda_forge("valkey-server") / "valkey-server"
    except JobError as error:
        remedy = "install Valkey or Redis, or set FLEETCREW_REDIS_URL"
        raise JobError(f"{error}; {remedy}", error.code) from error


def write_private(path: Path, text: str) -> None:
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)


def embedded(folder: Path, log_file: Path | None) -> tuple[Part, str]:
    """The server, not yet started, and its URL."""
    port, password = free_port(), secrets.token_hex(24)
    options = {
        "bind": LOOPBACK,
        "port": str(port),
        "requirepass": password,  # in a file, since anyone can read a command line
        "dir": str(folder),
        "appendonly": "yes",
        "save": "",
        "maxmemory-policy": "noeviction",
        "loglevel": "warning",
    }
    config = folder / "redis.conf"
    lines = (f"{name} {json.dumps(value, ensure_ascii=False)}\n" for name, value in options.items())
    write_private(config, "".join(lines))
    url = f"redis://:{password}@{LOOPBACK}:{port}/0"

    def answers() -> bool:
        try:
            with redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), protocol=2) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False

    command = [program(), config]
    return Part("redis", command, is_ready=answers, log_file=log_file or folder / "redis.log"), url
