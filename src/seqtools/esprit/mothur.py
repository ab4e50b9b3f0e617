"""Readers of mothur's groups files, names files and count tables."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seqtools.errors import InputError
from seqtools.esprit.community import sizes_in
from seqtools.esprit.textfiles import Row, TextTable, read_text_table
from seqtools.files import StrPath, stem

_GROUP_HEADERS = {"group", "groups", "sample", "samples", "sample_id", "sampleid"}


@dataclass(frozen=True)
class Assignments:
    """Which sample each named sequence has reads in, and how many."""

    source: str
    samples: list[str]
    table: pl.DataFrame  # name, sample (an index into `samples`), count
    has_counts: bool  # A groups file has none, and leaves them to `;size=`.

    def look_up(self, names: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a (place in `names`, sample, count) for each match, in order."""
        # mothur writes `_` for the colons in a read's name.
        is_listed = names.is_in(self.table["name"].implode())
        names = names.zip_with(is_listed, names.str.replace_all(":", "_", literal=True))
        asked = names.to_frame("name").with_row_index("place")
        found = asked.join(self.table, on="name", maintain_order="left_right")
        places, samples, counts = (found[c].to_numpy() for c in ("place", "sample", "count"))
        return places.astype(np.int64), samples, counts

    def look_up_all(self, names: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        places, samples, counts = self.look_up(names)
        if len(missing := np.flatnonzero(np.bincount(places, minlength=len(names)) == 0)):
            raise InputError(self.source, f"does not list {names[int(missing[0])]!r}")
        if not self.has_counts:
            counts = sizes_in(names).fill_null(1).to_numpy()[places]
        return places, samples, counts


def read_assignments(groups: StrPath | None, count_table: StrPath | None) -> Assignments | None:
    if groups:
        return read_groups(groups)
    return read_count_table(count_table) if count_table else None


def _frame(entries: list[tuple[str, int, int]]) -> pl.DataFrame:
    schema = pl.Schema({"name": pl.String, "sample": pl.Int64, "count": pl.Int64})
    return pl.DataFrame(entries, schema, orient="row")


def _two_columns(table: TextTable, layout: str) -> list[Row]:
    """Return the rows below any title, which must each have two cells and a new first one."""
    rows = [row for row in table.rows if not row.cells[0].startswith("# ")] or table.rows
    start = next((i for i, row in enumerate(rows[:10]) if len(row.cells) > 1), 0)
    seen: dict[str, Row] = {}
    for row in rows[start:]:
        if len(row.cells) != 2 or not row.cells[0]:
            raise table.error(row, f"has {len(row.cells)} cells, where {layout} is expected")
        if seen.setdefault(row.cells[0], row).cells != row.cells:
            raise table.error(row, f"lists {row.cells[0]!r} again, with another value")
    return list(seen.values())


def read_groups(path: StrPath) -> Assignments:
    table = read_text_table(path)
    rows = _two_columns(table, "a read's name and its sample")
    if (
        rows[0].cells[1].lower() in _GROUP_HEADERS
        and rows[1:]
        and rows[1].cells[1] != rows[0].cells[1]
    ):
        del rows[0]
    samples: dict[str, int] = {}
    entries = [(name, samples.setdefault(group, len(samples)), 1) for _, (name, group) in rows]
    return Assignments(table.source, list(samples), _frame(entries), has_counts=False)


def read_names(path: StrPath) -> dict[str, list[str]]:
    """Return the reads of each unique sequence, with the one that names it first."""
    table = read_text_table(path, separators="")
    reads_of = {}
    seen: set[str] = set()
    for row in _two_columns(table, "a name and a comma-separated list of reads"):
        name, listed = row.cells
        others = (read.strip() for read in listed.split(","))
        reads_of[name] = reads = list(dict.fromkeys([name, *filter(None, others)]))
        if not seen.isdisjoint(reads):
            raise table.error(row, f"lists {min(seen.intersection(reads))!r} a second time")
        seen.update(reads)
    return reads_of


def read_count_table(path: StrPath) -> Assignments:
    """Read the full layout, or the compressed one with its cells of `sample number,count`."""
    table = read_text_table(path)
    headers = (i for i, row in enumerate(table.rows) if [*row.cells, ""][1].lower() == "total")
    if (start := next(headers, None)) is None:
        problem = "is not a count table: the header `Representative_Sequence total ...` is missing"
        raise table.error(table.rows[0], problem)
    header = table.rows[start]
    samples = header.cells[2:] or [stem(path)]
    if len(set(samples)) < len(samples) or "" in samples:
        raise table.error(header, "has a sample with no name, or two with one name")
    entries, seen = [], set()
    for row in table.rows[start + 1 :]:
        if row is table.rows[-1] and row.cells[0].lower() == "total":
            break
        name, total, *cells = row.cells if len(row.cells) > 1 else [*row.cells, ""]
        counts = _counts_by_sample(table, row, cells if header.cells[2:] else [total], len(samples))
        if sum(count for _, count in counts) != table.count(row, total):
            raise table.error(row, f"the samples' counts do not add up to the total of {total}")
        if name in seen:
            raise table.error(row, f"lists {name!r} a second time")
        seen.add(name)
        entries += [(name, sample, count) for sample, count in counts if count]
    if not entries:
        raise table.error(header, "has no reads below its header")
    return Assignments(table.source, samples, _frame(entries), has_counts=True)


def _counts_by_sample(
    table: TextTable, row: Row, cells: list[str], samples: int
) -> list[tuple[int, int]]:
    if all("," in cell for cell in cells):
        pairs = [cell.split(",", 1) for cell in cells]
        counts = [
            (table.count(row, sample) - 1, table.count(row, reads)) for sample, reads in pairs
        ]
        if not all(0 <= sample < samples for sample, _ in counts):
            raise table.error(row, f"names a sample outside the {samples} of the header")
        return counts
    if len(cells) != samples:
        raise table.error(row, f"has {len(cells)} counts for {samples} samples")
    return [(sample, table.count(row, cell)) for sample, cell in enumerate(cells) if cell != "0"]
