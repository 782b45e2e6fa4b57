"""Pins what was added to the public surface. It never removes or rewrites a line."""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

from tests.support import surface

# A service prints its logs when it ends.
with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
    offered = surface.offered(Path(folder))
pinned = surface.pinned()
if lost := pinned - offered:
    sys.exit("\n".join(["Nothing was pinned. First restore what was promised:", *sorted(lost)]))
surface.PINS.write_text("".join(f"{fact}\n" for fact in sorted(pinned | offered)))
print(*sorted(offered - pinned), f"Pinned {len(offered - pinned)} new facts.", sep="\n")
