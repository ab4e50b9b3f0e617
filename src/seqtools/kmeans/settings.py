"""Defaults, limits and their checks. Light, so that `-h` needs no NumPy."""

import math
import re
from dataclasses import dataclass

from seqtools.errors import OptionError

MAX_CLUSTERS = 10_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 500_000
MAX_VALUES = 4_000_000_000
MAX_LINE_BYTES = 32 << 20
# Parquet files and workbooks cannot be read as a stream.
MAX_FILE_BYTES = 32 << 30
MAX_WORKBOOK_BYTES = 256 << 20

# Two values correlate +1 or -1 with any other two.
LEAST_VALUES = 3

STARTS = ("bradley-fayyad", "kmeans++", "random")
TRANSFORMS = ("auto", "none", "log", "log-cpm")
# A sweep compares starts with each other, so it needs several.
SWEEP_RESTARTS = 5


@dataclass(frozen=True, kw_only=True)
class Search:
    """How the clusters are looked for."""

    seed: int = 1
    restarts: int = 1
    prune: bool = True
    max_iterations: int = 10_000

    def __post_init__(self) -> None:
        for name, least in ("seed", 0), ("restarts", 1), ("max_iterations", 1):
            if (value := getattr(self, name)) < least:
                raise OptionError(f"{name} must be {least} or more, not {value}")


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """What is done to a table before it is clustered."""

    transpose: bool = False
    min_expression: float | None = None
    transform: str = TRANSFORMS[0]
    top_variable: int | None = None
    spearman: bool = False

    def __post_init__(self) -> None:
        if self.transform not in TRANSFORMS:
            raise OptionError(f"transform must be one of {', '.join(TRANSFORMS)}")
        if self.min_expression is not None and not math.isfinite(self.min_expression):
            raise OptionError("the least expression must be a finite number")
        if self.top_variable is not None and self.top_variable < 1:
            raise OptionError("the number of most variable rows must be 1 or more")


def check_k(k: int) -> None:
    if not 1 <= k <= MAX_CLUSTERS:
        raise OptionError(f"k must be from 1 to {MAX_CLUSTERS:,}, not {k}")


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that the command was asked to do."""

    matrix: str
    ks: tuple[int, ...]
    init: str
    assign: str | None
    columns: tuple[str, ...]
    sheet: str | None
    header: bool | None
    replicates: str | None
    min_correlation: float | None
    treeview: bool
    preparation: Preparation
    search: Search

    def __post_init__(self) -> None:
        if self.min_correlation is not None and not -1 <= self.min_correlation <= 1:
            raise OptionError("--min-correlation must be from -1 to 1")
        if self.assign and (self.ks or self.init != STARTS[0] or self.search.restarts > 1):
            raise OptionError(
                "--assign keeps its centroids, so it takes no -k, --init or --restarts"
            )
        if not self.ks and not self.assign and self.init in STARTS:
            raise OptionError("give the number of clusters, as -k 12, or a range, as -k 2..30")
        if len(self.ks) > 1 and self.init not in STARTS:
            raise OptionError("centroids from a file have one k; a sweep needs a named --init")


def parse_ks(text: str) -> tuple[int, ...]:
    """Read `12`, `2..30` or `5,10,20`."""
    ks: set[int] = set()
    for word in text.split(","):
        if not (span := re.fullmatch(r"\s*(\d{1,9})(?:(?:\.\.|-|:)(\d{1,9}))?\s*", word)):
            raise OptionError(f"-k takes a number, a range as 2..30 or a list as 5,10,20: {text!r}")
        first, last = int(span[1]), int(span[2] or span[1])
        check_k(first)
        check_k(last)
        if first > last:
            raise OptionError(f"the range {word} runs downwards")
        ks.update(range(first, last + 1))
    return tuple(sorted(ks))
