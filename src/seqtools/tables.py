"""Result tables: tab-separated, one header line, `NA` for missing, and names that stay text."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import polars as pl
from zlib_ng import gzip_ng

from seqtools.errors import InputError
from seqtools.files import StrPath, naming_faults

MISSING = "NA"
_GZIP_PIECE_BYTES = 1 << 18
_GZIP_LEVEL = 2

# Text that a spreadsheet would run gets an apostrophe in front. `+Dox` and `-1` can call nothing,
# and stay as they are. Apostrophes already in front count, so that the guard can be undone.
_FORMULA = r"'*\s*(?:=|[-+@][^(|!]*[(|!])"
_GUARDED = f"^'({_FORMULA})"
_NEEDS_CARE = pl.col(pl.String).str.contains(r'["\t\r\n=+@-]').any()
# Polars' own quoting would also put quotes round an empty cell, which awk and cut then show.
_AS_CELLS = (
    pl.col(pl.String)
    .str.replace(f"^({_FORMULA})", "'$1")
    .str.replace_all('"', '""', literal=True)
    .str.replace(r'(?s)^.*["\t\r\n].*$', '"$0"')
)

Columns = Mapping[str, Any] | Iterable[tuple[str, Any]]


def guard(text: str) -> str:
    return f"'{text}" if re.match(_FORMULA, text) else text


def unguard(text: str) -> str:
    return re.sub(_GUARDED, r"\1", text)


class TableWriter:
    """Writes a table in pieces, gzipped if the name ends in `.gz`.

    A column is a list, array or polars Series; None and NaN are missing. Floats are written with
    `decimals` places, or by default with the fewest digits that read back the same. A cell with a
    tab, quote or line end is quoted as in CSV.
    """

    def __init__(self, path: Path, header: Iterable[str], *, decimals: int | None = None) -> None:
        self._file = path.open("wb")
        self._stream = GzipWriter(self._file) if path.suffix == ".gz" else self._file
        self._decimals = decimals
        names = self._format(pl.DataFrame({"name": list(header)}), line_terminator="\t")
        self._stream.write(names[:-1] + b"\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._file:
            self._stream.close()

    def write(self, columns: Iterable[Any]) -> None:
        # Numbered, because a table's own column names may repeat.
        frame = pl.DataFrame([_series(str(i), values) for i, values in enumerate(columns)])
        for piece in frame.iter_slices(max(1, 2_000_000 // max(1, frame.width))):
            self._stream.write(self._format(piece))

    def _format(self, frame: pl.DataFrame, line_terminator: str = "\n") -> bytes:
        if any(map(any, frame.select(_NEEDS_CARE).rows())):
            frame = frame.with_columns(_AS_CELLS)
        text = frame.write_csv(
            separator="\t",
            line_terminator=line_terminator,
            include_header=False,
            quote_style="never",
            null_value=MISSING,
            float_precision=self._decimals,
        )
        return text.encode()


def _series(name: str, values: Any) -> pl.Series:
    column = pl.Series(name, values, strict=False, nan_to_null=True)
    # Polars heeds `nan_to_null` for arrays alone.
    has_nan = column.dtype.is_float() and not isinstance(values, np.ndarray)
    return column.fill_nan(None) if has_nan else column


def gzipped(content: bytes) -> bytes:
    return gzip_ng.compress(content, _GZIP_LEVEL, mtime=0)


class GzipWriter:
    """Gives equal bytes for equal content: no name, no time, and pieces of one size.

    ISA-L is faster, but now and then its bytes depend on where in memory its state lies.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._stream = gzip_ng.GzipNGFile("", "wb", _GZIP_LEVEL, file, mtime=0)
        self._pending = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, content: bytes) -> None:
        self._pending += content
        while len(self._pending) >= _GZIP_PIECE_BYTES:
            self._stream.write(self._pending[:_GZIP_PIECE_BYTES])
            del self._pending[:_GZIP_PIECE_BYTES]

    def close(self) -> None:
        with self._stream:
            self._stream.write(self._pending)


def write_table(path: Path, columns: Columns, *, decimals: int | None = None) -> None:
    named = list(columns.items() if isinstance(columns, Mapping) else columns)
    with TableWriter(path, (name for name, _ in named), decimals=decimals) as table:
        table.write(values for _, values in named)


def read_table(path: StrPath, *, text: Iterable[str] = (), **options: Any) -> pl.DataFrame:
    """Read a table that seqtools wrote. Columns in `text` stay as typed; the rest are floats."""
    text = list(text)
    try:
        with naming_faults(path), open(path, "rb") as file:
            frame = pl.read_csv(file, separator="\t", infer_schema=False, **options)
        names = pl.col(text).fill_null("").str.replace(_GUARDED, "$1")
        numbers = pl.exclude(text).replace(MISSING, None).cast(pl.Float64)
        return frame.with_columns(names, numbers).rename(unguard)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(path, f"is not the table that seqtools wrote: {reason}") from None
