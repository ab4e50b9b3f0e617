"""Tells a table's header from a title above it, and from a row of data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from seqtools.errors import InputError
from seqtools.kmeans.reading.columns import is_id_name, is_number, is_text, is_word

# With fewer rows than this, what none of them shows may be chance.
_ENOUGH_ROWS = 10
_MOST_COLUMNS_JUDGED = 200


@dataclass(frozen=True)
class Line:
    number: int
    offset: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def has_values(self) -> bool:
        """Whether two or more cells are numbers or NA."""
        values = (cell for cell in reversed(self.cells) if cell and not is_word(cell))
        return next(values, None) is not None and next(values, None) is not None

    @property
    def is_words(self) -> bool:
        return (
            not any(map(is_number, self.cells)) and 2 * sum(map(is_word, self.cells)) > self.filled
        )

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "!"))


def columns_of(rows: Sequence[Line], width: int) -> list[tuple[str, ...]]:
    whole = [row.cells[:width] for row in rows if len(row.cells) >= width]
    return list(zip(*whole, strict=True)) or [()] * width


def wrong_width(cells: list[str], width: int, line: int) -> InputError:
    problem = f"has {len(cells)} cell{'s' * (len(cells) != 1)}, but the table has {width} columns"
    return InputError(None, f"{problem}; it starts with {cells[0][:40]!r}", place=f"line {line}")


def is_title(line: Line, below: Sequence[Line], width: int) -> bool:
    """A title fills few of the table's columns, or has too many cells or too few."""
    if len(line.cells) == width and line.has_values:
        return False
    if len(line.cells) < width - 1 or any(line.cells[width:]) or not below:
        return True
    if len(line.cells) < width and below[0].filled >= width - 1 and below[0].is_words:
        return True
    return 2 * line.filled <= sum(map(any, columns_of(below[:_ENOUGH_ROWS], width)))


def is_header(top: Line, rows: Sequence[Line], width: int) -> bool:
    """Judge the table's first line by the rows below it; refuse where that is not enough."""
    columns = columns_of(rows, width)
    used = [i for i, column in enumerate(columns) if any(column)]
    if not used:
        return top.is_words
    if len(top.cells) < width:
        # R leaves out the name of the id column. An id with too few values is no such header.
        return not is_word(top.cells[0]) or any(map(is_word, top.cells[1:]))
    corner, under = top.cells[used[0]], columns[used[0]]
    if is_id_name(corner) and (corner or is_text(under) or "".join(under).isdecimal()):
        return True
    numeric = [i for i in used[1:][-_MOST_COLUMNS_JUDGED:] if not is_text(columns[i])]
    cells = [top.cells[i] for i in numeric]
    words = [cell for cell in cells if is_word(cell)]
    if 2 * len(words) >= len(cells):
        return True
    if words:
        raise _unsure(top, f"holds numbers and also {words[0][:40]!r}")
    below = list(zip(*(columns[i] for i in numeric), strict=True))
    if _are_sample_numbers(cells, below):
        return True
    if _rises(cells) and len(below) >= _ENOUGH_ROWS and 20 * sum(map(_rises, below)) <= len(below):
        raise _unsure(top, "holds rising numbers, like times")
    return False


def _are_sample_numbers(cells: list[str], below: list[tuple[str, ...]]) -> bool:
    """Whole numbers with a leading zero, or mostly different ones where no other row is whole."""
    if not all(map(str.isdecimal, cells)):
        return False
    if any(len(cell) > 1 and cell[0] == "0" for cell in cells):
        return True
    fractional = not any("".join({*row} - {"0"}).isdecimal() for row in below)
    return fractional and len(below) >= _ENOUGH_ROWS and 2 * len(set(cells)) > len(cells)


def _rises(cells: Sequence[str]) -> bool:
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    return len(set(numbers)) > 2 and all(a <= b for a, b in pairwise(numbers))


def _unsure(top: Line, why: str) -> InputError:
    problem = f"{why}. Give --header if it names the columns, or --no-header if it is data"
    return InputError(None, problem, place=f"line {top.number}")


def column_names(top: Line, rows: Sequence[Line], width: int) -> list[str]:
    if len(top.cells) >= width:
        return top.cells[:width]
    # One cell short: as R writes it, unless the rows merely end with a separator.
    if top.cells[-1] and not any(columns_of(rows, width)[-1]):
        return [*top.cells, ""]
    if is_id_name(top.cells[0]) and rows and not is_text(columns_of(rows, width)[1]):
        raise wrong_width(top.cells, width, top.number)
    return ["", *top.cells]
