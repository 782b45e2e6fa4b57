"""python peak_memory.py FILE COMMAND...: runs the command and writes its peak, in KiB, to FILE.

By getrusage, a child's peak is at least the size of the process that started it. This process is
small and stands between, so that the figure is the command's own.
"""

import resource
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    _, report, *command = sys.argv
    exit_code = subprocess.call(command)
    Path(report).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
    sys.exit(exit_code)
