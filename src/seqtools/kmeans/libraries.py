"""Tables of counts: whether a table is one, which side holds the samples, and their sizes."""

import logging

import numpy as np
from numpy.typing import NDArray

from seqtools.kmeans.reading.table import DEEPTOOLS, FEATURECOUNTS, SALMON, Table
from seqtools.kmeans.tasks import row_chunks

log = logging.getLogger(__name__)

# No table of logs has a value above this, and every real table of counts has.
_ABOVE_LOGS = 100
# The standard deviation of log totals that genes exceed and libraries stay under.
_GENE_SPREAD = 1.5


def are_counts(table: Table) -> bool:
    """Whole numbers from 0 up; or the estimated counts of a known program."""
    if table.layout == DEEPTOOLS:
        return False
    whole, highest = True, 0.0
    for rows in row_chunks(table.values):
        part = table.values[rows]
        whole = whole and not (part > np.floor(part)).any()
        if (part < 0).any() or not (whole or table.layout in (FEATURECOUNTS, SALMON)):
            return False
        highest = np.fmax.reduce(part, axis=None, initial=highest)
    return whole or table.layout == FEATURECOUNTS or highest > _ABOVE_LOGS


def column_totals(values: NDArray) -> NDArray[np.float64]:
    return sum((np.nansum(values[rows], axis=0) for rows in row_chunks(values)), np.zeros(1))


def samples_are_rows(table: Table, transposed: bool) -> bool:
    """Genes' totals differ by orders of magnitude, and libraries' do not. Else go by the shape."""
    rows, columns = table.values.shape
    if table.layout in (FEATURECOUNTS, SALMON) or (rows >= columns and not transposed):
        return transposed
    of_rows, of_columns = _spread(table.values.T), _spread(table.values)
    if max(of_rows, of_columns) > max(_GENE_SPREAD, 2 * min(of_rows, of_columns)):
        return of_rows < of_columns
    in_rows = transposed and rows <= columns
    if transposed and in_rows != (of_rows < of_columns):
        log.warning(
            "the counts do not show which side holds the samples, so they are taken to be the "
            "shorter; if they are not, normalise the table first and give --transform none"
        )
    return in_rows


def _spread(values: NDArray) -> float:
    totals = column_totals(values)
    return float(np.log(totals[totals > 0]).std()) if totals.any() else 0.0
