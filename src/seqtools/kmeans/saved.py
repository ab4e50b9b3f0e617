"""Centroids from a file, for --init and --assign, and the recipe that they were made under."""

import logging
import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.files import display_name
from seqtools.kmeans.clustering import assign_profiles
from seqtools.kmeans.libraries import column_totals
from seqtools.kmeans.reading.matrix import read_matrix
from seqtools.kmeans.reading.table import Table
from seqtools.kmeans.settings import Preparation
from seqtools.kmeans.transform import Recipe, prepare
from seqtools.parallel import Workers
from seqtools.results import SUMMARY, read_summary
from seqtools.tables import read_table, unguard

log = logging.getLogger(__name__)

CENTROIDS, CLUSTERS = "centroids.tsv", "clusters.tsv"
_COMPARED_ROWS = 200


def read_centroids(path: str) -> Table:
    """Read a table laid out as centroids.tsv, or that of a result folder."""
    if Path(path).is_dir():
        read_summary(path, "kmeans")
        path = str(Path(path, CENTROIDS))
    return read_matrix(path, columns=["2-"], header=True, threads=1)


@dataclass(frozen=True)
class Earlier:
    """The result that saved centroids belong to."""

    folder: Path
    recipe: Recipe
    guessed: bool  # whether --transform auto chose the recipe's transform


def read_earlier(path: str) -> Earlier | None:
    """Return the result that `path` is, or is the centroids.tsv of."""
    folder = Path(path)
    if not folder.is_dir():
        if folder.name != CENTROIDS or not folder.with_name(SUMMARY).exists():
            return None
        folder = folder.parent
    summary = read_summary(folder, "kmeans")
    try:
        guessed = summary["parameters"]["transform"] == "auto"
        return Earlier(folder, Recipe(**summary["recipe"]), guessed)
    except (KeyError, TypeError):
        raise InputError(folder / SUMMARY, "its recipe is missing or damaged") from None


def library_sizes(
    table: Table, earlier: Earlier, centroids: NDArray, workers: Workers, *, presume_same: bool
) -> list[float] | None:
    """Return the saved library sizes if the table's columns are the same libraries."""
    recipe = earlier.recipe
    if recipe.library_sizes is None:
        return None
    comparable = table.columns == recipe.columns
    same = _repeats_rows(table, earlier, centroids, workers) if comparable else False
    if same is None and presume_same and _out_of_proportion(table, recipe.library_sizes):
        log.warning(
            "the table shares no clustered row with the first, and is taken for more genes of the "
            "same samples; if these are other libraries, give --transform log-cpm"
        )
    if same or (same is None and presume_same):
        return recipe.library_sizes
    if 2 * len(table.ids) < recipe.rows:
        log.warning(
            "the library sizes are this table's own sums, over %s rows where the first had "
            "%s; for a selection of genes, assign the whole table instead",
            f"{len(table.ids):,}",
            f"{recipe.rows:,}",
        )
    return None


def _repeats_rows(
    table: Table, earlier: Earlier, centroids: NDArray, workers: Workers
) -> bool | None:
    """Do rows with known ids get their saved correlations again? None if there are no such rows."""
    path, recipe = earlier.folder / CLUSTERS, earlier.recipe
    if table.id_column is None or not path.exists():
        return None
    fits = read_table(path, text=["id"], columns=["id", "correlation"])
    fit_of = dict(fits.unique("id", keep="none").drop_nulls().rows())
    known = (row for row, name in enumerate(table.ids) if name in fit_of)
    if not (rows := list(islice(known, _COMPARED_ROWS))):
        return None
    ids = [table.ids[row] for row in rows]
    again = prepare(
        Table(table.values[rows], ids, table.columns),
        Preparation(transform=recipe.transform, spearman=recipe.spearman),
        workers,
        groups=recipe.groups,
        library_sizes=recipe.library_sizes,
        samples_in_rows=False,
    )
    found = assign_profiles(again.profiles, centroids, workers).correlations
    # clusters.tsv has six decimals.
    return bool(np.isclose(found, [fit_of[name] for name in ids], rtol=0, atol=1e-6).mean() > 0.5)


def _out_of_proportion(table: Table, sizes: list[float]) -> bool:
    """Whether the table's own sums would scale the samples differently from the saved sizes."""
    pairs = zip(column_totals(table.values), sizes, strict=True)
    shares = [total / size for total, size in pairs if size]
    return max(shares, default=0) > 1.5 * min(shares, default=0)


def match_columns(names: Sequence[str], wanted: Sequence[str], source: str) -> list[int]:
    """Return where each wanted column is among `names`: by name, or in order if one has none."""
    unnamed = any(
        all(re.fullmatch(r"column\d+", name) for name in each) for each in (names, wanted)
    )
    if unnamed and len(names) == len(wanted):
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
