"""The front door for expression tables. The kind of file is told from its first bytes."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from tokenize import TokenError
from typing import Any

import numpy as np

from seqtools.errors import InputError, OptionError
from seqtools.files import StrPath, display_name, naming_faults, open_input
from seqtools.kmeans.reading.columns import select_columns
from seqtools.kmeans.reading.table import Table, as_numbers, numbered_columns, numbered_rows
from seqtools.kmeans.reading.text import read_text
from seqtools.kmeans.settings import LEAST_VALUES, MAX_FILE_BYTES, MAX_WORKBOOK_BYTES
from seqtools.parallel import Workers

CHUNK_BYTES = 1 << 20

_NPY, _PARQUET, _XLSX, _XLS = b"\x93NUMPY", b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_matrix(
    path: StrPath,
    *,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    header: bool | None = None,
    threads: int | None = None,
) -> Table:
    """Read delimited text, an Excel workbook, Parquet or .npy; from a pipe or compressed, too.

    `columns` chooses the data by names, patterns or positions. `header` overrides the guess
    whether the first line of text names the columns.
    """
    columns = [columns] if isinstance(columns, str) else columns
    try:
        with naming_faults(path), open_input(path) as stream, Workers(threads) as workers:
            first = stream.read(CHUNK_BYTES)
            chunks = chain([first], iter(lambda: stream.read(CHUNK_BYTES), b""))
            if first.startswith((_XLSX, _XLS)):
                workbook = _whole(chunks, MAX_WORKBOOK_BYTES).getvalue()
                return _read_workbook(workbook, sheet, columns, header, workers)
            if sheet is not None:
                raise OptionError(f"--sheet is for Excel workbooks; {display_name(path)} is none")
            if first.startswith(_NPY):
                return _read_npy(chunks, columns)
            if first.startswith(_PARQUET):
                return _read_parquet(_whole(chunks, MAX_FILE_BYTES), columns)
            return read_text(chunks, columns, header, workers)
    except InputError as error:
        raise InputError(display_name(path), error.problem, place=error.place) from None


def _whole(chunks: Iterable[bytes], limit: int) -> io.BytesIO:
    file = io.BytesIO()
    for chunk in chunks:
        if file.tell() + file.write(chunk) > limit:
            raise InputError(None, f"is larger than the limit of {limit:,} bytes for its format")
    file.seek(0)
    return file


class _Stream:
    """Chunks as the least of a file that NumPy reads from, so that they are never all held."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._current = chunks, io.BytesIO()

    def read(self, size: int) -> bytes:
        if data := self._current.read(size):
            return data
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.read(size)


def _read_npy(chunks: Iterator[bytes], chosen: Sequence[str]) -> Table:
    stream: Any = _Stream(chunks)
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, OverflowError, TokenError) as error:
        raise InputError(None, f"is not a readable .npy array: {error}") from None
    values = as_numbers(array).astype(np.float64, copy=False)
    names = numbered_columns(values.shape[1])
    if selected := select_columns(names, chosen):
        values, names = as_numbers(values[:, selected]), [names[i] for i in selected]
    return Table(values, numbered_rows(len(values)), names, layout="NumPy array")


def _read_parquet(file: io.BytesIO, chosen: Sequence[str]) -> Table:
    import polars as pl

    from seqtools.kmeans.reading.frames import read_frame

    try:
        frame = pl.read_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(None, f"is not a readable Parquet file: {error}") from None
    return read_frame(frame, chosen, "Parquet file")


def _read_workbook(
    data: bytes, sheet: str | None, chosen: Sequence[str], header: bool | None, workers: Workers
) -> Table:
    """Read a sheet as text, so that the same rules hold. By default, the first with a matrix."""
    import fastexcel

    try:
        _check_unpacked_size(data)
        workbook = fastexcel.read_excel(data)
        names = workbook.sheet_names
        listing = ", ".join(map(repr, names))
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        if sheet is not None and sheet not in names:
            if sheet not in by_position:
                raise InputError(None, f"has no sheet {sheet!r}, only {listing}")
            sheet = by_position[sheet]
        for name in names if sheet is None else [sheet]:
            text, number_columns = _sheet_as_text(workbook, name)
            if number_columns >= LEAST_VALUES or sheet is not None or len(names) == 1:
                break
        else:
            problem = f"no sheet has {LEAST_VALUES} or more columns of numbers: {listing}"
            raise InputError(None, problem)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(None, f"is not a readable Excel workbook: {reason}") from None
    try:
        table = read_text([text], chosen, header, workers)
    except InputError as error:
        place = ", ".join(filter(None, [f"sheet {name!r}", error.place]))
        raise InputError(None, error.problem, place=place) from None
    remark = f"sheet {name!r}"
    if sheet is None and len(names) > 1:
        remark += f", the first of {len(names)} that holds a matrix (--sheet chooses another)"
    return replace(table, remarks=[remark, *table.remarks])


def _check_unpacked_size(data: bytes) -> None:
    if data.startswith(_XLSX):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > 8 * MAX_WORKBOOK_BYTES:
                raise InputError(None, "is too large a workbook; save the table as text")


def _sheet_as_text(workbook: Any, name: str) -> tuple[bytes, int]:
    """Return a sheet as tab-separated text, and how many of its columns are mostly numbers."""
    import polars as pl

    shown, numbers = (
        workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    columns, number_columns = [], 0
    for texts, exact in zip(shown.get_columns(), numbers.get_columns(), strict=True):
        # As text, a number has only nine decimals; as a number, the id `007` loses its zeros.
        rounded = texts.cast(pl.Float64, strict=False)
        columns.append(exact.cast(pl.String).zip_with((rounded != exact).fill_null(False), texts))
        number_columns += 2 * rounded.count() > texts.count()
    text = pl.DataFrame(columns).write_csv(separator="\t", include_header=False)
    return text.encode(), number_columns
