import pytest
import trustme

from fleetcrew.stack.supervisor import free_port
from tests.support.processes import FLEETCREW
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

EMPTY = {"objects": []}


@pytest.fixture
def tls_service(tmp_path, make_service):
    def make(certified_name):
        authority, port = trustme.CA(), free_port()
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        for name, holder in (("server", certified_name), ("client", "worker.example")):
            authority.issue_cert(holder).private_key_and_cert_chain_pem.write_to_path(
                tmp_path / name
            )
        files = {"cert": "server", "key": "server", "ca-cert": "ca.pem"}
        config = [f"tls-{option}-file {tmp_path / name}" for option, name in files.items()]
        service = make_service(redis=RedisServer(tmp_path / "redis", f"tls-port {port}", *config))
        service.tls_url = f"rediss://127.0.0.1:{port}/0?ssl_certfile={tmp_path}/client"
        service.variables["FLEETCREW_REDIS_URL"] = (
            f"{service.tls_url}&ssl_ca_certs={tmp_path}/ca.pem"
        )
        service.variables["FLEETCREW_REDIS_PASSWORD"] = service.redis.password
        return service

    return make


def assert_never_connects(service, **variables):
    service.start_gateway(**variables)
    worker = service.spawn([FLEETCREW, "worker"], **variables)
    assert service.http("GET", "/readyz").status == 503
    until(lambda: "CERTIFICATE_VERIFY_FAILED" in worker.log)


def test_jobs_and_stock_results_travel_over_verified_tls(tls_service):
    service = tls_service("127.0.0.1")
    service.start_gateway()
    service.start_worker()

    stock = service.stock_celery().send_task("fleetcrew.status", [EMPTY])

    assert stock.get(60) == service.client.run("status", EMPTY)


def test_a_certificate_of_an_unknown_authority_is_refused(tls_service):
    service = tls_service("127.0.0.1")

    assert_never_connects(service, FLEETCREW_REDIS_URL=service.tls_url)


def test_a_certificate_for_another_host_is_refused(tls_service):
    assert_never_connects(tls_service("elsewhere.example"))


def test_a_password_with_special_characters_works_from_a_file(tmp_path, make_service):
    (tmp_path / "password").write_text("p@ss/w:rd;%41?\n")
    service = make_service(redisPasswordFile="password")
    service.redis.client.execute_command(
        "ACL", "SETUSER", "crew", "on", ">p@ss/w:rd;%41?", "~*", "&*", "+@all"
    )
    service.variables["FLEETCREW_REDIS_URL"] = f"redis://crew@127.0.0.1:{service.redis.port}/3"
    service.start_gateway()
    service.start_worker()

    assert service.client.run("status", EMPTY)["nodeSummary"]["totalNum"] == 0


def test_a_newer_format_is_refused_and_left_alone(make_service):
    service = make_service()
    service.start_gateway()
    running = service.start_worker()
    assert service.redis.client.get("fleetcrew:format") == "1"

    service.redis.client.set("fleetcrew:format", 2)

    refused = service.http("POST", "/v1/jobs/status", json=EMPTY)
    for route in ("PUT /v1/pause", "DELETE /v1/pause", "GET /v1/jobs", "GET /v1/clusters", "GET /"):
        assert service.http(*route.split()).status == 503
    assert (refused.status, "format 2" in refused.json()["detail"]) == (503, True)
    starting = [
        service.spawn([FLEETCREW, *part])
        for part in (["worker"], ["gateway", "--port", free_port()])
    ]
    for process in (running, *starting):
        assert process.wait() == 1
        assert "upgrade fleetcrew" in process.log
    assert service.redis.client.get("fleetcrew:format") == "2"
