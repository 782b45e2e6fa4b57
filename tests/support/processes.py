import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.forking import Forked

BIN = Path(sys.executable).parent
FLEETCREW = BIN / "fleetcrew"
ROOT = Path(__file__).parents[2]


def fleetcrew(*arguments, stdin=None, cwd=None, **variables):
    """Run the real command to its end."""
    done = subprocess.run(
        [FLEETCREW, *map(str, arguments)],
        input=stdin or b"",
        capture_output=True,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        cwd=cwd,
        timeout=120,
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


class Process:
    """A background program in its own process group, with all that it prints in a file."""

    def __init__(self, command, log_file, variables=None, cwd=None):
        self.command = [str(part) for part in command]
        self.log_file = log_file
        self._environment = os.environ | {k: str(v) for k, v in (variables or {}).items()}
        self._cwd = cwd
        self.start()

    def start(self):
        with self.log_file.open("ab") as log:
            self._popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
                cwd=self._cwd,
                start_new_session=True,
            )

    @property
    def pid(self):
        return self._popen.pid

    @property
    def is_alive(self):
        return self._popen.poll() is None

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True)

    def signal(self, number):
        self._popen.send_signal(number)

    def signal_group(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def wait(self, seconds=60):
        return self._popen.wait(seconds)

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self):
        if self._popen.returncode is None:
            self.signal_group(signal.SIGKILL)
            self._popen.wait()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.kill()


class ForkedProcess(Process):
    def start(self):
        self.log_file.touch()
        self._popen = Forked(self.command, self.log_file, self._environment, self._cwd)


def still_running(processes):
    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]
