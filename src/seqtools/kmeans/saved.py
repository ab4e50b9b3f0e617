"""Centroids from a file, for --init and --assign, and the recipe that they were made under."""

from collections import defaultdict, deque
from collections.abc import Sequence
from pathlib import Path

from seqtools.errors import InputError
from seqtools.files import display_name
from seqtools.kmeans.reading.matrix import read_matrix
from seqtools.kmeans.reading.table import Table, numbered_columns
from seqtools.kmeans.transform import Recipe
from seqtools.results import SUMMARY, read_summary
from seqtools.tables import unguard

CENTROIDS = "centroids.tsv"


def read_centroids(path: str) -> Table:
    """Read a table laid out as centroids.tsv, or that of a result folder."""
    if Path(path).is_dir():
        read_summary(path, "kmeans")
        path = str(Path(path, CENTROIDS))
    return read_matrix(path, columns=["2-"], header=True, threads=1)


def read_recipe(path: str) -> Recipe | None:
    """Return the recipe of the result that `path` is, or is the centroids.tsv of."""
    folder = Path(path)
    if not folder.is_dir():
        if folder.name != CENTROIDS or not folder.with_name(SUMMARY).exists():
            return None
        folder = folder.parent
    try:
        return Recipe(**read_summary(folder, "kmeans")["recipe"])
    except (KeyError, TypeError):
        raise InputError(folder / SUMMARY, "its recipe is missing or damaged") from None


def match_columns(names: Sequence[str], wanted: Sequence[str], source: str) -> list[int]:
    """Return where each wanted column is among `names`: by name, or in order if one has none."""
    if len(names) == len(wanted) and numbered_columns(len(names)) in (names, wanted):
        return list(range(len(names)))
    places: dict[str, deque[int]] = defaultdict(deque)
    for place, name in enumerate(names):
        places[unguard(name)].append(place)
    order = [places[name].popleft() for name in map(unguard, wanted) if places[name]]
    if not len(order) == len(names) == len(wanted):
        odd = {*map(unguard, names)} ^ {*map(unguard, wanted)}
        why = f"only one of them has {min(odd)!r}" if odd else "a name is repeated in one of them"
        raise InputError(display_name(source), f"its columns are not those of the table: {why}")
    return order
