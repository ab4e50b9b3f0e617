"""Reads OTU tables from anywhere: plain tables, and mothur's `.shared` and `.list` files."""

import re

import numpy as np
import polars as pl

from seqtools.errors import InputError, OptionError
from seqtools.esprit.community import sizes_in
from seqtools.esprit.mothur import Assignments
from seqtools.esprit.otus import OtuTable
from seqtools.esprit.textfiles import Row, TextTable, read_text_table
from seqtools.files import StrPath, stem

_TOTALS = {"total", "totals", "sum", "grand total"}
_NAMES_TITLE = re.compile(r"#?((otu|asv|feature)s?[ _.]?(id|name)?|id|name)", re.IGNORECASE)
# As mothur, USEARCH, QIIME and DADA2 name OTUs: by number, by checksum, or by the sequence.
_OTU_NAME = re.compile(
    r"(z?otu|asv|sv|denovo)[ _.-]?[0-9]+|[0-9a-f]{32,40}|[acgt]{30,}", re.IGNORECASE
)
_NUMBER_TITLE = r"num[a-z]+s\b"  # numOtus, numASVs or numPhylos
_HAS_A_VALUE = re.compile(r"[-+]?[0-9.,]+([eE][-+]?[0-9]+)?")


def read_otu_tables(
    path: StrPath, *, listed: Assignments | None = None, samples_as_rows: bool = False
) -> dict[str | None, OtuTable]:
    """Return a table for each level, which is None for a plain table.

    `listed` gives the samples and counts of the names in a `.list` file.
    """
    text = read_text_table(path)
    if text.rows[0].cells[0].startswith("{"):
        raise InputError(text.source, "is BIOM; make a table of it with `biom convert --to-tsv`")
    if (header := text.start_at(rf"label\t{_NUMBER_TITLE}")) is not None or _is_bare_list(text):
        rows = text.rows if header is None else text.rows[header + 1 :]
        tables = _read_list(text, rows, listed, stem(path))
    elif listed:
        raise OptionError("--groups and --count-table apply only to a .list file")
    elif (header := text.start_at(rf"label\tgroup\t{_NUMBER_TITLE}")) is not None:
        tables = _read_shared(text, text.rows[header + 1 :])
    else:
        tables = {None: _read_plain(text, samples_as_rows)}
    if not tables:
        raise text.error(text.rows[-1], "has no rows below its header")
    return tables


def _is_bare_list(text: TextTable) -> bool:
    """Older programs write no header: each row is a label, a number, and that many OTUs."""
    has_names = not all(map(_HAS_A_VALUE.fullmatch, text.rows[0].cells[2:]))
    return has_names and all(cells[1:2] == [str(len(cells) - 2)] for _, cells in text.rows)


def _otu_cells(text: TextTable, row: Row, first: int) -> list[str]:
    stated = text.count(row, [*row.cells, "", ""][first - 1])
    if len(row.cells) - first != stated:
        raise text.error(row, f"has {len(row.cells) - first} OTUs, but says {stated}")
    return row.cells[first:]


def _counts(text: TextTable, row: Row, cells: list[str]) -> list[int]:
    return [0 if cell == "0" else text.count(row, cell) for cell in cells]


def _from_columns(samples: list[str], counts: np.ndarray) -> OtuTable:
    """`counts` is (samples, OTUs)."""
    cells = np.nonzero(counts)
    return OtuTable(samples, counts.shape[1], cells[0], cells[1], counts[cells])


def _read_list(
    text: TextTable, rows: list[Row], listed: Assignments | None, file_sample: str
) -> dict[str | None, OtuTable]:
    tables: dict[str | None, OtuTable] = {}
    for row in rows:
        members = pl.Series(_otu_cells(text, row, 2), dtype=pl.String).str.split(",")
        names = pl.Series(
            ",".join(row.cells[2:]).split(",") if len(members) else [], dtype=pl.String
        )
        otu_of = np.repeat(np.arange(len(members)), members.list.len().to_list())
        if row.cells[0] in tables:
            raise text.error(row, f"repeats the label {row.cells[0]!r}")
        if names.n_unique() < len(names):
            raise text.error(row, f"lists {names.filter(names.is_duplicated())[0]!r} twice")
        sizes = sizes_in(names)
        if sizes.has_nulls():
            raise text.error(row, f"{names.filter(sizes.is_null())[0]!r} has no usable ;size=")
        samples, sample_of, counts = [file_sample], np.zeros_like(otu_of), sizes.to_numpy()
        if listed:
            places, sample_of, counts = listed.look_up_all(names)
            samples, otu_of = listed.samples, otu_of[places]
        tables[row.cells[0]] = OtuTable.tally(samples, len(members), sample_of, otu_of, counts)
    return tables


def _read_shared(text: TextTable, rows: list[Row]) -> dict[str | None, OtuTable]:
    levels: dict[str, dict[str, np.ndarray]] = {}
    for row in rows:
        counts = np.array(_counts(text, row, _otu_cells(text, row, 3)), np.int64)
        label, sample = row.cells[:2]
        columns = levels.setdefault(label, {})
        if sample in columns:
            raise text.error(row, f"repeats the sample {sample!r} at the label {label!r}")
        if len(counts) != len(next(iter(columns.values()), counts)):
            raise text.error(row, f"has another number of OTUs than the rows before at {label!r}")
        columns[sample] = counts
    return {
        label: _from_columns(list(columns), np.array(list(columns.values())))
        for label, columns in levels.items()
    }


def _read_plain(text: TextTable, samples_as_rows: bool) -> OtuTable:
    """Read names in the first column and counts in the others. Totals and text are left out."""
    widest = max(len(row.cells) for row in text.rows[-5:])
    # R leaves the corner cell out of the header.
    wide = (i for i, row in enumerate(text.rows) if len(row.cells) >= widest - 1)
    start = next(wide)
    while len(text.rows[start].cells) == 1 and text.rows[start + 1 :] and _is_title(text, start):
        start += 1
    header, *rows = text.rows[start:]
    rows = [row for row in rows if row.cells[0].lower() not in _TOTALS and row.cells[0][:2] != "# "]
    if not rows or widest < 2:
        raise text.error(header, "is not an OTU table: it needs a header, names and counts")
    same_kind = len({re.sub(r"[0-9]+", "0", row.cells[0]) for row in (header, rows[0])}) == 1
    if (
        same_kind
        and len(header.cells) == widest
        and all(map(_HAS_A_VALUE.fullmatch, header.cells[1:]))
    ):
        raise text.error(header, "holds counts, so the table has no header with the samples' names")
    titles = header.cells if len(header.cells) >= widest else ["", *header.cells]
    for row in rows:
        if len(row.cells) > len(titles):
            raise text.error(row, f"has {len(row.cells)} cells, but the header has {len(titles)}")
        row.cells.extend([""] * (len(titles) - len(row.cells)))
    named = [i for i, title in enumerate(titles) if _NAMES_TITLE.fullmatch(title)]
    if named and named[0] and all(_HAS_A_VALUE.fullmatch(row.cells[0]) for row in rows):
        raise text.error(header, f"the names, under {titles[named[0]]!r}, must be the first column")
    counted = [
        column
        for column, title in enumerate(titles)
        if column and any(_HAS_A_VALUE.fullmatch(row.cells[column]) for row in rows)
    ]
    counted = [column for column in counted if titles[column].lower() not in _TOTALS] or counted
    if not counted:
        raise text.error(rows[0], "is not an OTU table: it has no column of counts")
    counts = np.array([_counts(text, row, [row.cells[i] for i in counted]) for row in rows])
    down, across = [row.cells[0] for row in rows], [titles[i] for i in counted]
    for names, places in (down, rows), (across, [header] * len(across)):
        seen: set[str] = set()
        for name, row in zip(names, places, strict=True):
            if name in seen or not name:
                raise text.error(row, f"repeats the name {name!r}" if name else "lacks a name")
            seen.add(name)
    if samples_as_rows or (_are_otus(across) and not _are_otus(down)):
        return _from_columns(down, counts)
    return _from_columns(across, counts.T)


def _are_otus(names: list[str]) -> bool:
    return all(map(_OTU_NAME.fullmatch, names))


def _is_title(text: TextTable, place: int) -> bool:
    """A lone cell is a title if a header follows it, and R's header of one sample otherwise."""
    return not _HAS_A_VALUE.fullmatch(text.rows[place + 1].cells[-1])
