"""Where the table is in a text file: its separator, its header, and its first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from seqtools.errors import InputError
from seqtools.files import as_text
from seqtools.kmeans.reading.cells import split_line
from seqtools.kmeans.reading.columns import is_number
from seqtools.kmeans.reading.header import (
    Line,
    column_names,
    columns_of,
    is_header,
    is_title,
    wrong_width,
)
from seqtools.kmeans.reading.table import check_size
from seqtools.kmeans.settings import MAX_COLUMNS

_SEPARATORS = "\t;, "
# The layout is judged from this many lines, or from fewer if they hold many cells.
SAMPLE_LINES = 200
_LEAST_SAMPLE_LINES, _SAMPLE_CELLS = 30, 8_000

COMMENT = re.compile(rb'"?[#!^]|@\{|[ \t]*[\r\n]')
# This comment marks computeMatrix's --outFileNameMatrix, whose header is wider than its rows.
DEEPTOOLS_VALUES = "#downstream:"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,]\d{3})+")


@dataclass
class Layout:
    """What the start of a file shows. The rules for known formats then amend it."""

    comments: list[str]
    separator: str
    titles: list[Line]
    names: list[str] | None
    rows: list[Line]  # the first few
    width: int
    kind: str = "table"
    id_column: int | None = None
    described: Sequence[int] = ()  # columns that the format says are not data
    promised_rows: int | None = None
    groups: list[tuple[str, int]] = field(default_factory=list)  # names and sizes of row blocks


def find_layout(head: bytes, header: bool | None) -> Layout:
    """Read the first lines of a file. `header` overrides the guess whether there is one."""
    comments, offset = [], 0
    while COMMENT.match(head, offset) and (line := _LINE.match(head, offset)):
        comments.append(line[0])
        offset = line.end()
    remarks = [as_text(comment).strip() for comment in comments]
    separator, lines = _separate(head, offset, len(comments) + 1, remarks)
    widths = Counter(len(line.cells) for line in reversed(lines) if line.has_values)
    width = max(widths, key=widths.__getitem__)
    first = next(i for i, line in enumerate(lines) if not is_title(line, lines[i + 1 :], width))
    titles, top, rows = lines[:first], lines[first], lines[first + 1 :]
    if titles and any(remark.startswith(DEEPTOOLS_VALUES) for remark in remarks):
        return Layout(remarks, separator, titles, None, [top, *rows], width)
    if is_header(top, rows, width) if header is None else header:
        return Layout(remarks, separator, titles, column_names(top, rows, width), rows, width)
    for title in titles:
        # With no header below it, a line that is nearly a row is a damaged header or row.
        if separator != " " and 2 * title.filled > width and not title.is_comment:
            raise wrong_width(title.cells, width, title.number)
    layout = Layout(remarks, separator, titles, None, [top, *rows], width)
    if comments and not titles and comments[-1].lstrip(b'"').startswith(b"#"):
        start = offset - len(comments[-1])
        _reclaim(Line(len(comments), start, split_line(head, start, separator)[0]), layout, header)
    return layout


def _reclaim(comment: Line, layout: Layout, header: bool | None) -> None:
    """Take back the last comment if it is the header, or a row whose id starts with #."""
    cells = [cell.strip("#' ") for cell in comment.cells if cell != "#" or layout.separator != " "]
    if len(cells) == layout.width and 2 * comment.filled > layout.width:
        if header is None and is_header(replace(comment, cells=cells), layout.rows, layout.width):
            layout.names = cells
        elif comment.has_values and len(comment.cells) == layout.width:
            layout.rows.insert(0, comment)


def _separate(head: bytes, offset: int, number: int, remarks: list[str]) -> tuple[str, list[Line]]:
    """Take the first separator that gives most lines some numbers, or else the most lines."""
    best: tuple[int, str, list[Line]] = 0, "", []
    for separator in _SEPARATORS:
        if head.find(separator.encode(), offset) < 0:
            continue
        lines = _sample(head, offset, number, separator)
        numeric = sum(line.has_values for line in lines)
        if 2 * numeric > len(lines):
            return separator, lines
        best = max(best, (numeric, separator, lines), key=lambda trial: trial[0])
    if best[0]:
        return best[1:]
    if any(remark.startswith("!series_matrix_table_begin") for remark in remarks):
        problem = (
            "this GEO series matrix has no rows of values. For RNA-seq they are usually in the "
            "series' supplementary files, or in the NCBI-generated counts on its GEO page"
        )
    elif offset == len(head):
        problem = "is empty"
    else:
        problem = (
            "holds no table with several columns of numbers, separated by tabs, commas, "
            "semicolons or spaces. Each row needs a value for 3 or more samples"
        )
    raise InputError(None, problem)


def _sample(head: bytes, offset: int, number: int, separator: str) -> list[Line]:
    lines: list[Line] = []
    seen = 0
    while offset < len(head) and len(lines) < SAMPLE_LINES:
        cells, following = split_line(head, offset, separator)
        if len(cells) > 2 * MAX_COLUMNS:
            check_size(1, len(cells))
        if any(cells):
            lines.append(Line(number, offset, cells))
        offset, number, seen = following, number + 1, seen + len(cells)
        if seen > _SAMPLE_CELLS and len(lines) >= (_LEAST_SAMPLE_LINES if seen < 10**6 else 5):
            break
    return lines


def sample_columns(layout: Layout) -> list[tuple[str, ...]]:
    rows = [row for row in layout.rows if row.has_values or not row.is_comment]
    return columns_of(rows, layout.width)


def decimal_mark(separator: str, cells: list[str]) -> str:
    """Choose by the sampled data. A cell with the other mark is then an error where it stands."""
    commas = [cell for cell in cells if "," in cell and is_number(cell)]
    points = [cell for cell in cells if "." in cell and is_number(cell)]
    marked = commas if len(commas) > len(points) else points
    # Marks that group thousands have three digits after them, and smaller numbers have no mark.
    longest_whole = max(map(len, filter(str.isdecimal, cells)), default=0)
    suspect = longest_whole in (2, 3) or (marked is commas and separator != ";")
    if marked and suspect and all(map(_THOUSANDS.fullmatch, marked)):
        problem = (
            f"in numbers such as {marked[0]!r}, the mark could separate thousands or decimals; "
            "save the table without thousands separators, or with four decimals"
        )
        raise InputError(None, problem)
    return "," if marked is commas or (separator == ";" and not marked) else "."
