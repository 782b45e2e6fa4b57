"""A gateway and workers as real processes, on a real Redis."""

import gc
import json
import secrets

import celery
import urllib3

from fleetcrew import Client
from fleetcrew.stack.supervisor import free_port
from tests.support import witness
from tests.support.processes import FLEETCREW, ForkedProcess, Process, fleetcrew
from tests.support.redis_server import RedisServer
from tests.support.waiting import until


def answers(url):
    try:
        return urllib3.request("GET", url, retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


class Service:
    forks = False
    """Whether processes skip their imports. Their memory then tells nothing."""

    def __init__(self, folder, redis=None, **settings):
        self.folder = folder
        self.redis = redis or RedisServer(folder / "redis")
        self.token = secrets.token_hex(12)
        self.processes = []
        self.config = folder / "fleetcrew.json"
        self.config.write_text(json.dumps({"clusters": [], "schedules": []} | settings))
        self.variables = {
            "FLEETCREW_CONFIG": self.config,
            "FLEETCREW_REDIS_URL": self.redis.url,
            "FLEETCREW_ADMIN_TOKEN": self.token,
        }
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = Client(self.url, self.token)

    def spawn(self, command, **variables):
        log_file = self.folder / f"process-{len(self.processes)}.log"
        is_ours = command[0] == FLEETCREW and command[1] != "flower"
        start = ForkedProcess if self.forks and is_ours else Process
        process = start(command, log_file, self.variables | variables, cwd=self.folder)
        self.processes.append(process)
        return process

    def start_gateway(self, *arguments, **variables):
        gateway = self.spawn([FLEETCREW, "gateway", "--port", self.port, *arguments], **variables)
        self._await(gateway, lambda: answers(f"{self.url}/healthz"))
        return gateway

    def start_worker(self, *arguments, command=(FLEETCREW, "worker"), **variables):
        probe_file = self.folder / f"worker-{len(self.processes)}.alive"
        worker = self.spawn(
            [*command, *arguments], FLEETCREW_WORKER_PROBE_FILE=probe_file, **variables
        )
        worker.probe_file = probe_file
        self._await(worker, probe_file.exists)
        return worker

    def start_watcher(self, **variables):
        return self.start_worker(command=(FLEETCREW, "watcher"), **variables)

    def start_flower(self, **variables):
        port = free_port()
        command = [FLEETCREW, "flower", "--port", port]
        flower = self.spawn(command, FLOWER_UNAUTHENTICATED_API="true", **variables)
        flower.url = f"http://127.0.0.1:{port}"
        self._await(flower, lambda: answers(f"{flower.url}/healthcheck"))
        until(lambda: self.redis.client.pubsub_numpat() >= 1)
        return flower

    @staticmethod
    def _await(process, is_ready):
        until(lambda: is_ready() or not process.is_alive)
        assert process.is_alive, process.log

    def http(self, method, path, *, token=..., headers=None, **options):
        token = self.token if token is ... else token
        login = {"Authorization": f"Bearer {token}"} if token else {}
        with urllib3.PoolManager() as pool:
            return pool.request(
                method,
                self.url + path,
                headers=login | (headers or {}),
                retries=False,
                timeout=90,
                **options,
            )

    def cli(self, *arguments, **options):
        return fleetcrew(
            *arguments, FLEETCREW_GATEWAY=self.url, FLEETCREW_TOKEN=self.token, **options
        )

    def stock_celery(self):
        return celery.Celery(broker=self.redis.url, backend=self.redis.url, set_as_current=False)

    def ended(self, job):
        def record():
            reply = self.http("GET", f"/v1/jobs/{job['id']}?wait=5")
            assert reply.status in (200, 503), reply.data
            return reply.json().get("finishedAt") and reply.json()

        return until(record, seconds=120)

    def submit(self, label, seconds=0):
        """A job for the witness, sent until it is accepted."""

        def accepted():
            request, key = witness.request(label, seconds), {"Idempotency-Key": label}
            reply = self.http("POST", "/v1/jobs/estimate", json=request, headers=key)
            assert reply.status in (202, 503), reply.data
            return reply.status == 202 and reply.json()

        return until(accepted)

    def outcome(self, job):
        ended = self.ended(job)
        return (ended["error"] or {}).get("code", ended["state"]), ended["tries"]

    def metrics(self):
        lines = self.http("GET", "/metrics").data.decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        gc.collect()  # a stock client's results unsubscribe when they go, which needs Redis
        for process in self.processes:
            process.kill()
            print(f"--- {' '.join(process.command[1:])}\n{process.log[-6000:]}")
        try:
            if self.redis.process.is_alive:
                assert self.redis.leaked_keys() == []
        finally:
            self.redis.kill()
