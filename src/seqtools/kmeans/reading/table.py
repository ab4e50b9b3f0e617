"""An expression table in memory, whatever it was read from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqtools.errors import InputError
from seqtools.kmeans.settings import LEAST_VALUES, MAX_COLUMNS, MAX_ROWS, MAX_VALUES

DEEPTOOLS = "deepTools matrix"
FEATURECOUNTS = "featureCounts table"
SALMON = "salmon gene table"


@dataclass(frozen=True)
class Table:
    values: NDArray[np.float64]  # rows x columns; NaN is a gap
    ids: list[str]
    columns: list[str]
    annotations: list[tuple[str, list[str]]] = field(default_factory=list)
    id_column: str | None = None  # None where the rows are numbered
    layout: str = "table"
    # What was skipped or assumed, in words for the user.
    remarks: list[str] = field(default_factory=list)


def numbered_rows(count: int) -> list[str]:
    return list(map(str, range(1, count + 1)))


def numbered_columns(count: int) -> list[str]:
    return [f"column{number}" for number in range(1, count + 1)]


def check_size(rows: int, columns: int) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_VALUES, "values"),
    ):
        if count > limit:
            raise InputError(None, f"the table has more than the limit of {limit:,} {what}")


def check_width(columns: int) -> None:
    if columns < LEAST_VALUES:
        problem = f"a correlation needs {LEAST_VALUES} or more columns of numbers, not {columns}"
        raise InputError(None, problem)


def as_numbers(values: Any) -> NDArray:
    """Return a matrix as contiguous float32 or float64: the array itself if it is one already."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"their type is {array.dtype}")
        if array.ndim != 2:
            raise TypeError(f"their shape is {array.shape}")
        check_size(*array.shape)
        check_width(array.shape[1])
        numbers = array.astype(np.float32 if array.dtype == np.float32 else float, "C", copy=False)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(None, f"the values are not rows and columns of numbers: {error}") from None
    return np.asarray(numbers.filled(np.nan) if hasattr(numbers, "filled") else numbers)
