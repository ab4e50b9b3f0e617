import click


@click.group("trhist")
def command() -> None:
    """trhist"""
