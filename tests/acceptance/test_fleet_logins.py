"""Many logins at once, from one kubeconfig."""

import base64
import json
import signal
import time

import yaml

from tests.support.processes import FLEETCREW, Process, fleetcrew, still_running
from tests.support.waiting import until
from tests.support.web import Answer, WebServer


def with_users(path, users):
    config = {
        "clusters": [{"name": "closed", "cluster": {"server": "http://127.0.0.1:1"}}],
        "users": [{"name": name, "user": user} for name, user in users.items()],
        "contexts": [{"name": n, "context": {"cluster": "closed", "user": n}} for n in users],
    }
    path.write_text(json.dumps(config))
    return path


def id_token(expires_at):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expires_at}).encode()).decode()
    return f"e30.{claims.rstrip('=')}.c2ln"


class Issuer(WebServer):
    def answer(self, asked):
        if asked.method == "GET":
            return Answer(200, {"token_endpoint": f"{self.url}/token"})
        time.sleep(0.2)
        tokens = {"access_token": "a", "id_token": id_token(4e9), "refresh_token": "new"}
        return Answer(200, tokens, {"Content-Type": "application/json"})


def test_every_refreshed_oidc_token_is_saved(tmp_path, cleanup):
    login = {"client-id": "c", "client-secret": "s", "idp-issuer-url": cleanup(Issuer()).url}
    expired = {"name": "oidc", "config": login | {"id-token": id_token(1), "refresh-token": "old"}}
    config = with_users(tmp_path / "real", {name: {"auth-provider": expired} for name in "abcd"})
    config.chmod(0o600)
    (link := tmp_path / "link").symlink_to(config)

    fleetcrew("status", "--all-clusters", KUBECONFIG=link)

    saved = [entry["user"]["auth-provider"] for entry in yaml.safe_load(link.read_text())["users"]]
    assert [each["config"]["refresh-token"] for each in saved] == ["new"] * 4
    assert (link.is_symlink(), config.stat().st_mode & 0o777) == (True, 0o600)


def test_ctrl_c_ends_the_plugins_that_still_wait(tmp_path, cleanup):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sleep", "args": ["90"]}
    config = with_users(tmp_path / "config", {name: {"exec": plugin} for name in "ab"})
    # A shell's background job inherits an ignored SIGINT.
    command = ["env", "--default-signal=INT", FLEETCREW, "status", "--all-clusters"]
    asking = cleanup(Process(command, tmp_path / "log", {"KUBECONFIG": config}))
    until(lambda: [each.name() for each in asking.descendants()] == ["sleep"] * 2)
    plugins = asking.descendants()

    asking.signal(signal.SIGINT)

    assert asking.wait() == 1
    until(lambda: not still_running(plugins))
