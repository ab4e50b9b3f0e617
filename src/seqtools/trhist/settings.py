"""What users can set, and the fixed lengths that the stages share."""

from dataclasses import dataclass

from seqtools.errors import OptionError

MAX_UNIT = 250
SEED_BASES = 16
# A repeat this long is written to reads.tsv.gz, and placed.
LONG_REPEAT = 50
# A shorter read is never full; the share is of the sample's usual read length.
FULL_SHARE = 0.8
# Fewer bases beside a repeat may be its own, misread.
FLANK_BASES = 6
# Places of one motif that lie this close, about an insert size, are one locus.
LOCUS_GAP = 500

TESTS = ("both", "grubbs", "depth")


@dataclass(frozen=True, kw_only=True)
class ScanSettings:
    min_unit: int = 2
    max_unit: int = 20
    min_length: int = 20

    def __post_init__(self) -> None:
        if not 1 <= self.min_unit <= self.max_unit <= MAX_UNIT:
            raise OptionError(
                f"units run from 1 base to the limit of {MAX_UNIT}, with --min-unit at most "
                f"--max-unit; got {self.min_unit} to {self.max_unit}"
            )
        if not SEED_BASES <= self.min_length <= LONG_REPEAT:
            raise OptionError(
                f"--min-length must be from {SEED_BASES} to {LONG_REPEAT}, not {self.min_length}"
            )


@dataclass(frozen=True, kw_only=True)
class CompareSettings:
    test: str = "both"
    grubbs_p: float = 5e-9
    max_control_full: int = 0
    depth_p: float = 0.01
    min_gain: int = 30
    min_reads: int = 3
    max_carriers: float = 0.05

    def __post_init__(self) -> None:
        for is_valid, problem in [
            (self.test in TESTS, f"--test must be one of {', '.join(TESTS)}"),
            (0 < self.grubbs_p <= 1, "--grubbs-p must be above 0 and at most 1"),
            (self.max_control_full >= 0, "--max-control-full must be 0 or more"),
            (0 < self.depth_p <= 1, "--depth-p must be above 0 and at most 1"),
            (self.min_gain >= 1, "--min-gain must be 1 or more"),
            (self.min_reads >= 1, "--min-reads must be 1 or more"),
            (0 <= self.max_carriers < 1, "--max-carriers is a share, from 0 to below 1"),
        ]:
            if not is_valid:
                raise OptionError(problem)
