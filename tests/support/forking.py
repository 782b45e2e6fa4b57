"""Starts `fleetcrew` by a fork of a process that has its imports behind it.

The tests start hundreds of gateways and workers, and each would spend two seconds on imports.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import time

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preloaded"])


def _run(command, log_file, environment, cwd):
    from fleetcrew import cli

    os.setsid()
    log = os.open(log_file, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = command
    try:
        cli.main(command[1:], "fleetcrew")
    finally:
        atexit._run_exitfuncs()


class Forked:
    """With what the tests use of a Popen."""

    def __init__(self, *arguments):
        self._process = _context.Process(target=_run, args=arguments)
        self._process.start()
        self.pid = self._process.pid
        while self.poll() is None and os.getpgid(self.pid) != self.pid:
            time.sleep(0.002)

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, seconds=None):
        self._process.join(seconds)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("fleetcrew", seconds)
        return self.returncode
