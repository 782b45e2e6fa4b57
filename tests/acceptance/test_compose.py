"""docker-compose.yml without a Docker engine: its commands and variables as plain processes."""

import json
import os
import re
import shutil
import subprocess

import pytest
import urllib3

from fleetcrew import Client
from fleetcrew.queue import names
from fleetcrew.stack import programs
from fleetcrew.stack.supervisor import free_port
from tests.support.processes import BIN, ROOT, Process
from tests.support.waiting import until

SECRETS = {"REDIS_PASSWORD": "r3dis", "FLEETCREW_ADMIN_TOKEN": "t0ken", "FLOWER_PASSWORD": "fl0wer"}


def compose_config(**variables):
    command = [
        programs.from_conda_forge("docker-compose") / "docker-compose",
        "--env-file",
        os.devnull,
    ]
    command += ["config", "--format", "json"]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    done = compose_config(**SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_it_refuses_to_start_without_its_secrets():
    assert " in .env" in compose_config().stderr


def test_ports_are_on_loopback_and_every_service_is_checked_and_restarted(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]

    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    assert all(s["healthcheck"] and s["restart"] == "unless-stopped" for s in services.values())
    assert "USER 10001" in (ROOT / "Dockerfile").read_text()


def test_plugins_have_a_writable_home_and_the_image_takes_extras():
    services = json.loads(compose_config(**SECRETS, EXTRAS="aws").stdout)["services"]

    for worker in (services["worker"], services["calls"]):
        assert worker["environment"]["HOME"] in worker["tmpfs"]
        assert worker["build"]["args"] == {"EXTRAS": "aws"}


def test_calls_have_a_pool_of_their_own_and_every_other_queue_has_workers(services):
    assert services["calls"]["command"][-1] == names.CALLS
    assert services["worker"]["command"][-1] == names.ALL_JOBS


def test_its_commands_and_variables_run_a_job(services, tmp_path):
    ports = {inside: str(free_port()) for inside in ("6379", "8080", "5555")}
    shutil.copytree(ROOT / "config", tmp_path / "config")
    outside = {
        "//redis:": "//127.0.0.1:",
        "0.0.0.0": "127.0.0.1",
        "valkey-server -": "valkey-server - --bind 127.0.0.1",
        "/etc/fleetcrew/": f"{tmp_path}/config/",
        "$$": "$",
        **ports,
    }
    path = f"{BIN}:{programs.from_conda_forge('valkey-server')}:{os.environ['PATH']}"

    def here(text):
        return re.sub("|".join(map(re.escape, outside)), lambda found: outside[found[0]], text)

    def environment(name):
        (tmp_path / name).mkdir(exist_ok=True)
        given = {key: here(value) for key, value in services[name]["environment"].items()}
        return given | {"PATH": path, "TMPDIR": str(tmp_path / name), "HOME": str(tmp_path / name)}

    def start(name):
        entrypoint = ["fleetcrew"] if "build" in services[name] else []
        command = entrypoint + [here(part) for part in services[name]["command"]]
        return Process(command, tmp_path / f"{name}.log", environment(name), cwd=tmp_path)

    def is_healthy(name):
        form, *check = map(here, services[name]["healthcheck"]["test"])
        command = ["sh", "-c", *check] if form == "CMD-SHELL" else check
        return subprocess.run(command, env=environment(name), capture_output=True).returncode == 0

    assert not any(map(is_healthy, services))
    running = [start(name) for name in services]
    try:
        for name in services:
            until(lambda name=name: is_healthy(name), interval=0.5)
        client = Client(f"http://127.0.0.1:{ports['8080']}", "t0ken")
        assert client.run("status", {"cluster": "sample"})["nodeSummary"]["totalNum"] == 3
        assert urllib3.request("GET", f"http://127.0.0.1:{ports['5555']}/").status == 401
        assert (tmp_path / "appendonlydir").is_dir()
    finally:
        for process in running:
            process.kill()
