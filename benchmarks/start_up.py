"""How long a person waits for a command, beside importing the `kubernetes` client."""

import functools
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.measuring import alternating
from benchmarks.rows import Row
from tests.support.processes import FLEETCREW, ROOT

_ROUNDS = 15
_COMMANDS = {
    "help": [FLEETCREW, "--help"],
    "status": [FLEETCREW, "status", "--snapshot", ROOT / "config/examples/snapshot.yaml"],
    "import": [sys.executable, "-c", "import kubernetes.client as c; c.CoreV1Api"],
}


def _milliseconds(command: list[object]) -> float:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("FLEETCREW_")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed program is compiled
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), env=environment, check=True, capture_output=True)
    return (time.perf_counter() - started) * 1000


def rows() -> Iterator[Row]:
    measures = {name: functools.partial(_milliseconds, each) for name, each in _COMMANDS.items()}
    alternating(measures, rounds=1)
    took = alternating(measures, _ROUNDS)
    baseline = ("Importing `kubernetes`' CoreV1Api", took["import"])
    yield Row("`fleetcrew --help`", "ms", took["help"], *baseline, at_most=0.15)
    yield Row("`fleetcrew status`, small snapshot", "ms", took["status"], *baseline, at_most=0.5)
