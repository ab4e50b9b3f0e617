import click


@click.group("esprit")
def command() -> None:
    """esprit"""
