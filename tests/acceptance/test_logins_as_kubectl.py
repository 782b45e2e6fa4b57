"""One kubeconfig, given to kubectl and to us: the proxy and the server must see the same."""

import os
import ssl
import subprocess
from urllib.parse import parse_qs

import pytest
import trustme

from fleetcrew.clusters import credentials, exchange
from fleetcrew.clusters.failures import LoginError
from fleetcrew.settings import Cluster
from tests.acceptance.test_fleet_logins import id_token
from tests.support.forward_proxy import ForwardProxy
from tests.support.kube import program, write_kubeconfig
from tests.support.processes import fleetcrew
from tests.support.web import Answer, WebServer

NAME = "api.fleetcrew.invalid"


@pytest.fixture
def server(tmp_path, cleanup, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost", NAME).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = cleanup(WebServer(lambda asked: Answer(200, {}), tls))
    server.tls, server.ca_file = tls, str(tmp_path / "ca.pem")

    def kubeconfig(user, url=server.url, **cluster):
        cluster["certificate-authority"] = server.ca_file
        return write_kubeconfig(tmp_path / "config", url, user, **cluster)

    server.kubeconfig = kubeconfig
    return server


def kubectl(config):
    command = [program("kubectl"), "--kubeconfig", config, "get", "--raw", "/version"]
    return subprocess.run(command, capture_output=True).returncode == 0


def ours(config):
    try:
        session = credentials.log_in(Cluster(name="test", kubeconfig=str(config)), 30)
    except LoginError:
        return False
    with session.pool:
        return exchange.send(session, "GET", "/version", exchange.JSON, None, 30).status == 200


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
@pytest.mark.parametrize("source", ["proxy-url", "HTTPS_PROXY"])
def test_a_proxy_gets_the_login_and_the_name(server, cleanup, monkeypatch, scheme, source):
    proxy = cleanup(ForwardProxy(server.port, server.tls if scheme == "https" else None))
    url = f"{scheme}://me:p%40ss%3Aw@{proxy.address}"
    monkeypatch.setenv(*(("NO_PROXY", "*") if source == "proxy-url" else (source, url)))
    named = {source: url} if source == "proxy-url" else {}
    config = server.kubeconfig({"token": "t"}, f"https://{NAME}:{server.port}", **named)

    assert (kubectl(config), ours(config)) == (True, True)
    assert proxy.seen == [(NAME, "me:p@ss:w")] * 2
    assert not any("Proxy-Authorization" in asked.headers for asked in server.asked)


def test_only_proxy_url_applies_to_loopback(server, cleanup, monkeypatch):
    proxy = cleanup(ForwardProxy(server.port))
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    for named in ({}, {"proxy-url": f"http://{proxy.address}"}):
        config = server.kubeconfig({"token": "t"}, **named)

        assert (kubectl(config), ours(config)) == (True, True)
        assert len(proxy.seen) == 2 * len(named)


def test_the_command_keeps_a_proxys_password_out_of_its_messages(server):
    for url in ("http://me:hunter2@127.0.0.1:1", "http://me:hunter2/x@127.0.0.1:1"):
        config = server.kubeconfig({"token": "t"}, **{"proxy-url": url})

        done = fleetcrew("status", "--request-timeout", "1s", KUBECONFIG=config)

        said = done.stdout + done.stderr
        assert ("proxy" in said, "hunter2" in said) == (True, False)


@pytest.mark.parametrize(("text", "sent"), [("new\n", "new"), ("", "old"), (None, "old")])
def test_token_file_wins_over_token_while_it_has_one(server, tmp_path, text, sent):
    if text is not None:
        (tmp_path / "token").write_text(text)
    config = server.kubeconfig({"token": "old", "tokenFile": "token"})

    assert (kubectl(config), ours(config)) == (True, True)
    assert [asked.headers["Authorization"] for asked in server.asked] == [f"Bearer {sent}"] * 2


@pytest.mark.parametrize("client", [kubectl, ours])
@pytest.mark.parametrize("trusted_by", [None, "kubeconfig", "system"])
def test_an_oidc_refresh_verifies_the_issuer(server, cleanup, monkeypatch, client, trusted_by):
    def answer(asked):
        if asked.method == "GET":
            return Answer(200, {"token_endpoint": f"{issuer.url}/token"})
        if parse_qs(asked.body).get(b"client_id") != [b"public"]:
            return Answer(401)
        tokens = {"access_token": "a", "id_token": id_token(4_000_000_000)}
        return Answer(200, tokens, {"Content-Type": "application/json"})

    issuer = cleanup(WebServer(answer, server.tls))
    login = {"client-id": "public", "idp-issuer-url": issuer.url}
    login |= {"id-token": id_token(1), "refresh-token": "kept"}
    if trusted_by == "kubeconfig":
        login["idp-certificate-authority"] = server.ca_file
    elif trusted_by == "system":
        monkeypatch.setenv("SSL_CERT_FILE", server.ca_file)
    config = server.kubeconfig({"auth-provider": {"name": "oidc", "config": login}})

    assert client(config) == bool(issuer.asked) == bool(trusted_by)
    assert (id_token(4_000_000_000) in config.read_text()) == bool(trusted_by)
    assert "kept" in config.read_text()
