"""Prepares a table for clustering: transposing, logs, replicates, filters and ranks.

Values are changed in place, a few rows at a time, so a large table is never in memory twice.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.files import StrPath, display_name
from seqtools.kmeans.libraries import are_counts, column_totals, samples_are_rows
from seqtools.kmeans.profiles import Flaw, Profiles, standardise
from seqtools.kmeans.reading.table import Table, check_size, check_width
from seqtools.kmeans.settings import LEAST_VALUES, Preparation
from seqtools.kmeans.tasks import row_chunks
from seqtools.parallel import Workers
from seqtools.sheets import read_sheet


@dataclass(frozen=True)
class Recipe:
    """What decides a row's profile. It is saved, so that --assign can follow it."""

    transform: str  # never "auto"
    columns: list[str]  # before replicates are averaged
    rows: int
    library_sizes: list[float] | None  # None under log-cpm where the rows are the samples
    groups: list[str] | None  # each column's group of replicates
    spearman: bool


@dataclass(frozen=True)
class Prepared:
    table: Table
    recipe: Recipe
    profiles: Profiles
    flaws: NDArray[np.uint8]
    infinite_values: int


def prepare(
    table: Table,
    settings: Preparation,
    workers: Workers,
    *,
    groups: list[str] | None = None,
    library_sizes: list[float] | None = None,
    samples_in_rows: bool | None = None,
) -> Prepared:
    """Turn a table, whose values are used up, into profiles."""
    values = table.values
    infinite = sum(_each_chunk(workers, _blank_infinities, values))
    flaws = np.zeros(len(values), np.uint8)
    if settings.min_expression is not None:
        flaws[np.fmax.reduce(values, axis=1) < settings.min_expression] = Flaw.LOW_EXPRESSION
    transform = settings.transform
    if transform == "auto":
        transform = "log-cpm" if are_counts(table) else "none"
    if transform != "none":
        _refuse_negatives(table, transform)
        divisors: NDArray | float = 1.0
        if transform == "log-cpm":
            if samples_in_rows is None:
                samples_in_rows = samples_are_rows(table, settings.transpose)
            if samples_in_rows:
                divisors = column_totals(values.T)[:, None] / 1e6
            else:
                library_sizes = library_sizes or column_totals(values).tolist()
                divisors = np.array(library_sizes) / 1e6
        _take_logs(values, divisors, workers)
    recipe = Recipe(transform, table.columns, len(values), library_sizes, groups, settings.spearman)
    if groups is not None:
        table = _average(table, groups)
    profiles, flaws = standardise(table.values, workers, flaws)
    if settings.top_variable is not None:
        flaws[_least_variable(profiles, settings.top_variable)] = Flaw.LOW_VARIANCE
    if settings.spearman:
        list(_each_chunk(workers, _rank, table.values))
    if settings.spearman or settings.top_variable is not None:
        del profiles
        profiles, flaws = standardise(table.values, workers, flaws)
    return Prepared(table, recipe, profiles, flaws, infinite)


def transposed(table: Table) -> Table:
    check_size(*table.values.shape[::-1])
    check_width(len(table.ids))
    return replace(
        table,
        values=np.ascontiguousarray(table.values.T),
        ids=table.columns,
        columns=table.ids,
        annotations=[],
    )


def _each_chunk(
    workers: Workers, function: Callable[[NDArray], int | None], values: NDArray
) -> Iterator:
    return workers.map(lambda rows: function(values[rows]), row_chunks(values))


def _blank_infinities(values: NDArray) -> int:
    infinite = np.isinf(values)
    if count := np.count_nonzero(infinite):
        values[infinite] = np.nan
    return int(count)


def _refuse_negatives(table: Table, transform: str) -> None:
    if np.fmin.reduce(table.values, axis=None, initial=0) < 0:
        row, column = np.unravel_index(np.argmax(table.values < 0), table.values.shape)
        raise InputError(
            None,
            f"{table.values[row, column]:g} is negative, so the {transform} transform does not "
            "apply; if the values are logs already, give --transform none",
            place=f"row {table.ids[row]!r}, column {table.columns[column]!r}",
        )


def _take_logs(values: NDArray, divisors: NDArray | float, workers: Workers) -> None:
    """Take log2(value / divisor + 1). A library without reads says nothing: it becomes gaps."""
    each = np.broadcast_to(np.where(divisors > 0, divisors, np.nan), values.shape)

    def take(rows: slice) -> None:
        part = values[rows]
        part /= each[rows]
        np.log1p(part, out=part)
        part /= np.log(2)

    list(workers.map(take, row_chunks(values)))


def _average(table: Table, groups: Sequence[str]) -> Table:
    """Average each group's columns, over the values that are present."""
    names = list(dict.fromkeys(groups))
    if len(names) < LEAST_VALUES:
        problem = f"the replicates form {len(names)} groups; a correlation needs {LEAST_VALUES}"
        raise InputError(None, problem)
    number_of = {name: number for number, name in enumerate(names)}
    numbers = np.array([number_of[group] for group in groups])
    order = np.argsort(numbers, kind="stable")
    starts = np.searchsorted(numbers[order], np.arange(len(names)))
    means = np.full((len(table.values), len(names)), np.nan)
    for rows in row_chunks(table.values):
        part = table.values[rows][:, order]
        present = np.add.reduceat(~np.isnan(part), starts, axis=1, dtype=np.int64)
        sums = np.add.reduceat(np.nan_to_num(part), starts, axis=1)
        np.divide(sums, present, out=means[rows], where=present > 0)
    return replace(table, values=means, columns=names)


def read_groups(path: StrPath, columns: Sequence[str]) -> list[str]:
    """Return each column's group from a sheet with the columns `sample` and `group`."""
    aliases = {"sample_id": "sample", "sample_name": "sample", "condition": "group"}
    rows = read_sheet(path, ["sample", "group"], aliases=aliases)
    group_of: dict[str, str] = {}
    known = set(columns)
    for row in rows:
        if group_of.setdefault(row["sample"], row["group"]) != row["group"]:
            raise row.error(f"sample {row['sample']!r} is in two groups")
    if unlisted := [column for column in columns if column not in group_of]:
        strangers = [sample for sample in group_of if sample not in known]
        problem = f"gives no group for the table's column {unlisted[0]!r}"
        problem += f", and its sample {strangers[0]!r} is no column" if strangers else ""
        raise InputError(display_name(path), f"{problem}; --columns leaves columns out")
    return [group_of[column] for column in columns]


def _least_variable(profiles: Profiles, keep: int) -> NDArray:
    """Return the usable rows outside the `keep` most variable. Ties keep the earlier row."""
    values = profiles.values
    present = np.concatenate([np.isfinite(values[rows]).sum(axis=1) for rows in row_chunks(values)])
    deviations = 1 / profiles.moments[profiles.rows, 1] / np.sqrt(present[profiles.rows] - 1)
    return profiles.rows[np.argsort(-deviations, kind="stable")[keep:]]


def _rank(values: NDArray) -> None:
    """Replace each row by its ranks. Ties share their mean rank, and gaps stay gaps."""
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    is_first = np.ones(values.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_first)
    lengths = np.diff(firsts, append=values.size)
    ranks = np.repeat(firsts % values.shape[1] + (lengths + 1) / 2, lengths).reshape(values.shape)
    np.put_along_axis(values, order, np.where(np.isnan(ordered), np.nan, ranks), axis=1)
