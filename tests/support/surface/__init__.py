"""The public surface as facts of one line each, and the file that pins them.

Whatever may grow, such as the choices of a flag, is a fact per member. Whatever a caller must
give is one fact, so that asking for more shows as a change and not as an addition.
"""

from tests.support.processes import ROOT
from tests.support.surface import commands, library, served, settings

PINS = ROOT / "tests/acceptance/surface.txt"
PIN_COMMAND = ".venv/bin/python -m tests.support.surface"

# A released input that now takes more. Its line stays pinned, and holds while the wider one does.
_MEMBER = "model InterpretRequest.aggregatedStatus[]"
WIDENED = {
    f"{_MEMBER}: requires [clusterName]": f"{_MEMBER}: requires []",
    f"{_MEMBER}.clusterName: string": f'{_MEMBER}.clusterName: string, default ""',
    f"{_MEMBER}.status: object or null, default null": f"{_MEMBER}.status: any, default null",
}


def offered(folder):
    facts = {*library.facts(), *commands.facts(), *settings.facts(), *served.facts(folder)}
    return facts | {narrow for narrow, wide in WIDENED.items() if wide in facts}


def pinned():
    return set(PINS.read_text().splitlines())
