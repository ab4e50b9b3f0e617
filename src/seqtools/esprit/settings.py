"""Every option of esprit, with its default and its range."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from seqtools.errors import OptionError

MAX_LENGTH = 10_000
MAX_UNIQUES = 2_000_000
MAX_COUNT = 10**12
MAX_LEVELS = 1_001
MAX_SCORE = 100
USUAL_LEVEL = 0.03

DISTANCES_FILE = "distances.dist.gz"

LINKAGES = ("complete", "average", "single")
GAP_RULES = ("run", "each")
ALIGNERS = ("banded", "parasail")

_LEVEL_DECIMALS = 6


def as_typed(number: float) -> Decimal:
    """Return 0.03 as three hundredths, not as the float next to it."""
    return Decimal(repr(float(number))).normalize()


def _decimals(number: float) -> int:
    return max(0, -int(as_typed(number).as_tuple().exponent))


def _check(name: str, value: Any, low: float, high: float, decimals: int | None = None) -> None:
    if value is None:
        return
    if not low <= value <= high:
        raise OptionError(f"--{name} must be from {low:,} to {high:,}, not {value}")
    if decimals is not None and _decimals(value) > decimals:
        raise OptionError(f"--{name} can have at most {decimals} decimal places, not {value}")


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise OptionError(f"--{name} must be one of {', '.join(choices)}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Where sample names come from. By default: `;sample=` labels, or else the files' names."""

    groups: str | None = None
    count_table: str | None = None
    qiime_labels: bool = False
    sample: str | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, vars(self).values())) > 1:
            raise OptionError("give only one of --groups, --count-table, --qiime-labels, --sample")


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """Which reads are kept, and which part of them. `min_length` None is half the median."""

    primer: str | None = None
    reverse_primer: str | None = None
    primer_mismatches: int = 2
    min_length: int | None = None
    max_length: int | None = None
    max_ambiguous: int = 0
    max_expected_errors: float | None = None
    min_size: int = 1
    orient: bool = True
    phred64: bool = False

    def __post_init__(self) -> None:
        _check("primer-mismatches", self.primer_mismatches, 0, 20)
        _check("min-length", self.min_length, 0, MAX_LENGTH)
        _check("max-length", self.max_length, self.min_length or 1, MAX_LENGTH)
        _check("max-ambiguous", self.max_ambiguous, 0, MAX_LENGTH)
        _check("max-expected-errors", self.max_expected_errors, 0, MAX_LENGTH)
        _check("min-size", self.min_size, 1, MAX_COUNT)
        for field in "primer", "reverse_primer":
            if (typed := getattr(self, field)) is not None:
                object.__setattr__(self, field, self._primer(field.replace("_", "-"), typed))

    def _primer(self, name: str, typed: str) -> str:
        # Inosine pairs with any base.
        primer = "".join(typed.upper().split()).replace("U", "T").replace("I", "N")
        if strange := set(primer) - set("ACGTRYSWKMBDHVN"):
            raise OptionError(f"--{name} has {min(strange)!r}, which is not an IUPAC base code")
        if len(primer) <= 2 * self.primer_mismatches:
            raise OptionError(f"--{name} must be over twice as long as --primer-mismatches")
        return primer


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How two reads are aligned and compared. g gap bases cost `gap_open + gap_extend (g - 1)`."""

    match: float = 5
    mismatch: float = -4
    gap_open: float = 10
    gap_extend: float = 0.5
    gaps: str = "run"
    min_overlap: float = 0.9
    aligner: str = "banded"

    def __post_init__(self) -> None:
        _check("match", self.match, 0.01, MAX_SCORE, 2)
        _check("mismatch", self.mismatch, -MAX_SCORE, 0, 2)
        _check("gap-open", self.gap_open, 0.01, MAX_SCORE, 2)
        _check("gap-extend", self.gap_extend, 0, self.gap_open, 2)
        _check("min-overlap", self.min_overlap, 0, 1, _LEVEL_DECIMALS)
        _check_choice("gaps", self.gaps, GAP_RULES)
        _check_choice("aligner", self.aligner, ALIGNERS)

    @property
    def hundredths(self) -> tuple[int, ...]:
        """Match, mismatch, gap open and gap extend, as integers."""
        scores = self.match, self.mismatch, self.gap_open, self.gap_extend
        return tuple(round(100 * score) for score in scores)

    def least_columns(self, shorter: Any) -> Any:
        """The columns that a pair needs to have a distance, for a length or an array of them."""
        numerator, denominator = as_typed(self.min_overlap).as_integer_ratio()
        columns = -(-shorter * numerator // denominator)
        return columns + (columns == 0)


@dataclass(frozen=True, kw_only=True)
class Clustering:
    """The hierarchy and its levels. `export` names the levels that get an OTU table."""

    cutoff: float = 0.10
    linkage: str = "complete"
    step: float = 0.01
    export: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        check_cutoff(self.cutoff)
        _check("step", self.step, 10**-_LEVEL_DECIMALS, 1, _LEVEL_DECIMALS)
        _check_choice("linkage", self.linkage, LINKAGES)
        for level in self.export:
            _check("level", level, 0, self.cutoff, _LEVEL_DECIMALS)
        if self.cutoff / self.step >= MAX_LEVELS:
            raise OptionError(f"--step {self.step} gives more than {MAX_LEVELS:,} levels")

    @property
    def exported(self) -> list[float]:
        return sorted(set(self.export)) or [min(USUAL_LEVEL, self.cutoff)]

    @property
    def levels(self) -> dict[float, str]:
        """Each level, rising, with its label. Labels have one width."""
        step = as_typed(self.step)
        steps = [float(step * i) for i in range(int(as_typed(self.cutoff) / step) + 1)]
        levels = sorted({*steps, self.cutoff, *self.exported})
        decimals = max(2, *map(_decimals, levels))
        return {level: f"{level:.{decimals}f}" for level in levels}


def check_cutoff(cutoff: float) -> None:
    _check("cutoff", cutoff, 0, 1, _LEVEL_DECIMALS)


@dataclass(frozen=True)
class Shard:
    """Part `number`, counted from 1, of `of` even parts."""

    number: int = 1
    of: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.number <= self.of:
            raise OptionError(f"--shard I/N needs I from 1 to N, not {self.number}/{self.of}")
