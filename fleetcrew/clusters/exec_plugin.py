"""Runs a kubeconfig's credential plugin.

The `kubernetes` package gives a plugin no timeout, and when one fails it goes on without
credentials. Here both are errors.
"""

import atexit
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from fleetcrew.clusters.failures import LoginError

_EXTENSION = "client.authentication.k8s.io/exec"
_COMPLAINT_CHARACTERS = 300

_running: "set[subprocess.Popen[bytes]]" = set()


@atexit.register
def _end_all() -> None:
    """Ctrl-C reaches neither a plugin's session nor a thread that waits for it."""
    for process in _running.copy():
        _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    _running.discard(process)
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def run(
    plugin: dict[str, Any], cluster: dict[str, Any], folder: Path, timeout_seconds: float
) -> dict[str, Any]:
    """Give the `status` of the plugin's ExecCredential."""
    command = plugin["command"]
    try:
        process = subprocess.Popen(
            [
                folder / command if os.sep in command else command,
                *map(str, plugin.get("args") or []),
            ],
            env=_environment(plugin, cluster),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    except OSError as error:
        hint = plugin.get("installHint") or "install it, or put it on the PATH"
        raise LoginError(f"the exec plugin {command!r}: {error.strerror}; {hint}") from None
    output, complaint = _finish(process, command, timeout_seconds)
    if process.returncode:
        said = complaint.decode(errors="replace").strip()[-_COMPLAINT_CHARACTERS:]
        raise LoginError(
            f"the exec plugin {command!r} exited with {process.returncode}: {said!r}; log in again"
        )
    return _status(output, command)


def _environment(plugin: dict[str, Any], cluster: dict[str, Any]) -> dict[str, str]:
    spec: dict[str, Any] = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {key: value for key, value in cluster.items() if key != "extensions"}
        for entry in cluster.get("extensions") or []:
            if entry["name"] == _EXTENSION:
                spec["cluster"]["config"] = entry["extension"]
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    return {
        # Our own variables hold the Redis password and tokens, which are not the plugin's.
        **{name: text for name, text in os.environ.items() if not name.startswith("FLEETCREW_")},
        **{entry["name"]: str(entry["value"]) for entry in plugin.get("env") or []},
        "KUBERNETES_EXEC_INFO": json.dumps(request),
    }


def _finish(
    process: "subprocess.Popen[bytes]", command: str, timeout_seconds: float
) -> tuple[bytes, bytes]:
    _running.add(process)
    with process:
        try:
            return process.communicate(timeout=timeout_seconds)
        except subprocess.TimeoutExpired:
            raise LoginError(
                f"the exec plugin {command!r} gave nothing in {timeout_seconds:g} s; "
                "if it waits for a login, run kubectl once first"
            ) from None
        finally:
            _end(process)


def _status(output: bytes, command: str) -> dict[str, Any]:
    try:
        status: dict[str, Any] = json.loads(output)["status"]
        if status.get("token") or (status["clientCertificateData"] and status["clientKeyData"]):
            return status
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise LoginError(f"the exec plugin {command!r} printed no ExecCredential with a credential")
