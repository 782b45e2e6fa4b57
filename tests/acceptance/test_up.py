import json
import signal
import subprocess
import sys
import uuid

import psutil
import pytest
import urllib3

from fleetcrew import Client
from fleetcrew.runs import kinds
from fleetcrew.stack.supervisor import free_port
from tests.support.kube import write_kubeconfig
from tests.support.objects import node
from tests.support.processes import FLEETCREW, ROOT, Process, fleetcrew, still_running
from tests.support.service import answers
from tests.support.waiting import until
from tests.support.web import Answer, WebServer

SNAPSHOT = {"objects": [node("a")]}


@pytest.fixture
def up(tmp_path):
    started = []

    def up(**variables):
        port, flower_port = free_port(), free_port()
        command = [FLEETCREW, "up", "--port", port, "--flower-port", flower_port, "--workers", 1]
        log_file = tmp_path / f"up-{len(started)}.log"
        process = Process([*command, "--data-dir", tmp_path / "data"], log_file, variables)
        started.append(process)
        until(lambda: "FLEETCREW_TOKEN" in process.log or not process.is_alive)
        assert process.is_alive, process.log
        process.url, process.flower_url = (f"http://127.0.0.1:{p}" for p in (port, flower_port))
        process.token = (tmp_path / "data/token").read_text().strip()
        process.client = Client(process.url, process.token)
        return process

    yield up
    for process in started:
        process.stop()


def marked_processes(mark):
    return [
        p for p in psutil.process_iter(["environ"]) if mark in (p.info["environ"] or {}).values()
    ]


def test_up_follows_the_kubeconfig_and_then_the_settings(up, tmp_path):
    dead, config = f"https://127.0.0.1:{free_port()}", tmp_path / "settings"
    config.write_text("schedules: []")
    kubeconfig = write_kubeconfig(tmp_path / "config", dead, {}, context="lab")
    stack = up(KUBECONFIG=kubeconfig, FLEETCREW_CONFIG=config)

    def clusters(token):
        login = {"Authorization": f"Bearer {token}"}
        listed = urllib3.request("GET", f"{stack.url}/v1/clusters", headers=login).json()
        return [cluster["name"] for cluster in listed.get("clusters", [])]

    write_kubeconfig(kubeconfig, dead, {}, context="shop")
    until(lambda: clusters(stack.token) == ["shop"])

    (tmp_path / "mine").write_text("mine")
    token = {"name": "mine", "tokenFile": "mine", "scopes": ["plan"]}
    cluster = {"name": "named", "context": "shop"}
    config.write_text(json.dumps({"clusters": [cluster], "tokens": [token]}))
    until(lambda: clusters("mine") == ["named"])
    assert Client(stack.url, "mine").run("status", {"cluster": "named"})["observedReady"] is False
    assert clusters(stack.token) == []


def test_up_serves_the_kubeconfigs_contexts_on_loopback_and_restarts_what_dies(up, tmp_path):
    dead = write_kubeconfig(
        tmp_path / "config", f"https://127.0.0.1:{free_port()}", {}, context="lab"
    )
    stack = up(KUBECONFIG=dead)
    assert stack.client.run("status", {"cluster": "lab"})["observedReady"] is False
    parts = psutil.Process(stack.pid).children()
    listening = [c for p in parts for c in p.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"] * 3
    password = (tmp_path / "data/redis-url").read_text().split(":")[2].partition("@")[0]
    public = stack.log + str([part.cmdline() for part in stack.descendants()])
    assert stack.token not in public
    assert password not in public

    for part in parts:
        part.kill()

    until(lambda: not still_running(parts))
    until(lambda: answers(f"{stack.url}/readyz") and answers(f"{stack.flower_url}/healthcheck"))
    assert stack.client.run("status", SNAPSHOT)["nodeSummary"]["totalNum"] == 1
    second = fleetcrew("up", "--data-dir", tmp_path / "data")
    assert (second.returncode, "another `fleetcrew up`" in second.stderr) == (2, True)


def test_jobs_that_are_unfinished_when_up_stops_run_after_it_starts_again(up, tmp_path, cleanup):
    server = cleanup(WebServer(lambda _: Answer(429, b"", {"Retry-After": 200})))
    config = write_kubeconfig(tmp_path / "config", server.url, {}, context="slow")
    variables = {
        "KUBECONFIG": config,
        "FLEETCREW_WORKER_CONCURRENCY": 1,
        "FLEETCREW_SCHEDULES": "[]",
    }
    stack = up(**variables)
    jobs = [stack.client.submit("estimate", {"cluster": "slow"}) for _ in range(3)]
    until(lambda: server.asked)
    everything = stack.descendants()

    stack.signal(signal.SIGINT)

    assert stack.wait() == 0
    assert still_running(everything) == []
    server.answer = lambda _: Answer(200, {"items": []})
    client = up(**variables).client
    assert [client.get(job["id"], wait=60)["state"] for job in jobs] == ["succeeded"] * 3


def test_up_warns_when_no_token_of_the_settings_can_read(tmp_path, cleanup):
    (tmp_path / "secret").write_text("secret")
    token = {"name": "alerts", "tokenFile": "secret", "scopes": ["trigger"]}
    (tmp_path / "settings").write_text(json.dumps({"tokens": [token]}))
    command = [FLEETCREW, "up", "--config", tmp_path / "settings", "--data-dir", tmp_path / "data"]
    command += ["--workers", 1, "--port", free_port(), "--flower-port", free_port()]

    running = cleanup(Process(command, tmp_path / "log"))

    until(lambda: "no token of the settings has the scope plan" in running.log, seconds=120)
    assert running.stop() == 0


def test_no_part_outlives_a_killed_up(up):
    stack = up()
    stack.client.run("status", SNAPSHOT)
    everything = stack.descendants()

    stack.signal(signal.SIGKILL)

    until(lambda: not still_running(everything))


def test_the_demo_runs_from_a_wheel_outside_the_checkout_and_leaves_nothing(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    packaged = ["pyproject.toml", "README.md", "fleetcrew", "tasks", "workers"]
    subprocess.run(["cp", "-r", *packaged, source], cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True)
    subprocess.run(
        [sys.executable, "-m", "zipfile", "-e", *source.glob("dist/*.whl"), site], check=True
    )
    assert sorted(path.name.partition("-")[0] for path in site.iterdir()) == ["fleetcrew"] * 2
    assert _files(site / "fleetcrew") == _files(source / "fleetcrew") | {
        f"{package}/{name}" for package in ("tasks", "workers") for name in _files(source / package)
    }
    (tmp_path / "kubeconfig").write_text("not: [valid")
    mark = str(uuid.uuid4())

    done = fleetcrew(
        "demo",
        cwd=tmp_path,
        PYTHONPATH=site,
        KUBECONFIG=tmp_path / "kubeconfig",
        FLEETCREW_CLUSTERS=json.dumps([{"name": "mine"}]),
        TEST_MARK=mark,
    )

    assert done.returncode == 0, done.stderr
    parts = (" ".join(part.split()) for part in done.stdout.split("\n== ")[1:])
    shown = dict(part.split(": ", 1) for part in parts)
    assert shown.keys() == set(kinds.NAMES)
    for kind, words in {
        "status": "east Snapshot 12/12",
        "usage": "east 19.5000 USD an hour",
        "check": "NeedsNodes in lab",
        "drill": "Losing zone b takes down 1 workload: shop/StatefulSet/orders.",
        "consolidate": "west 10.1000 4.2000",
        "fit": "west 28 0 12",
        "estimate": "lab has room for 2 more replicas",
        "interpret": "InterpretReplica, by a customization",
        "hints": "west 1 2 large-1",
        "evict": "east 3 18 GiB",
        "provision": "lab 3 0 3 0 2 0.5600",
    }.items():
        assert words in shown[kind]
    assert "zone b, zone c Add 1 node of general in zone a, 1 node of gpu" in shown["drill"]
    assert len(done.stdout.splitlines()) <= 110
    assert marked_processes(mark) == []


def _files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {str(path.relative_to(folder)) for path in found}


def test_a_port_that_awaits_its_server_is_not_given_out_again():
    assert len({free_port() for _ in range(500)}) == 500
