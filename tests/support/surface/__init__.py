"""The public surface as facts of one line each, and the file that pins them.

Whatever may grow, such as the choices of a flag, is a fact per member. Whatever a caller must
give is one fact, so that asking for more shows as a change and not as an addition.
"""

from tests.support.processes import ROOT
from tests.support.surface import commands, library, served, settings

PINS = ROOT / "tests/acceptance/surface.txt"
PIN_COMMAND = ".venv/bin/python -m tests.support.surface"


def offered(folder):
    return {*library.facts(), *commands.facts(), *settings.facts(), *served.facts(folder)}


def pinned():
    return set(PINS.read_text().splitlines())
