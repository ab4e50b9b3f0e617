"""Reads a delimited table as a stream: blocks are parsed side by side, into one growing array."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, islice

import numpy as np

from seqtools import progress
from seqtools.errors import InputError
from seqtools.kmeans.reading import cells
from seqtools.kmeans.reading.columns import Roles, check_annotation, choose_roles, stray_word
from seqtools.kmeans.reading.formats import TALLY_ROWS, recognise_format
from seqtools.kmeans.reading.header import wrong_width
from seqtools.kmeans.reading.layout import (
    COMMENT,
    SAMPLE_LINES,
    Layout,
    decimal_mark,
    find_layout,
    sample_columns,
)
from seqtools.kmeans.reading.table import (
    Table,
    check_size,
    check_width,
    numbered_columns,
    numbered_rows,
)
from seqtools.kmeans.settings import MAX_LINE_BYTES
from seqtools.parallel import Workers

_HEAD_BYTES = 2 * MAX_LINE_BYTES


def read_text(
    chunks: Iterable[bytes], chosen: Sequence[str], header: bool | None, workers: Workers
) -> Table:
    """Read the table in a stream of bytes. `chosen` is --columns."""
    blocks = _whole_lines(chunks)
    head = _head(blocks)
    layout = find_layout(head, header)
    recognise_format(layout)
    if not layout.rows:
        raise InputError(None, "has no rows below its header")
    check_size(1, layout.width)
    samples = sample_columns(layout)
    names = layout.names or [
        name if any(sample) else ""
        for name, sample in zip(numbered_columns(layout.width), samples, strict=True)
    ]
    roles = choose_roles(
        names, samples, chosen=chosen, id_column=layout.id_column, described=layout.described
    )
    check_width(len(roles.data))
    decimal = decimal_mark(layout.separator, [cell for i in roles.data for cell in samples[i]])
    body = chain([head[layout.rows[0].offset :]], blocks)
    values, texts = _parse(body, layout, names, roles, decimal, workers)
    if layout.promised_rows not in (None, len(values)):
        problem = f"its header promises {layout.promised_rows:,} rows, but it has {len(values):,}"
        raise InputError(None, f"{problem}; was it cut off or edited?")
    for i in roles.unsure:
        check_annotation(names[i], texts[i])
    annotations = [(names[i] or f"column{i + 1}", texts[i]) for i in roles.annotation]
    if layout.groups:
        annotations.append(("group", [name for name, size in layout.groups for _ in range(size)]))
    table = Table(
        values,
        numbered_rows(len(values)) if roles.id is None else texts[roles.id],
        [names[i] or f"column{i + 1}" for i in roles.data],
        annotations,
        None if roles.id is None else names[roles.id] or f"column{roles.id + 1}",
        layout.kind,
        _remarks(layout, decimal),
    )
    return _without_tallies(table)


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        if b"\0" in chunk:
            problem = "is not a table in UTF-8 text, Excel, Parquet or .npy form"
            raise InputError(None, f"{problem}; if it is one in UTF-16, save it as UTF-8")
        text = rest + chunk
        cut = _last_line_end(text)
        if cut:
            yield text[:cut]
        if len(rest := text[cut:]) > MAX_LINE_BYTES:
            raise InputError(None, f"has a line longer than the limit of {MAX_LINE_BYTES:,} bytes")
    if rest:
        yield rest + b"\n"


def _last_line_end(text: bytes) -> int:
    """Return the offset after the last line end, if possible one that is not inside quotes."""
    mark = b"\n" if b"\n" in text else b"\r"
    # A last CR may be half of a CRLF.
    last = cut = text.rfind(mark, 0, len(text) - (mark == b"\r")) + 1
    if b'"' not in text:
        return last
    quotes = np.count_nonzero(np.frombuffer(text, np.uint8, cut) == ord('"'))
    for _ in range(100):
        if quotes % 2 == 0:
            return cut
        before = text.rfind(mark, 0, cut - 1) + 1
        quotes, cut = quotes - text.count(b'"', before, cut), before
    return last


def _head(blocks: Iterator[bytes]) -> bytes:
    """Take enough blocks to hold the lines that the layout is judged from."""
    taken, size, wanted = [], 0, SAMPLE_LINES
    for block in blocks:
        taken.append(block)
        lines = (line for line in block.splitlines(keepends=True) if not COMMENT.match(line))
        wanted -= len(list(islice(lines, wanted)))
        if not wanted or (size := size + len(block)) > _HEAD_BYTES:
            break
    return b"".join(taken).removeprefix(b"\xef\xbb\xbf")


def _parse(
    blocks: Iterator[bytes],
    layout: Layout,
    names: Sequence[str],
    roles: Roles,
    decimal: str,
    workers: Workers,
) -> tuple[np.ndarray, dict[int, list[str]]]:
    """Return the values, and the cells of each text column."""
    text_columns = roles.annotation if roles.id is None else sorted([roles.id, *roles.annotation])
    texts: dict[int, list[str]] = {i: [] for i in text_columns}
    uses = np.array([cells.UNUSED if name else cells.BLANK for name in names])
    uses[list(texts)] = cells.TEXT
    uses[roles.data] = range(len(roles.data))

    def parse(block: bytes) -> tuple[bytes, cells.Parsed]:
        return block, cells.parse_rows(block, layout.separator, decimal, uses)

    values = np.empty((0, len(roles.data)))
    line = layout.rows[0].number
    with progress.step("Reading rows") as advance:
        for block, parsed in workers.map(parse, blocks):
            line += parsed.lines
            if parsed.fault != cells.NO_FAULT:
                row = cells.split_line(block, parsed.fault_offset, layout.separator)[0]
                raise _fault(row, parsed.fault, line, names, uses)
            count = len(values)
            check_size(count + len(parsed.values), values.shape[1])
            # In place: the system extends the mapping, so the table is never in memory twice.
            values.resize((count + len(parsed.values), values.shape[1]), refcheck=False)
            values[count:] = parsed.values
            for position, column in enumerate(texts.values()):
                column += parsed.texts[position :: len(texts)]
            advance(len(parsed.values))
    return values, texts


def _fault(
    row: list[str], column: int, line: int, names: Sequence[str], uses: np.ndarray
) -> InputError:
    if column == cells.WRONG_WIDTH:
        return wrong_width(row, len(names), line)
    if uses[column] == cells.BLANK:
        problem = f"has a value in column {column + 1}, which has no name and starts out empty"
        return InputError(None, problem, place=f"line {line}")
    return stray_word(row[column], names[column] or str(column + 1), f"line {line}")


def _remarks(layout: Layout, decimal: str) -> list[str]:
    remarks = []
    if layout.names is None:
        remarks.append("no header line, so the columns are numbered")
    if layout.titles:
        remarks.append(f"skipped the title in lines 1 to {layout.titles[-1].number}")
    if decimal == ",":
        remarks.append("decimal commas")
    return remarks


def _without_tallies(table: Table) -> Table:
    if TALLY_ROWS.isdisjoint(table.ids):
        return table
    kept = [name not in TALLY_ROWS for name in table.ids]
    tallies = [name for name in table.ids if name in TALLY_ROWS]
    return replace(
        table,
        values=table.values[kept],
        ids=list(compress(table.ids, kept)),
        annotations=[(name, list(compress(column, kept))) for name, column in table.annotations],
        remarks=[*table.remarks, f"left out the totals {', '.join(dict.fromkeys(tallies))}"],
    )
