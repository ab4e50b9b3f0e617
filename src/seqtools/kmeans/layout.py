"""Where the table is in a text file: its separator, its header, and its first row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from seqtools.errors import InputError
from seqtools.files import as_text
from seqtools.kmeans.cells import split_line
from seqtools.kmeans.columns import is_id_name, is_number, is_text, is_word
from seqtools.kmeans.settings import MAX_COLUMNS
from seqtools.kmeans.table import check_size

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "spaces"}
# The layout is judged from this many lines, or from fewer if they hold many cells.
SAMPLE_LINES = 200
_LEAST_SAMPLE_LINES, _SAMPLE_CELLS = 30, 8_000

COMMENT = re.compile(rb'"?[#!^]|@\{|[ \t]*[\r\n]')
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,]\d{3})+")


@dataclass(frozen=True)
class Line:
    number: int
    offset: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def has_numbers(self) -> bool:
        """Two of them, looked for at both ends, since annotation may stand at either."""
        ends = self.cells if len(self.cells) <= 80 else filter(None, self.cells[::-1])
        found = (cell for cell in ends if is_number(cell))
        return next(found, None) is not None and next(found, None) is not None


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
    width = Counter(len(line.cells) for line in lines[::-1] if line.has_numbers).most_common(1)[0][
        0
    ]
    first = next(i for i, line in enumerate(lines) if _spans_table(line, lines[i + 1 :], width))
    titles, top, rows = lines[:first], lines[first], lines[first + 1 :]
    if _is_header(top, rows, width) if header is None else header:
        return Layout(remarks, separator, titles, _names(top, rows, width), rows, width)
    for title in titles:
        if separator != " " and 2 * title.filled > width and not _is_comment(title):
            raise wrong_width(title.cells, width, title.number)
    names = None
    if header is None and comments and not titles and remarks[-1].startswith("#"):
        # The header, or the first row, may start with #.
        start = offset - len(comments[-1])
        above = Line(len(comments), start, split_line(head, start, separator)[0])
        bare = [cell.strip("#' ") for cell in above.cells if cell != "#" or separator != " "]
        if len(bare) == width and 2 * above.filled > width:
            if _is_header(Line(above.number, start, bare), lines, width):
                names = bare
            elif above.has_numbers:
                lines = [above, *lines]
    return Layout(remarks, separator, titles, names, lines[first:], width)


def wrong_width(cells: list[str], width: int, line: int) -> InputError:
    problem = f"has {len(cells)} cell{'s' * (len(cells) != 1)}, but the table has {width} columns"
    return InputError(None, f"{problem}; it starts with {cells[0][:40]!r}", place=f"line {line}")


def _is_comment(line: Line) -> bool:
    return line.cells[0].startswith(("#", "!"))


def _separate(head: bytes, offset: int, number: int, remarks: list[str]) -> tuple[str, list[Line]]:
    """Take the first separator that gives most lines some numbers, or else the most lines."""
    best: tuple[int, str, list[Line]] = 0, "", []
    for separator in SEPARATORS:
        if head.find(separator.encode(), offset) < 0:
            continue
        lines = _sample(head, offset, number, separator)
        numeric = sum(line.has_numbers for line in lines)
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


def _spans_table(line: Line, below: list[Line], width: int) -> bool:
    """Tell the header or first row from a title, which fills few cells or too many."""
    if len(line.cells) == width and line.has_numbers:
        return True
    if len(line.cells) < width - 1 or any(line.cells[width:]) or not below:
        return False
    if len(line.cells) < width and below[0].filled >= width - 1 and _is_wordy(below[0]):
        return False
    in_use = sum(any(column) for column in _columns(below[:_LEAST_SAMPLE_LINES], width))
    return 2 * line.filled > in_use


def _is_wordy(line: Line) -> bool:
    return not any(map(is_number, line.cells)) and 2 * sum(map(is_word, line.cells)) > line.filled


def _columns(rows: list[Line], width: int) -> list[tuple[str, ...]]:
    whole = [row.cells[:width] for row in rows if len(row.cells) >= width]
    return list(zip(*whole, strict=True)) or [()] * width


def sample_columns(layout: Layout) -> list[tuple[str, ...]]:
    rows = [row for row in layout.rows if row.has_numbers or not _is_comment(row)]
    return _columns(rows, layout.width)


def _is_header(top: Line, rows: list[Line], width: int) -> bool:
    columns = _columns(rows, width)
    used = [i for i, column in enumerate(columns) if any(column)]
    if not used:
        return _is_wordy(top)
    if len(top.cells) < width:
        # R leaves out the name of the id column. A row that lacks a value is no such header.
        return not (is_word(top.cells[0]) and top.has_numbers and _are_values(top.cells[1:]))
    corner, under = top.cells[used[0]], columns[used[0]]
    if is_id_name(corner) and (corner or is_text(under) or "".join(under).isdecimal()):
        return True
    numeric = [i for i in used[1:][-200:] if not is_text(columns[i])]
    cells = [top.cells[i] for i in numeric]
    words = [cell for cell in cells if is_word(cell)]
    if 2 * len(words) >= len(cells):
        return True
    if words:
        raise _unsure_header(top, f"holds numbers and also {words[0][:40]!r}")
    # Samples may be named by numbers, such as times. These stand out from the rows below.
    if not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return _check_not_times(top, cells, rows, numeric)
    if any(len(cell) > 1 and cell[0] == "0" for cell in cells):
        return True
    below = [{columns[i][row] for i in numeric} - {"0"} for row in range(len(columns[0]))]
    if 2 * len(set(cells)) > len(cells) and not any("".join(row).isdecimal() for row in below):
        return len(below) >= 10 or _check_not_times(top, cells, rows, numeric)
    return _check_not_times(top, cells, rows, numeric)


def _are_values(cells: list[str]) -> bool:
    return not any(map(is_word, cells))


def _rises(cells: Sequence[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return len(set(numbers)) > 2 and all(a <= b for a, b in pairwise(numbers))


def _check_not_times(top: Line, cells: list[str], rows: list[Line], numeric: list[int]) -> bool:
    whole = [row.cells for row in rows if len(row.cells) > numeric[-1]]
    rising = sum(_rises([row[i] for i in numeric]) for row in whole) if _rises(cells) else None
    if rising is not None and len(whole) >= 10 and 20 * rising <= len(whole):
        raise _unsure_header(top, "holds rising numbers, like times")
    return False


def _unsure_header(top: Line, why: str) -> InputError:
    problem = f"{why}. Give --header if it names the columns, or --no-header if it is data"
    return InputError(None, problem, place=f"line {top.number}")


def _names(top: Line, rows: list[Line], width: int) -> list[str]:
    if len(top.cells) >= width:
        return top.cells[:width]
    # One cell short: as R writes it, unless the rows merely end with a separator.
    if top.cells[-1] and not any(_columns(rows, width)[-1]):
        return [*top.cells, ""]
    if is_id_name(top.cells[0]) and rows and not is_text(_columns(rows, width)[1]):
        raise wrong_width(top.cells, width, top.number)
    return ["", *top.cells]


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
