"""Starts a kubelet in namespaces of its own, as a user who is not root."""

import contextlib
import dataclasses
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import kube

_IS_ROOT = os.geteuid() == 0
_AS_NOBODY = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
_UNSHARE = ["unshare", "-Urmpnf", "-C", "-i", "-u", "--mount-proc", "--kill-child"]
_CONFINED = [*_AS_NOBODY, *_UNSHARE] if _IS_ROOT else _UNSHARE
# Root's own interpreter may lie in its home folder, which no other user can read.
_PYTHON = f"/usr/bin/python3.{sys.version_info.minor}" if _IS_ROOT else sys.executable
_VARIABLES = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "KUBECONFIG": os.devnull}


def obstacle():
    """Why no kubelet can be confined here, or None."""
    command = [*_CONFINED, "sh", "-c", 'ip link set lo up && "$0" -c pass', _PYTHON]
    try:
        tried = subprocess.run(command, env=_VARIABLES, cwd="/", capture_output=True, text=True)
    except FileNotFoundError as error:
        return str(error)
    return (tried.stderr.strip() or "unshare failed") if tried.returncode else None


@contextlib.contextmanager
def staged():
    """A folder that any user can read, with the kubelet, our script and its libraries."""
    with tempfile.TemporaryDirectory(prefix="fleetcrew-kubelet-", dir="/tmp") as name:
        folder = Path(name)
        shutil.copytree(Path(__file__).with_name("confined"), folder, dirs_exist_ok=True)
        shutil.copy(kube.program("kubelet"), folder)
        shutil.copy(importlib.import_module("typing_extensions").__file__, folder)
        for package in ("grpc", "google"):
            (source,) = importlib.util.find_spec(package).submodule_search_locations
            shutil.copytree(source, folder / package)
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o755)
        yield folder


@contextlib.contextmanager
def kubelet(folder, machine):
    """Gives a function that calls a method of `Node` in confined/inside.py."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            [*_CONFINED, _PYTHON, folder / "inside.py"],
            env=_VARIABLES,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):

        def ask(*command):
            print(json.dumps(command), file=process.stdin, flush=True)
            if not (line := process.stdout.readline()):
                errors.seek(0)
                raise RuntimeError(f"the confined kubelet failed:\n{errors.read()}")
            return json.loads(line)

        print(json.dumps(dataclasses.asdict(machine)), file=process.stdin, flush=True)
        yield ask
