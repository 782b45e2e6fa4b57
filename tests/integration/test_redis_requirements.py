"""A Redis that will not do is named at the start, or as soon as it is up."""

import contextlib
import select
import socket
import socketserver
import threading

import pytest

from fleetcrew import JobError
from fleetcrew.queue import connection
from fleetcrew.queue.requirements import Requirements
from fleetcrew.runs import configured
from fleetcrew.stack.supervisor import free_port
from tests.support.processes import FLEETCREW
from tests.support.redis_server import RedisServer
from tests.support.waiting import until


def assert_neither_starts(service, cause):
    commands = (["worker"], ["gateway", "--port", service.port])
    for process in [service.spawn([FLEETCREW, *command]) for command in commands]:
        assert (process.wait(), cause in process.log) == (1, True)
        assert "Traceback" not in process.log


def check(url):
    settings = configured.load(None, {"FLEETCREW_REDIS_URL": url})
    Requirements(connection.connect(settings), settings).check()


def test_cluster_mode_is_refused(make_service, tmp_path):
    config = ("cluster-enabled yes", f"cluster-port {free_port()}")
    service = make_service(redis=RedisServer(tmp_path / "redis", *config))

    assert_neither_starts(service, "cluster mode")
    with pytest.raises(JobError, match="cluster mode"):
        check(service.redis.url.removesuffix("0") + "3")
    service.redis.client.execute_command("ACL", "SETUSER", "default", "-info")
    with pytest.raises(JobError, match="cluster mode"):
        check(service.redis.url)


def test_a_user_without_channels_is_refused_once_redis_lets_it_in(make_service):
    service = make_service()
    service.variables["FLEETCREW_REDIS_URL"] = f"redis://crew:pw@127.0.0.1:{service.redis.port}"
    gateway, worker = service.start_gateway(), service.spawn([FLEETCREW, "worker"])
    until(lambda: "redis.unreachable" in worker.log)

    def allow(*rules):
        service.redis.client.execute_command("ACL", "SETUSER", "crew", *rules)

    allow("on", ">pw", "~*", "+@all", "resetchannels")

    assert (worker.wait(), "allchannels" in worker.log) == (1, True)
    until(lambda: "allchannels" in gateway.log)
    assert "allchannels" in service.http("GET", "/readyz").json()["detail"]
    allow("allchannels", "-@admin")
    assert service.http("GET", "/readyz").status == 200
    allow("-@scripting")
    with pytest.raises(JobError, match="evalsha"):
        check(service.variables["FLEETCREW_REDIS_URL"])


def test_an_old_version_is_refused(make_service, cleanup):
    service = make_service()
    version = f"redis_version:{service.redis.client.info()['redis_version']}".encode()
    older = b"redis_version:6.0.".ljust(len(version), b"9")

    class Backdating(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", service.redis.port)) as server:
                while True:
                    (source, *_), _, _ = select.select([server, self.request], [], [])
                    if not (data := source.recv(1 << 20)):
                        return
                    other = self.request if source is server else server
                    other.sendall(data.replace(version, older))

    proxy = cleanup(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Backdating))
    proxy.daemon_threads = True
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    cleanup(contextlib.ExitStack()).callback(proxy.shutdown)
    url = f"redis://:{service.redis.password}@127.0.0.1:{proxy.server_address[1]}"
    service.variables["FLEETCREW_REDIS_URL"] = url

    assert_neither_starts(service, "is too old")


def test_an_eviction_policy_and_a_small_memory_are_warned_of_without_config(make_service, tmp_path):
    config = ("maxmemory 100mb", "maxmemory-policy volatile-lru", 'rename-command CONFIG ""')
    service = make_service(redis=RedisServer(tmp_path / "redis", *config))

    for process in (service.start_gateway(), service.start_worker("-c", 1)):
        assert (process.log.count("volatile-lru"), "maxStoredBytes" in process.log) == (1, True)
