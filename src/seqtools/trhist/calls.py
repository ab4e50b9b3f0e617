"""The two tests of one case against its controls.

The baseline of a locus is the longest allele in the reference and the controls, leaving out the few
controls that may be carriers. The depth test asks whether the reads beyond it fall to the case more
often than the samples' depths would have it. Either test makes a call only if the case's allele is
longer than the baseline by more than ordinary repeats vary.
"""

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc

from seqtools.trhist.cohort import Cohort
from seqtools.trhist.grubbs import SMALLEST_P
from seqtools.trhist.settings import LONG_REPEAT, CompareSettings
from seqtools.trhist.tracts import are_alike

CASE_COLUMNS = (
    *("size_low", "size_high", "size_basis", "lower_bound", "longest", "inside_reads"),
    *("pooled_reads", "lengths", "full_lengths"),
)
# At less, a control that carries an allele may well show no read of it.
COVERED_DEPTH = 5
# A read supports a call if it passes the baseline by more than reads of one allele differ.
BEYOND = 10
# Ordinary alleles differ by a few units, and long ones by more.
_UNITS_GAINED, _SHARE_GAINED, _FACTOR_PAST_READ_LENGTH = 3.5, 0.4, 2
# Reads further inside an allele are not placed, and so say nothing about a control.
_LONGEST_SEEN = 400
_STRAY_P = 0.01
_TOUCHING = 100


def exploded(rows: pl.DataFrame) -> pl.DataFrame:
    """Return (locus, length, count, is_full) for the length distributions of rows of loci.tsv."""
    entry = pl.col("entry").str.split_exact(":", 1).struct
    return pl.concat(
        rows.select("locus", entry=pl.col(column).str.split(","))
        .explode("entry")
        .filter(pl.col("entry").str.contains(r"^\d+:\d+$"))
        .select(
            "locus",
            length=entry[0].cast(pl.Int64),
            count=entry[1].cast(pl.Int64),
            is_full=pl.lit(column == "full_lengths"),
        )
        for column in ("lengths", "full_lengths")
    )


class Caller:
    def __init__(self, cohort: Cohort, settings: CompareSettings, *, outliers: bool) -> None:
        self._cohort, self._settings = cohort, settings
        samples = cohort.samples
        self._is_control = np.array([outliers or not sample.is_case for sample in samples])
        self._read_lengths = np.array([s.summary["bases"] / s.summary["reads"] for s in samples])
        self._floor = np.maximum(cohort.loci["reference_length"].to_numpy(), LONG_REPEAT - 1)
        # No case's baseline is lower than this, so reads below it need not be looked at.
        reach = cohort.sure_reach[:, self._is_control]
        most_left_out = np.full(len(reach), self._carriers_allowed(reach.shape[1]) + outliers)
        self._lowest_baseline = np.maximum(_largest_but(reach, most_left_out), self._floor)

    def _carriers_allowed(self, covered: np.ndarray | int) -> np.ndarray:
        return np.floor(self._settings.max_carriers * covered + 1e-9).astype(int)

    def test(self, case: int, rows: pl.DataFrame) -> pl.DataFrame:
        """Test the rows of a case's loci.tsv, one a locus. Return those that had reads to test."""
        cohort, settings = self._cohort, self._settings
        usual = cohort.samples[case].summary["usual_read_length"]
        tested = rows.filter(pl.col("locus") >= 0)
        lowest = self._lowest_baseline[tested["locus"].to_numpy()]
        is_outlier = (pl.col("grubbs_p") < settings.grubbs_p).fill_null(False)
        is_beyond = pl.max_horizontal("longest", "size_low") >= pl.Series(lowest + BEYOND)
        tested = tested.filter(is_beyond | is_outlier)
        if tested.is_empty():
            return pl.DataFrame()

        loci = tested["locus"].to_numpy()
        controls = np.flatnonzero(self._is_control & (np.arange(len(cohort.samples)) != case))
        cells = np.ix_(loci, controls)
        covered = (cohort.depth[cells] >= COVERED_DEPTH).sum(axis=1)
        allowed = self._carriers_allowed(covered)
        reads = exploded(tested.with_columns(locus=pl.int_range(pl.len())))
        size = np.minimum(tested["size"].to_numpy(), _LONGEST_SEEN)
        # The case's own reads never lower its depth, which would make a few strays look strong.
        case_depth = np.fmax(cohort.depth[loci, case], cohort.expected_depth[loci, case])

        def evaluate(reach: np.ndarray) -> tuple[np.ndarray, ...]:
            baseline = np.maximum(_largest_but(reach, allowed), self._floor[loci])
            is_past_reads = baseline + BEYOND > usual
            least = (baseline + BEYOND)[reads["locus"].to_numpy()]
            beyond = reads["count"].to_numpy() * (reads["length"].to_numpy() >= least)
            support = np.bincount(reads["locus"].to_numpy(), beyond, len(loci))
            support = np.where(is_past_reads, cohort.inside[loci, case], support).astype(int)
            ours = _exposure(case_depth, self._read_lengths[case], size, baseline + BEYOND)
            theirs = _exposure(
                cohort.depth[cells],
                self._read_lengths[controls],
                size[:, None],
                baseline[:, None] + 1,
            )
            return baseline, is_past_reads, support, ours, theirs

        # A control's one longest read is a stray only if the case has far more than one.
        _, _, support, ours, theirs = evaluate(cohort.sure_reach[cells])
        is_stray = (
            bdtr(1, support[:, None] + 1, theirs / (theirs + ours[:, None] + 1e-9)) < _STRAY_P
        )
        reach = np.where(is_stray, cohort.sure_reach[cells], cohort.reach[cells])
        baseline, is_past_reads, support, ours, theirs = evaluate(reach)

        is_carrier = reach > baseline[:, None]
        strays = cohort.reach[cells] > baseline[:, None]
        against = (
            np.where(is_past_reads[:, None], cohort.inside[cells], strays) * ~is_carrier
        ).sum(axis=1)
        share = (ours + 1e-9) / (ours + (theirs * ~is_carrier).sum(axis=1) + 1e-9)
        depth_p = np.maximum(bdtrc(support - 1, support + against.astype(int), share), SMALLEST_P)

        unit = tested["motif"].str.len_bytes().to_numpy()
        is_longer = tested["size_low"].to_numpy() >= self._least_called(
            baseline, unit, usual, reach, loci, allowed
        )
        by_depth = is_longer & (support >= settings.min_reads) & (depth_p < settings.depth_p)
        with_full_reads = (cohort.full[cells] > settings.max_control_full).sum(axis=1)
        is_published = tested.select(is_outlier & (pl.col("full_reads") >= settings.min_reads))
        by_grubbs = is_published.to_series().to_numpy() & (with_full_reads <= allowed)
        is_uncovered = (covered == 0) & (is_longer | by_grubbs) & ~by_depth
        by_grubbs = by_grubbs & (covered > 0) & (is_longer | (settings.test == "grubbs"))
        by_grubbs, by_depth = (
            by_grubbs & (settings.test != "depth"),
            by_depth & (settings.test != "grubbs"),
        )
        verdicts = np.array(["", "grubbs", "depth", "both"])[by_grubbs + 2 * by_depth]

        tested = tested.with_columns(
            baseline=baseline,
            is_past_reads=is_past_reads,
            case_reads=support,
            covered_controls=covered,
            carriers=is_carrier.sum(axis=1),
            depth_p=depth_p,
            test=pl.Series(verdicts).replace("", None),
            is_uncovered=is_uncovered & (support >= settings.min_reads),
        )
        return tested.with_columns(test=pl.when(~_are_shadows(tested, rows)).then("test"))

    def _least_called(
        self,
        baseline: np.ndarray,
        unit: np.ndarray,
        usual: int,
        reach: np.ndarray,
        loci: np.ndarray,
        allowed: np.ndarray,
    ) -> np.ndarray:
        """Controls show no repeat below 50 bases, so there the reference stands for their units."""
        reference = self._cohort.loci["reference_length"].to_numpy()[loci]
        known = np.maximum(_largest_but(reach, allowed), reference)
        gain = self._settings.min_gain
        # A lower --min-gain relaxes the other two demands in step.
        scale = min(gain / CompareSettings.min_gain, 1)
        share = np.where(baseline >= usual, _FACTOR_PAST_READ_LENGTH - 1, _SHARE_GAINED)
        least = baseline + np.maximum(gain, scale * share * baseline)
        return np.maximum(least, known + scale * _UNITS_GAINED * unit)


def _largest_but(values: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Return each row's largest value once its `left_out` largest are gone, or 0."""
    ascending = np.sort(values, axis=1)
    places = values.shape[1] - 1 - left_out
    return ascending[np.arange(len(values)), np.maximum(places, 0)] * (places >= 0)


def _exposure(
    depth: np.ndarray, read_length: np.ndarray, size: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """Return how many reads would show `least` bases of an allele, or be full, up to a factor."""
    starts = size + read_length - 2 * np.minimum(least, read_length) + 1
    return depth / read_length * np.maximum(starts, 1)


def _are_shadows(tested: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """Mark the calls whose reads are a few, read another way, of an allele with a similar motif."""

    def count(row: dict, least: float) -> int:
        entries = f"{row['lengths']},{row['full_lengths']}".split(",")
        pairs = (entry.split(":") for entry in entries if ":" in entry)
        return sum(int(reads) for length, reads in pairs if int(length) >= least)

    starts, ends = rows["start"].to_numpy(), rows["end"].to_numpy()
    shadows = np.zeros(len(tested), bool)
    for number in np.flatnonzero(tested["test"].is_not_null().to_numpy()).tolist():
        call = tested.row(number, named=True)
        least = min(call["baseline"] + BEYOND, call["longest"])
        near = np.flatnonzero(
            (starts <= call["end"] + _TOUCHING) & (ends >= call["start"] - _TOUCHING)
        )
        for other in (rows.row(row, named=True) for row in near.tolist()):
            shadows[number] |= (
                other["chrom"] == call["chrom"]
                and count(other, least) >= 2 * count(call, least)
                and (
                    are_alike(call["motif"], other["motif"])
                    or are_alike(other["motif"], call["motif"])
                )
            )
    return pl.Series(shadows)
