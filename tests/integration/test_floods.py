"""A gateway under caps on memory and open files, and clients that ask too much of it."""

import contextlib
import http.client
import resource
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import trustme

from fleetcrew.stack.supervisor import free_port
from tests.support.service import Service, answers
from tests.support.waiting import until

MIB = 1 << 20
FILES = 256
JSON = {"Content-Type": "application/json"}
HALF = b"GET /healthz HTTP/1.1\r\nHost: te"
WHOLE = HALF + b"st\r\n\r\n"


@contextlib.contextmanager
def capped(folder, **settings):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued = authority.issue_cert("127.0.0.1", common_name="east")
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
    files = {"certFile": "own.pem", "keyFile": "own.pem", "clientCaFile": "ca.pem"}
    port = free_port()
    with Service(folder, extender={"port": port, **files}, **settings) as service:
        service.extender_port, service.forks = port, False
        service.tls = ssl.create_default_context(cafile=folder / "ca.pem")
        issued.configure_cert(service.tls)
        service.gateway = service.start_gateway(MALLOC_ARENA_MAX=1)
        process = psutil.Process(service.gateway.pid)
        cap = process.memory_info().vms + 450 * MIB
        process.rlimit(psutil.RLIMIT_AS, (cap, cap))
        process.rlimit(psutil.RLIMIT_NOFILE, (FILES, FILES))
        yield service
        assert "Traceback" not in service.gateway.log
        assert len(service.gateway.log) < 5000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """No client is late within a test, so only the other limits can make room."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with capped(tmp_path_factory.mktemp("floods"), clientTimeoutSeconds=600) as service:
        yield service


@pytest.fixture
def connect(cleanup):
    def opened(port, sent=b"", tls=None):
        client = socket.create_connection(("127.0.0.1", port), timeout=60)
        client = cleanup(tls.wrap_socket(client, server_hostname="127.0.0.1") if tls else client)
        client.sendall(sent)
        return client

    return opened


def until_closed(client):
    received = b""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while piece := client.recv(MIB):
            received += piece
    return received


def head(service, request, *fields):
    login = f"Authorization: Bearer {service.token}"
    lines = [f"{request} HTTP/1.1", login, "Content-Type: application/json", *fields, "", ""]
    return "\r\n".join(lines).encode()


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (b"GET /", b"a"),
        (HALF, b"a"),
        (b"GET / HTTP/1.1\r\n", b"a:\r\n"),
        (b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nTrailer: ", b"a"),
        (b"", WHOLE),
    ],
    ids=["path", "field", "fields", "trailer", "pipeline"],
)
def test_400_mib_of_head_are_cut_off_on_both_listeners(service, connect, start, filler):
    def flood(client):
        for _ in range(400):
            client.sendall(filler * (MIB // len(filler)))

    for port, tls in ((service.port, None), (service.extender_port, service.tls)):
        with pytest.raises((ConnectionError, ssl.SSLError)):
            flood(connect(port, start, tls))

    assert answers(f"{service.url}/healthz")


def test_a_large_head_is_refused_by_name_and_an_ordinary_one_is_served(service, connect):
    assert service.http("GET", "/healthz", headers={"Cookie": "a" * 30_000}).status == 200
    refusal = service.http("GET", "/healthz", headers={"Cookie": "a" * 33_000})
    assert (refusal.status, "32 KiB" in refusal.json()["detail"]) == (431, True)
    pipelined = connect(service.port, WHOLE * 2 + HALF + b"\r\nConnection: close\r\n\r\n")
    assert until_closed(pipelined).count(b"200 OK") == 3
    for _ in range(100):
        assert until_closed(connect(service.port, b"\0")).startswith(b"HTTP/1.1 400")


def test_half_sent_requests_and_handshakes_stop_neither_healthz_nor_an_upload(service, connect):
    fields = ("Content-Length: 15", "Expect: 100-continue")
    upload = connect(service.port, head(service, "POST /v1/jobs/status", *fields))
    assert b"100 Continue" in upload.recv(100)

    for port, sent in ((service.port, HALF), (service.extender_port, b"\x16\x03\x01")):
        flood = [connect(port, sent) for _ in range(1100)]
        assert until_closed(flood[900]) == b""
        assert answers(f"{service.url}/healthz")
        assert connect(service.extender_port, WHOLE, service.tls).recv(12) == b"HTTP/1.1 404"

    upload.sendall(b'{"objects": []}')
    assert upload.recv(12) == b"HTTP/1.1 202"
    until(lambda: "gateway.clients_refused" in service.gateway.log)


def test_admission_reviews_without_a_token_take_no_room_and_fill_no_log(service, connect):
    review = b"POST /v1/hooks/admission HTTP/1.1\r\nContent-Length: 25\r\n\r\n"
    flood = [connect(service.port, review) for _ in range(FILES)]
    until_closed(flood[100])

    assert answers(f"{service.url}/readyz")
    assert connect(service.port, review + b'{"request": {"uid": "1"}}').recv(12) == b"HTTP/1.1 200"
    assert service.gateway.log.count("admission.ignored") <= 2


def test_long_polls_leave_room_for_healthz(service, connect):
    job = service.http("POST", "/v1/jobs/status", json={"objects": []}).json()
    poll = head(service, f"GET /v1/jobs/{job['id']}?wait=60")
    upload = head(service, "POST /v1/jobs/status", "Content-Length: 9")
    # The uploads, unlike the polls, end when their clients leave.
    clients = [connect(service.port, poll if n < 10 else upload) for n in range(FILES)]

    until(lambda: service.http("GET", "/readyz").status == 503)
    assert answers(f"{service.url}/healthz")

    for client in clients:
        client.close()
    until(lambda: answers(f"{service.url}/readyz"))


def test_six_bodies_of_128_mib_take_turns_within_the_memory_cap(tmp_path, cleanup):
    # Its own gateway, since the cap also counts the addresses that other floods leave unused.
    service = cleanup(capped(tmp_path, clientTimeoutSeconds=600))

    def upload(_):
        chunks = [b'{"objects": []', *[b" " * MIB] * 127]
        length = {"Content-Length": str(sum(map(len, chunks)))}
        return service.http("POST", "/v1/jobs/status", body=iter(chunks), headers=JSON | length)

    with ThreadPoolExecutor(6) as threads:
        replies = threads.map(upload, range(6))
        assert service.http("GET", "/healthz").status == 200

        assert all("not JSON" in reply.json()["detail"] for reply in replies)


def test_the_extender_builds_no_objects_for_whole_nodes(service):
    node = b'{"metadata": {"name": "n"}, "status": {"images": [' + b"{}," * 10_000 + b"{}]}}"
    body = b'{"Pod": {"spec": {}}, "Nodes": {"items": [' + b",".join([node] * 1000) + b"]}}"

    reply = service.http("POST", "/v1/extender/absent/filter", body=body, headers=JSON)

    assert "'absent'" in reply.json()["Error"]


def test_late_clients_are_dropped_but_not_long_polls_or_slow_uploads(tmp_path, connect):
    def drip():
        yield b'{"objects": []'
        for _ in range(40):
            yield b" " * 4096
            time.sleep(0.1)
        yield b"}"

    with capped(tmp_path, clientTimeoutSeconds=3) as service:
        job = service.http("POST", "/v1/jobs/status", json={"objects": []}).json()
        poll = connect(service.port, head(service, f"GET /v1/jobs/{job['id']}?wait=4"))
        body = connect(service.port, head(service, "POST /v1/jobs/status", "Content-Length: 9"))
        late = [
            connect(service.port),
            connect(service.port, HALF),
            connect(service.port, b"POST /v1/jobs/status HTTP/1.1\r\nContent-Length: 9\r\n\r\n"),
            connect(service.extender_port),
            connect(service.extender_port, HALF, service.tls),
        ]
        kept = http.client.HTTPConnection("127.0.0.1", service.port, timeout=60)
        kept.request("GET", "/healthz")
        kept.getresponse().read()
        kept.sock.sendall(HALF)

        assert service.http("POST", "/v1/jobs/status", body=drip(), headers=JSON).status == 202
        assert (poll.recv(12), body.recv(12)) == (b"HTTP/1.1 200", b"HTTP/1.1 408")
        assert [until_closed(each)[9:12] for each in late] == [b"", b"", b"401", b"", b""]
        assert until_closed(kept.sock) == b""
        kept.close()
