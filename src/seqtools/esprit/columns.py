"""mothur's column format: `name name distance` on each line."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from seqtools.errors import InputError
from seqtools.esprit.links import Links
from seqtools.esprit.settings import MAX_UNIQUES
from seqtools.files import StrPath, as_text, display_name, naming_faults, open_input
from seqtools.parallel import Workers
from seqtools.tables import gzipped

MAX_LINE_BYTES = 1 << 16

_BLOCK_BYTES = 1 << 23
_LINES_OF_TITLE = 5
_SCHEMA = pl.Schema({"first": pl.String, "second": pl.String, "distance": pl.Float64})


def write_columns(path: Path, names: pl.Series, pairs: Iterable[Links], workers: Workers) -> int:
    """Write gzipped lines whose distances read back as the same floats. Return how many."""

    def pack(links: Links) -> tuple[int, bytes]:
        lower, higher, distances = links
        frame = pl.DataFrame({"a": names.gather(lower), "b": names.gather(higher), "d": distances})
        text = frame.write_csv(include_header=False, separator="\t", quote_style="never")
        return len(distances), gzipped(text.encode())

    written = 0
    with path.open("wb") as file:
        for lines, member in workers.map(pack, pairs):
            file.write(member)
            written += lines
        if not written:
            file.write(gzipped(b""))
    return written


class ColumnReader:
    """Reads names as places in `names`. With no `listed_in`, new names are added as they come."""

    def __init__(self, names: pl.Series, listed_in: str | None) -> None:
        self.names, self._listed_in = names, listed_in
        self._kinds = pl.Enum(names)

    def read(self, path: StrPath) -> Iterator[Links]:
        source = display_name(path)
        for first_line, block in _blocks(path):
            frame = _parse_clean(block)
            if frame is None:
                frame = _parse_by_line(block, source, first_line)
            first, second = (self._places(frame[side], source) for side in ("first", "second"))
            yield first, second, frame["distance"].to_numpy() + 0.0

    def _places(self, names: pl.Series, source: str) -> np.ndarray:
        places = names.cast(self._kinds, strict=False)
        if places.has_nulls():
            new = names.filter(places.is_null()).unique(maintain_order=True)
            if self._listed_in:
                raise InputError(source, f"names {new[0]!r}, which is not in {self._listed_in}")
            self.names = pl.concat([self.names, new], rechunk=True)
            if len(self.names) > MAX_UNIQUES:
                raise InputError(source, f"names more than the limit of {MAX_UNIQUES:,} sequences")
            self._kinds = pl.Enum(self.names)
            places = names.cast(self._kinds)
        return places.to_physical().to_numpy().astype(np.int64)


def _blocks(path: StrPath) -> Iterator[tuple[int, bytes]]:
    """Yield whole lines, with the number of the first."""
    line, rest = 1, b""
    with naming_faults(path), open_input(path) as stream:
        while data := stream.read(_BLOCK_BYTES):
            block = rest + data
            if b"\0" in block:
                raise InputError(
                    display_name(path), "is not UTF-8 text with a distance on each line"
                )
            end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r") + 1)
            block, rest = block[:end], block[end:]
            if len(rest) > MAX_LINE_BYTES:
                problem = f"has a line longer than the limit of {MAX_LINE_BYTES:,} bytes"
                raise InputError(display_name(path), problem)
            if block:
                yield line, block
            line += block.count(b"\n") or block.count(b"\r")
    if rest:
        yield line, rest


def _parse_clean(block: bytes) -> pl.DataFrame | None:
    """Parse lines as programs write them, or return None."""
    separator = "\t" if b"\t" in block[:MAX_LINE_BYTES] else " "
    if b'"' in block or b"," in block or (separator == "\t" and b" " in block):
        return None
    try:
        frame = pl.read_csv(block, has_header=False, separator=separator, schema=_SCHEMA)
    except pl.exceptions.PolarsError:
        return None
    distances = frame["distance"]
    is_whole = not any(column.has_nulls() for column in frame)
    return frame if is_whole and (distances.is_finite() & (distances >= 0)).all() else None


def _parse_by_line(block: bytes, source: str, first_line: int) -> pl.DataFrame:
    def fault(number: int, text: str) -> InputError:
        problem = f"{text[:80]!r} is not two names and a distance of 0 or more"
        if text.isdecimal() and number == 1:
            problem = "starts as a PHYLIP matrix does; `name name distance` columns are needed"
        return InputError(source, problem, place=f"line {number}")

    rows: list[tuple[str, str, float]] = []
    titles: list[tuple[int, str]] = []
    for number, line in enumerate(block.splitlines(), first_line):
        text = as_text(line).strip(" \t,;")
        if not text or text.startswith("# "):
            continue
        row = _parse_line(text)
        if row and 0 <= row[2] < math.inf:
            rows.append(row)
        elif row or rows or number > _LINES_OF_TITLE or text.isdecimal():
            raise fault(number, text)
        else:
            titles.append((number, text))
    # A title or a header is followed by distances, and does not start with one of their names.
    for number, text in titles:
        if not rows or any(re.split(r"[\s,;]", text)[0] in row[:2] for row in rows):
            raise fault(number, text)
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _parse_line(text: str) -> tuple[str, str, float] | None:
    for separator in None, ";", ",":
        cells = [cell.strip(' ",') for cell in text.split(separator)]
        if len(cells) == 3 and all(cells):
            with suppress(ValueError):
                return cells[0], cells[1], float(cells[2].replace(",", "."))
    return None
