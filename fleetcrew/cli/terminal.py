"""Text from users and clusters, made safe to print."""

import click


def plain(text: object) -> str:
    """Escape what a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def complain(message: str) -> None:
    click.echo(f"fleetcrew: {plain(message)}", err=True)
