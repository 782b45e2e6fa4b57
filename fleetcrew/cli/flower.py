import click

from fleetcrew.cli import options


@click.command("flower")
@options.listening(port=5555)
@options.config
def command(host: str, port: int) -> None:
    """Run Flower, read-only. Off loopback it needs FLOWER_BASIC_AUTH=user:password, or OAuth."""
    from fleetcrew.stack import flower

    flower.serve(options.load_settings(), host, port)
