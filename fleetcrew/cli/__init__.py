"""The command line. A command's module loads only when it is used, so `--help` is quick."""

import importlib
import io
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fleetcrew.cli import terminal
from fleetcrew.errors import JobError
from fleetcrew.runs import kinds

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_SECTIONS = {
    "Ask a cluster": kinds.SUMMARIES
    | {
        "run": "Run any request from a JSON or YAML file.",
        "snapshot": "Save what the jobs read of a cluster.",
    },
    "Run the service": {
        "demo": "Try everything on a sample fleet.",
        "up": "Run Redis and all the processes below on this machine.",
        "gateway": "Run the HTTP gateway.",
        "worker": "Run a worker.",
        "watcher": "Run a watcher, which keeps the mirror of the clusters.",
        "flower": "Run Flower, read-only.",
    },
    "Operate it": {
        "jobs": "List a gateway's jobs, or show one.",
        "cancel": "Cancel a job.",
        "actions": "List what was written to clusters.",
        "launches": "List the machines that fleetcrew runs.",
        "pause": "Stop writes to a cluster, or to the fleet.",
        "resume": "Let paused writes go on.",
        "prices": "List or update the clouds' public price lists.",
        "rbac": "Print the least role that fleetcrew needs in a cluster.",
    },
}
_COMMANDS = {name: summary for section in _SECTIONS.values() for name, summary in section.items()}
_REFUSALS = ("InvalidRequest", "Unauthorized", "Forbidden", "NotFound", "Conflict")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        """click's own would load every command for its summary."""
        from click.shell_completion import CompletionItem

        offered = [
            CompletionItem(name, help=summary)
            for name, summary in _COMMANDS.items()
            if name.startswith(incomplete)
        ]
        return offered + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except JobError as error:
            terminal.complain(f"{error.code}: {error}")
            ctx.exit(2 if error.code in _REFUSALS else 1)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as bug:
            if os.environ.get("FLEETCREW_LOG_LEVEL") == "debug":
                raise
            terminal.complain(f"Internal: {bug!r}; FLEETCREW_LOG_LEVEL=debug shows the trace")
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(readable=False, path_type=Path),
    metavar="FILE",
    help="Settings. Default: $FLEETCREW_CONFIG.",
)
@click.version_option(package_name="fleetcrew", message="fleetcrew %(version)s")
@click.pass_context
def main(ctx: click.Context, config: Path | None) -> None:
    """Capacity work for a fleet of Kubernetes clusters."""
    ctx.obj = config
