import json
import shutil
import sys
import tempfile
from collections.abc import Iterable
from typing import IO, Any

import click

from fleetcrew import validation
from fleetcrew.cli import options, running, terminal
from fleetcrew.cli.target import Target
from fleetcrew.clusters.live import LiveCluster
from fleetcrew.documents import yaml_text
from fleetcrew.jobs.request import Request
from fleetcrew.kube import redaction
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType
from fleetcrew.model import installed, view
from fleetcrew.model.source import ListForbiddenError, Source
from fleetcrew.planning.node_classes import EC2_NODE_CLASS
from fleetcrew.runs import kinds


@click.command("snapshot")
@options.cluster
@options.output("json", "yaml")
def command(output: str, **where: Any) -> None:
    """Print what the jobs read of a cluster, for use with --snapshot.

    Environment values, commands, arguments, probes and user data are left out.
    """
    target = Target(**where)
    request = validation.parse(Request, target.source())
    # On disk until it is whole: a list may start again, and half a snapshot must not be printed.
    with tempfile.TemporaryFile() as items:
        with running.job_context(target) as context:
            source = context.open(request)
            for api_type in kinds.everything_read():
                _save(source, api_type, items, output)
        _print(items, output)


def _save(source: Source, api_type: ApiType, items: IO[bytes], output: str) -> None:
    if isinstance(source, LiveCluster) and api_type.group:
        if source.is_down(api_type):
            _leave_out(api_type, f"{api_type.api_version} does not answer")
            return
        if not source.serves(api_type):
            return
    named, start = {"apiVersion": api_type.api_version, "kind": api_type.kind}, items.tell()

    def write(listed: Iterable[dict[str, Any]]) -> None:
        items.truncate(items.seek(start))
        for item in listed:
            items.write(
                _encoded(named | redaction.redacted(item), output, is_first=not items.tell())
            )

    try:
        source.reduce(Listing(api_type, dict[str, Any]), write)
    except ListForbiddenError:
        if api_type not in (*view.OPTIONAL_READS, *installed.OPTIONAL_READS, EC2_NODE_CLASS):
            raise
        items.truncate(items.seek(start))
        _leave_out(api_type, "the role is older than what `fleetcrew rbac` prints")


def _leave_out(api_type: ApiType, cause: str) -> None:
    terminal.complain(f"warning: {cause}; {api_type.kind} is left out")


def _encoded(item: dict[str, Any], output: str, *, is_first: bool) -> bytes:
    if output == "yaml":
        return yaml_text.encode([item]).encode()
    return f"{'' if is_first else ','}\n{json.dumps(item, separators=(',', ':'))}".encode()


def _print(items: IO[bytes], output: str) -> None:
    head, tail = b'{"apiVersion": "v1", "kind": "List", "items": [', b"\n]}\n"
    if output == "yaml":
        head, tail = b"apiVersion: v1\nkind: List\nitems:\n", b"" if items.tell() else b"  []\n"
    items.seek(0)
    sys.stdout.buffer.write(head)
    shutil.copyfileobj(items, sys.stdout.buffer)
    sys.stdout.buffer.write(tail)
    sys.stdout.buffer.flush()
