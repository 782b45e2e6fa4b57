"""The real command, with a terminal as its standard output and error."""

import os
import pty
import subprocess
import termios

from tests.support.processes import FLEETCREW


def on_a_terminal(*arguments, columns=100, watch=lambda drawn: None, **variables):
    """Its exit code, and all that it drew. `watch` sees what it has drawn so far."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    kept = {k: v for k, v in os.environ.items() if k not in ("NO_COLOR", "COLUMNS", "FORCE_COLOR")}
    environment = kept | {"TERM": "xterm"} | {k: str(v) for k, v in variables.items()}
    command = [FLEETCREW, *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        drawn = b""
        try:
            while piece := os.read(ours, 1 << 16):
                drawn += piece
                watch(drawn.decode(errors="replace"))
        except OSError:  # how Linux says that the other end has closed
            pass
        os.close(ours)
    return process.returncode, drawn.decode()
