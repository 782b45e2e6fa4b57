import secrets

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from fleetcrew.stack import valkey
from fleetcrew.stack.supervisor import free_port
from tests.support.processes import Process
from tests.support.waiting import until

# Each holds at most one entry per kept job, or per kind.
BOUNDED_KEYS = {
    f"fleetcrew:{name}"
    for name in (
        "format",
        "jobs",
        "ended",
        "sizes",
        "stored",
        "held",
        "result-bytes",
        "counts",
        "leases",
        "leased",
        "pauses",
        "channels",
    )
}


class RedisServer:
    def __init__(self, folder, *config, password=None, sentinel=False):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.password = free_port(), password or secrets.token_hex(12)
        self.url = f"redis://:{self.password}@127.0.0.1:{self.port}/0"
        lines = ["bind 127.0.0.1", f"port {self.port}", f"dir {folder}"]
        lines += [
            f"requirepass {self.password}",
            *([] if sentinel else ["appendonly yes"]),
            *config,
        ]
        (folder / "redis.conf").write_text("\n".join(lines) + "\n")
        self.client = redis.Redis.from_url(
            self.url, decode_responses=True, retry=Retry(NoBackoff(), 1), protocol=2
        )
        command = [valkey.program(), folder / "redis.conf", *["--sentinel"] * sentinel]
        self.process = Process(command, folder / "redis.log")
        until(self._answers)

    def _answers(self):
        assert self.process.is_alive, self.process.log
        try:
            return self.client.ping()
        except redis.RedisError:
            return False

    def start(self):
        self.process.start()
        until(self._answers)

    def kill(self):
        self.process.kill()

    def leaked_keys(self):
        """Keys that neither expire nor belong to something bounded."""
        return [
            key
            for key in self.client.scan_iter(count=1000)
            if self.client.ttl(key) == -1 and not self._is_bounded(key) and self.client.exists(key)
        ]

    def _is_bounded(self, key):
        prefix, _, name = key.rpartition(":")
        if prefix == "fleetcrew:once":
            prefix, name = "fleetcrew:job", self.client.hget(key, "job")
        if prefix in ("fleetcrew:job", "fleetcrew:request", "fleetcrew:parts"):  # by waiting jobs
            state = self.client.hget(f"fleetcrew:job:{name}", "state")
            return state in ("queued", "running") or self.client.ttl(key) != -1
        if prefix in ("fleetcrew:launches", "fleetcrew:reserved", "fleetcrew:observed"):
            return True  # by the machines and the pools
        if key.startswith("fleetcrew:ended-of:"):  # by the kept jobs
            return self.client.zscore("fleetcrew:result-bytes", key.split(":", 2)[2]) is not None
        if key.startswith("fleetcrew:channel:"):  # until a sweep drains it
            return self.client.sismember("fleetcrew:channels", key.split(":", 3)[3])
        is_queue = prefix == "fleetcrew:delayed" or (not prefix and self.client.type(key) == "list")
        return is_queue or key in BOUNDED_KEYS or key.startswith("_kombu.binding")
