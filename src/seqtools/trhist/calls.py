"""The two tests of one case against its controls.

The baseline of a locus is the longest allele in the reference and the controls, leaving out the few
controls that may be carriers. The depth test asks whether the reads beyond it fall to the case more
often than the samples' depths would have it. Either test makes a call only if the case's allele
outgrows the baseline by more than ordinary repeats vary.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc

from seqtools.trhist.cohort import Cohort, exploded
from seqtools.trhist.grubbs import SMALLEST_P, three_digits
from seqtools.trhist.settings import LONG_REPEAT, CompareSettings
from seqtools.trhist.tracts import LENIENT, are_alike, best_tract_either_strand

CASE_COLUMNS = (
    *("chrom", "start", "end", "motif", "size_low", "size_high", "size_basis", "lower_bound"),
    *("longest", "mutation_rate", "lengths", "full_lengths"),
)
# A read supports a call if it passes the baseline by more than reads of one allele differ.
BEYOND = 10

# At less, a control that carries an allele may well show no read of it.
_COVERED_DEPTH = 5
# Ordinary alleles differ from the reference by a few units, and long ones by more.
_UNITS_GAINED, _SHARE_GAINED, _SHARE_GAINED_PAST_READS = 3.5, 0.4, 1.0
# Reads further inside an allele are not placed, and so say nothing about a control.
_LONGEST_SEEN = 400
_STRAY_P = 0.01
_TOUCHING, _OWN_TRACT = 100, 3
# Twelve bases of a read must speak for one motif against the other.
_BASES_COMPARED, _TELLING_SCORE = 150, 12 * (LENIENT + 1)


class _Support(NamedTuple):
    """A case's reads beyond the baseline; and how many each sample would have of its allele."""

    baseline: np.ndarray  # (loci,)
    is_past_reads: np.ndarray  # The baseline is as long as a read, so inside reads are counted.
    reads: np.ndarray
    ours: np.ndarray
    theirs: np.ndarray  # (loci, controls)


@dataclass(frozen=True)
class _Contest:
    """The rows of one case's loci.tsv that are worth testing, and its controls."""

    cohort: Cohort
    case: int
    rows: pl.DataFrame
    controls: np.ndarray

    @property
    def loci(self) -> np.ndarray:
        return self.rows["locus"].to_numpy()

    @property
    def usual_length(self) -> int:
        return self.cohort.samples[self.case].summary["usual_read_length"]

    def of_controls(self, array: np.ndarray) -> np.ndarray:
        return array[np.ix_(self.loci, self.controls)]

    def support(self, baseline: np.ndarray) -> _Support:
        cohort, loci, least = self.cohort, self.loci, baseline + BEYOND
        lengths = exploded(self.rows.with_columns(locus=pl.int_range(pl.len())))
        row, length, count = (lengths[name].to_numpy() for name in ("locus", "length", "count"))
        beyond = np.bincount(row, count * (length >= least[row]), len(loci))
        is_past_reads = least > self.usual_length
        reads = np.where(is_past_reads, cohort.inside[loci, self.case], beyond).astype(int)

        size = np.minimum(self.rows["size"].to_numpy(), _LONGEST_SEEN)
        read_lengths = np.array([s.summary["bases"] / s.summary["reads"] for s in cohort.samples])
        # The case's own reads never lower its depth, which would make a few strays look strong.
        depth = np.fmax(cohort.depth[loci, self.case], cohort.expected_depth[loci, self.case])
        ours = _exposure(depth, read_lengths[self.case], size, least)
        theirs = _exposure(
            self.of_controls(cohort.depth),
            read_lengths[self.controls],
            size[:, None],
            baseline[:, None] + 1,
        )
        return _Support(baseline, is_past_reads, reads, ours + 1e-9, theirs)


class Caller:
    def __init__(self, cohort: Cohort, settings: CompareSettings, *, outliers: bool) -> None:
        self._cohort, self._settings = cohort, settings
        self.is_control = np.array([outliers or not sample.is_case for sample in cohort.samples])
        self._reference = cohort.loci["reference_score"].to_numpy()
        self._floor = np.maximum(self._reference, LONG_REPEAT - 1)
        # No case's baseline is lower than this, so reads below it need not be looked at.
        reach = cohort.sure_reach[:, self.is_control]
        most_left_out = np.full(len(reach), self._carriers_allowed(reach.shape[1]) + outliers)
        self._lowest_baseline = np.maximum(_largest_but(reach, most_left_out), self._floor)

    def _carriers_allowed(self, covered: np.ndarray | int) -> np.ndarray:
        return np.floor(self._settings.max_carriers * covered + 1e-9).astype(int)

    def test(self, case: int, rows: pl.DataFrame) -> pl.DataFrame:
        """Test the rows of a case's loci.tsv. Return those with reads beyond any baseline."""
        cohort, settings = self._cohort, self._settings
        tested = rows.filter(pl.col("locus") >= 0)
        lowest = pl.Series(self._lowest_baseline[tested["locus"].to_numpy()])
        is_outlier = (pl.col("grubbs_p") < settings.grubbs_p).fill_null(False)
        tested = tested.filter(
            is_outlier | (pl.max_horizontal("longest", "size_low") >= lowest + BEYOND)
        )
        if tested.is_empty():
            return pl.DataFrame()
        controls = np.flatnonzero(self.is_control & (np.arange(len(cohort.samples)) != case))
        contest = _Contest(cohort, case, tested, controls)
        covered = (contest.of_controls(cohort.depth) >= _COVERED_DEPTH).sum(axis=1)
        allowed = self._carriers_allowed(covered)
        support, carriers, depth_p = self._depth_test(contest, allowed)

        is_longer = self._is_longer(contest, support.baseline) & (
            support.reads >= settings.min_reads
        )
        by_depth = is_longer & (depth_p < settings.depth_p)
        with_full_reads = (contest.of_controls(cohort.full) > settings.max_control_full).sum(axis=1)
        is_strong = tested.select(is_outlier & (pl.col("full_reads") >= settings.min_reads))
        by_grubbs = is_strong.to_series().to_numpy() & (with_full_reads <= allowed) & (covered > 0)
        by_grubbs &= is_longer if settings.test == "both" else settings.test == "grubbs"
        by_depth &= settings.test != "grubbs"
        tests = np.array(["", "grubbs", "depth", "both"])[by_grubbs + 2 * by_depth]
        tested = tested.with_columns(
            baseline=support.baseline.astype(float),
            is_past_reads=support.is_past_reads,
            case_reads=support.reads,
            covered_controls=covered,
            carriers=carriers,
            depth_p=pl.Series([three_digits(p) for p in depth_p.tolist()]),
            test=pl.Series(tests).replace("", None),
            is_uncovered=is_longer & (covered == 0) & ~by_depth,
        )
        return tested.with_columns(test=pl.when(~_are_shadows(tested, rows)).then("test"))

    def _depth_test(
        self, contest: _Contest, allowed: np.ndarray
    ) -> tuple[_Support, np.ndarray, np.ndarray]:
        """Return the support, the number of carriers left out, and the binomial p-value."""
        cohort, floor = self._cohort, self._floor[contest.loci]
        reach, sure_reach = map(contest.of_controls, (cohort.reach, cohort.sure_reach))
        # A control's one longest read is a stray only if the case has far more than one.
        hopeful = contest.support(np.maximum(_largest_but(sure_reach, allowed), floor))
        share = hopeful.theirs / (hopeful.theirs + hopeful.ours[:, None])
        is_stray = bdtr(1, hopeful.reads[:, None] + 1, share) < _STRAY_P
        believed = np.where(is_stray, sure_reach, reach)
        support = contest.support(np.maximum(_largest_but(believed, allowed), floor))

        baseline = support.baseline[:, None]
        counts = np.where(
            support.is_past_reads[:, None], contest.of_controls(cohort.inside), reach > baseline
        )
        is_carrier = believed > baseline
        against = (counts * ~is_carrier).sum(axis=1).astype(int)
        share = support.ours / (support.ours + (support.theirs * ~is_carrier).sum(axis=1))
        p = bdtrc(support.reads - 1, support.reads + against, share)
        return support, is_carrier.sum(axis=1), np.maximum(p, SMALLEST_P)

    def _is_longer(self, contest: _Contest, baseline: np.ndarray) -> np.ndarray:
        """Say where even the low end of the case's size is more than ordinary variation."""
        rows, reference = contest.rows, self._reference[contest.loci]
        size, unit = rows["size_low"].to_numpy(), rows["motif"].str.len_bytes().to_numpy()
        gain = self._settings.min_gain
        # A lower --min-gain relaxes the other demands in step.
        scale = min(gain / CompareSettings.min_gain, 1)
        share = np.where(baseline >= contest.usual_length, _SHARE_GAINED_PAST_READS, _SHARE_GAINED)
        # One SNP can join two repeats of the reference, which adds length but not score.
        score = _score(size, rows["mutation_rate"].to_numpy())
        return (
            (size >= baseline + np.maximum(gain, scale * share * baseline))
            & (size >= reference + scale * _UNITS_GAINED * unit)
            & (score >= reference + np.maximum(gain, scale * _SHARE_GAINED * reference))
        )


def _largest_but(values: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Return each row's largest value once its `left_out` largest are gone, or 0."""
    ascending, places = np.sort(values, axis=1), values.shape[1] - 1 - left_out
    return np.where(places >= 0, ascending[np.arange(len(values)), np.maximum(places, 0)], 0)


def _exposure(
    depth: np.ndarray, read_length: np.ndarray, size: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """Return how many reads would show `least` bases of an allele, or be full, up to a factor."""
    starts = size + read_length - 2 * np.minimum(least, read_length) + 1
    return depth / read_length * np.maximum(starts, 1)


def _are_shadows(tested: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """Mark the calls whose reads are a few, read another way, of an allele with a like motif."""
    starts, ends = rows["start"].to_numpy(), rows["end"].to_numpy()
    shadows = np.zeros(len(tested), bool)
    for number in tested["test"].is_not_null().arg_true():
        call = tested.row(number, named=True)
        least = min(call["baseline"] + BEYOND, call["longest"])
        is_near = (starts <= call["end"] + _TOUCHING) & (ends >= call["start"] - _TOUCHING)
        for other in (rows.row(row, named=True) for row in np.flatnonzero(is_near).tolist()):
            # Full reads show a tract of the motif's own, as in a compound allele.
            factor = 2 if call["full_reads"] >= _OWN_TRACT else 1
            shadows[number] |= (
                other["chrom"] == call["chrom"]
                and _reads_from(other, least) > factor * _reads_from(call, least)
                and are_alike(call["motif"], other["motif"])
                and not _is_told_apart(call, other["motif"])
            )
    return pl.Series(shadows)


def _is_told_apart(call: dict[str, Any], other_motif: str) -> bool:
    """Say whether a call's reads fit its motif far better, as TTTCA's do beside a longer TTTTA."""
    length = int(min(call["size_low"], _BASES_COMPARED))
    copies = (call["motif"] * length)[:length].encode()
    own = _score(length, call["mutation_rate"])
    return own >= best_tract_either_strand(copies, other_motif).score + _TELLING_SCORE


def _score(size: Any, mutation_rate: Any) -> Any:
    """Return what a repeat scores as a lenient tract of its motif."""
    return size * (1 - (LENIENT + 1) * mutation_rate)


def _reads_from(row: dict[str, Any], least: float) -> int:
    entries = f"{row['lengths']},{row['full_lengths']}".split(",")
    pairs = (entry.split(":") for entry in entries if ":" in entry)
    return sum(int(reads) for length, reads in pairs if int(length) >= least)
