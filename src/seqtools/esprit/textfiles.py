"""Small tables of names and counts, as programs, spreadsheets and people save them."""

import csv
import re
from dataclasses import dataclass
from typing import NamedTuple

from seqtools.errors import InputError
from seqtools.esprit.settings import MAX_COUNT
from seqtools.files import StrPath, as_text, display_name, read_bytes
from seqtools.tables import unguard

MAX_BYTES = 2_000_000_000

_WHOLE_NUMBER = re.compile(r"\+?[0-9]{1,15}([.,]0{1,2}|\.0{4,}|(\.[0-9]+)?[eE]\+?[0-9]{1,2})?")
_LINES_THAT_SHOW_THE_SEPARATOR = 50


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class TextTable:
    source: str
    rows: list[Row]

    def error(self, row: Row, problem: str) -> InputError:
        return InputError(self.source, problem, place=f"line {row.line}")

    def count(self, row: Row, cell: str) -> int:
        """Read a count. `1.000` and `1,000` could be one or a thousand, so they are refused."""
        if _WHOLE_NUMBER.fullmatch(cell):
            number = float(cell.replace(",", "."))
            if number.is_integer() and number <= MAX_COUNT:
                return int(number)
        wanted = f"a whole number up to {MAX_COUNT:,}, with no separators"
        raise self.error(row, f"{cell[:40]!r} is not a count of reads: {wanted}")

    def start_at(self, pattern: str) -> int | None:
        """Return the place of the first row whose first cells, joined by tabs, fit `pattern`."""
        for place, row in enumerate(self.rows[:_LINES_THAT_SHOW_THE_SEPARATOR]):
            if re.match(pattern, "\t".join(row.cells[:3]), re.IGNORECASE):
                return place
        return None


def read_text_table(path: StrPath, separators: str = ",;") -> TextTable:
    """Return the rows that are not empty. Cells are parted by tabs, `separators` or spaces."""
    source = display_name(path)
    text = as_text(read_bytes(path, MAX_BYTES))
    if "\0" in text:
        raise InputError(source, "is not UTF-8 text; save it as tab-separated text or CSV")
    numbered = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    lines = [(number, line) for number, line in numbered if line.strip(' \t,;"')]
    if not lines:
        raise InputError(source, "is empty")
    try:
        separator = _separator(
            [line for _, line in lines[:_LINES_THAT_SHOW_THE_SEPARATOR]], separators
        )
        return TextTable(source, [Row(number, _split(line, separator)) for number, line in lines])
    except csv.Error as error:
        raise InputError(source, f"has a quote that cannot be read: {error}") from None


def _separator(lines: list[str], separators: str) -> str:
    """Choose the separator that parts the most lines."""

    def lines_parted(separator: str) -> int:
        # A semicolon before `size=` belongs to a read's name.
        return sum(bool(re.search(rf"{separator}(?!\w+=)\s*\S", line.strip(" "))) for line in lines)

    if 2 * lines_parted("\t") >= len(lines):
        return "\t"
    best = max(["\t", *separators], key=lines_parted)
    return best if 2 * lines_parted(best) > lines_parted(" ") else " "


def _split(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator if separator != " " else None)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return [unguard(cell) for cell in cells] if "'" in line else cells or [""]
