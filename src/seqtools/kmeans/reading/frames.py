"""Tables whose columns have types: pandas and polars frames, and so Parquet files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqtools.kmeans.reading.columns import (
    Roles,
    check_annotation,
    choose_roles,
    is_gap,
    is_id_name,
    is_text,
    stray_word,
)
from seqtools.kmeans.reading.table import Table, check_size, check_width, numbered_rows

_SAMPLE_ROWS = 50
_COLUMNS_AT_ONCE = 32


def frame_values(frame: Any) -> NDArray[np.float64]:
    """Return a frame's data columns. Numbers are ids only under a name such as `gene_id`."""
    names, columns = _named_columns(frame)
    # Numbers need a look only where they may count or label the rows.
    looks = [_SAMPLE_ROWS if i < 2 or is_id_name(name) else 0 for i, name in enumerate(names)]
    samples = [
        _as_text(column.head(rows) if _holds_numbers(column) else column)
        for column, rows in zip(columns, looks, strict=True)
    ]
    return _values(names, columns, choose_roles(names, samples, guess_ids=False))


def read_frame(frame: Any, chosen: Sequence[str], layout: str) -> Table:
    names, columns = _named_columns(frame)
    samples = [_as_text(column[:_SAMPLE_ROWS]) for column in columns]
    # pandas saves its index as the last column.
    ends_with_ids = bool(names) and is_id_name(names[-1]) and not is_id_name(names[0])
    id_column = len(names) - 1 if ends_with_ids and is_text(samples[-1]) else None
    roles = choose_roles(names, samples, chosen=chosen, id_column=id_column)
    annotations = {i: _as_text(columns[i]) for i in roles.annotation}
    for i in roles.unsure:
        check_annotation(names[i], annotations[i])
    return Table(
        _values(names, columns, roles),
        numbered_rows(len(frame)) if roles.id is None else _as_text(columns[roles.id]),
        [names[i] for i in roles.data],
        [(names[i], cells) for i, cells in annotations.items()],
        None if roles.id is None else names[roles.id],
        layout,
    )


def in_order_of(frame: Any, centroids: Any) -> Any:
    """Put the columns that a frame of centroids shares with `frame` in that frame's order."""
    names = dict.fromkeys(centroids.columns)
    if len(names) < len(centroids.columns):
        return centroids
    shared = [name for name in dict.fromkeys(frame.columns) if name in names]
    following, known = iter(shared), set(shared)
    return centroids[[next(following) if name in known else name for name in names]]


def _named_columns(frame: Any) -> tuple[list[str], list[Any]]:
    check_size(*frame.shape)
    is_polars = hasattr(frame, "get_columns")
    columns = frame.get_columns() if is_polars else [column for _, column in frame.items()]
    return [str(name) for name in frame.columns], columns


def _holds_numbers(column: Any) -> bool:
    return column.head(0).to_numpy().dtype.kind in "fiu"


def _as_text(column: Any) -> list[str]:
    return ["" if cell is None else str(cell) for cell in column.to_list()]


def _values(names: list[str], columns: list[Any], roles: Roles) -> NDArray[np.float64]:
    check_width(len(roles.data))
    values = np.empty((len(columns[0]), len(roles.data)))
    # A few columns at a time, so that each cache line of the result is written once.
    for first in range(0, len(roles.data), _COLUMNS_AT_ONCE):
        some = roles.data[first : first + _COLUMNS_AT_ONCE]
        numbers = np.array([_as_numbers(names[i], columns[i]) for i in some], np.float64)
        values[:, first : first + len(some)] = numbers.T
    return values


def _as_numbers(name: str, column: Any) -> Any:
    array = column.to_numpy()
    if array.dtype.kind in "fiu":
        return array
    numbers = []
    for row, cell in enumerate(_as_text(column), 1):
        try:
            numbers.append(np.nan if is_gap(cell) else float(cell))
        except ValueError:
            raise stray_word(cell, name, f"data row {row}") from None
    return numbers
