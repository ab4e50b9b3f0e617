import click


@click.group("kmeans")
def command() -> None:
    """kmeans"""
