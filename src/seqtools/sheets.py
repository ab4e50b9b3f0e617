"""Sample sheets: small tables that people type, with named columns."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from seqtools.errors import InputError
from seqtools.files import StrPath, as_text, display_name, read_bytes

MAX_BYTES = 50_000_000


@dataclass(frozen=True)
class SheetRow:
    source: str
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        """Return a cell; an optional column that the sheet lacks reads as empty."""
        return self.cells.get(column, "")

    def error(self, problem: str) -> InputError:
        return InputError(self.source, problem, place=f"line {self.line}")


def read_sheet(
    path: StrPath, required: Sequence[str], *, aliases: Mapping[str, str] | None = None
) -> list[SheetRow]:
    """Return the rows below the first line that names all `required` columns.

    That line decides the separator: tab, comma, semicolon or spaces. Column names are matched in
    lower case with `_` for spaces and hyphens, then through `aliases` for those still missing.
    """
    source = display_name(path)
    text = as_text(read_bytes(path, MAX_BYTES))
    if "\0" in text:
        raise InputError(source, "is not UTF-8 text; save it as CSV or tab-separated text")
    for separator in "\t,; ":
        lines = _split(text, separator, source)
        for _, cells in lines:
            header = [re.sub(r"[\s-]+", "_", cell.lstrip("# ").lower()) for cell in cells]
            renamed = {old: new for old, new in (aliases or {}).items() if new not in header}
            header = [renamed.get(name, name) for name in header]
            if set(required) <= set(header):
                return _rows(source, header, lines, required)
    raise InputError(source, f"has no header line with the columns {', '.join(required)}")


def _split(text: str, separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(source, str(error), place=f"line {reader.line_num}") from None


def _rows(
    source: str, header: list[str], lines: Iterator[tuple[int, list[str]]], required: Sequence[str]
) -> list[SheetRow]:
    for name in required:
        if header.count(name) > 1:
            raise InputError(source, f"has more than one {name} column")
    rows = []
    for line, cells in lines:
        row = SheetRow(source, line, dict(zip(header, cells, strict=False)))
        empty = [name for name in required if not row[name]]
        if cells[0].startswith("#") and (empty or cells[0].startswith("# ")):
            continue
        if any(cells[len(header) :]):
            raise row.error(f"has {len(cells)} cells, but the header has {len(header)}")
        if empty:
            raise row.error(f"its {empty[0]} cell is empty")
        rows.append(row)
    if not rows:
        raise InputError(source, "has no rows below its header")
    return rows
