"""The comparison of scans: its tables, and what a report needs of the scans."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from seqtools import progress
from seqtools.files import StrPath
from seqtools.results import Draft
from seqtools.tables import TableWriter, read_table, write_table
from seqtools.trhist import calls, layout
from seqtools.trhist.catalog import CatalogLocus, contig_key, read_catalog
from seqtools.trhist.cohort import Cohort, exploded, load_cohort
from seqtools.trhist.motif_comparison import compare_motifs
from seqtools.trhist.motifs import FAMILIAR
from seqtools.trhist.samples import Sample
from seqtools.trhist.settings import CompareSettings

log = logging.getLogger(__name__)

EXPANSION_COLUMNS = (
    *("sample", "chrom", "start", "end", "motif", "size", "size_low", "size_high", "case_reads"),
    *("control_reads", "grubbs_t", "grubbs_p", "depth_p", "test", "familiar", "size_basis"),
    *("lower_bound", "baseline", "full_reads", "depth", "depth_source", "covered_controls"),
    *("carriers", "catalog_id", "gene", "disease"),
)
_COUNTS = ("reads", "full_reads")
_MEASURES = ("size", "depth", "depth_source", "grubbs_t", "grubbs_p")
_TESTED_COLUMNS = (
    "sample",
    "group",
    "chrom",
    "start",
    "end",
    "motif",
    *_COUNTS,
    *_MEASURES,
    "depth_p",
    "test",
)
_CALLS_DRAWN = 10
_NEAR_A_CATALOG_LOCUS = 50


def compare_into(
    draft: Draft,
    samples: Sequence[Sample],
    settings: CompareSettings,
    *,
    outliers: bool,
    catalog_path: StrPath | None,
) -> None:
    catalog = None if catalog_path is None else read_catalog(catalog_path)
    summary = draft.summary
    summary["parameters"] = {**asdict(settings), "outliers": outliers}
    summary["samples"] = [
        {
            "name": s.name,
            "group": s.group,
            "reads": s.summary["reads"],
            "depth": s.summary.get("located", {}).get("depth"),
        }
        for s in samples
    ]
    expansions = pl.DataFrame()
    if "located" in samples[0].summary:
        cohort = load_cohort(samples, settings.min_reads)
        caller = calls.Caller(cohort, settings, outliers=outliers)
        tested = _test_all(draft.folder, cohort, caller)
        expansions = _write_expansions(draft.folder, cohort, tested, catalog, outliers)
        uncovered = int(tested["is_uncovered"].sum()) if len(tested) else 0
        summary |= {
            "tested_loci": len(cohort.loci),
            "calls": len(expansions),
            "uncovered": uncovered,
        }
        for sample in summary["samples"]:
            sample["calls"] = (
                int((expansions["sample"] == sample["name"]).sum()) if len(expansions) else 0
            )
        if uncovered:
            log.warning(
                "%d long alleles were not called, as no control covers them; see %s",
                uncovered,
                layout.LOCI,
            )
    called = expansions["motif"].to_list() if len(expansions) else []
    compare_motifs(draft.folder, samples, called, outliers=outliers)


def _test_all(folder: Path, cohort: Cohort, caller: calls.Caller) -> pl.DataFrame:
    """Write a row for every sample at every tested locus; return the cases' tested rows."""
    loci, results = cohort.loci.drop("reference_score").with_row_index("locus"), []
    loci = loci.cast({"locus": pl.Int32})
    with (
        TableWriter(folder / layout.LOCI, _TESTED_COLUMNS) as table,
        progress.step("Testing samples", len(cohort.samples)) as advance,
    ):
        for number, sample in enumerate(cohort.samples):
            for_case = calls.CASE_COLUMNS if sample.is_case else ()
            rows = cohort.rows_of(number, *_COUNTS, *_MEASURES, *for_case)
            # Where two of a sample's loci were matched as one, the longer allele stands for both.
            rows = rows.sort("size", descending=True, maintain_order=True)
            rows = rows.filter(pl.col("locus").is_first_distinct() | (pl.col("locus") < 0))
            shown = rows.select(
                "locus", *_COUNTS, *_MEASURES, depth_p=1.0 if sample.is_case else None, test=None
            )
            if sample.is_case and len(tested := caller.test(number, rows)):
                tested = tested.with_columns(number=number, sample=pl.lit(sample.name))
                shown = shown.cast({"test": pl.String}).update(
                    tested.select("locus", "depth_p", "test"), on="locus"
                )
                results.append(tested.filter(pl.col("test").is_not_null() | pl.col("is_uncovered")))
            expected = pl.Series(cohort.expected_depth[:, number], dtype=pl.Float64).fill_nan(None)
            source = (
                "counted"
                if sample.summary["aligned"]
                else sample.summary["located"]["depth_source"]
            )
            shown = loci.join(shown, on="locus", how="left", maintain_order="left").with_columns(
                pl.col(_COUNTS).fill_null(0).cast(pl.Int64),
                pl.col("size").cast(pl.Int64),
                pl.col("depth").fill_null(expected.round(1).fill_null(0)),
                pl.col("depth_source").fill_null(
                    pl.when(expected.is_null()).then(pl.lit("none")).otherwise(pl.lit(source))
                ),
                sample=pl.lit(sample.name),
                group=pl.lit(sample.group),
            )
            table.write(shown.select(_TESTED_COLUMNS))
            advance(1)
    return pl.concat(results) if results else pl.DataFrame()


def _write_expansions(
    folder: Path,
    cohort: Cohort,
    tested: pl.DataFrame,
    catalog: list[CatalogLocus] | None,
    outliers: bool,
) -> pl.DataFrame:
    found = tested.filter(pl.col("test").is_not_null()) if len(tested) else tested
    if found.is_empty():
        write_table(folder / layout.EXPANSIONS, dict.fromkeys(EXPANSION_COLUMNS, ()))
        return found
    found = found.sort("depth_p", -pl.col("case_reads"), "number", "locus").with_row_index(
        "call", 1
    )
    reads = pl.concat(_reads_at(cohort, number, found) for number in range(len(cohort.samples)))
    is_control = pl.Series([outliers or not sample.is_case for sample in cohort.samples])
    supports = (
        pl.when("is_past_reads")
        .then("is_full")
        .otherwise(pl.col("length") >= pl.col("baseline") + calls.BEYOND)
    )
    pairs = found.select("call", "locus", "number", "baseline", "is_past_reads").join(
        reads, on="locus"
    )
    is_theirs = pl.lit(is_control).gather(pl.col("of")) & (pl.col("of") != pl.col("number"))
    counts = (
        pairs.filter(supports & is_theirs).group_by("call").agg(control_reads=pl.col("count").sum())
    )
    found = found.join(counts, on="call", how="left", maintain_order="left").with_columns(
        pl.col("control_reads").fill_null(0),
        pl.col("start", "end", "size", "size_low", "size_high", "full_reads").cast(pl.Int64),
        pl.col("baseline").cast(pl.Int64, strict=False),
        familiar=pl.col("motif").replace(FAMILIAR),
    )
    found = found.with_columns(**_catalog_names(found, cohort.samples, catalog))
    write_table(folder / layout.EXPANSIONS, found.select(EXPANSION_COLUMNS).to_dict())

    names = pl.Series([sample.name for sample in cohort.samples])
    drawn = pairs.filter(pl.col("call") <= _CALLS_DRAWN).sort("call", "of", "is_full", "length")
    columns = {
        "call": drawn["call"],
        "sample": names.gather(drawn["of"]),
        "length": drawn["length"],
    }
    full = drawn["is_full"].cast(pl.Int8)
    write_table(folder / layout.DISTRIBUTIONS, {**columns, "full": full, "count": drawn["count"]})
    _write_evidence(folder, cohort.samples, found.head(_CALLS_DRAWN))
    return found


def _reads_at(cohort: Cohort, number: int, found: pl.DataFrame) -> pl.DataFrame:
    rows = cohort.rows_of(number, "lengths", "full_lengths").join(found, on="locus", how="semi")
    return exploded(rows).with_columns(of=pl.lit(number, pl.Int32))


def _catalog_names(
    found: pl.DataFrame, samples: Sequence[Sample], given: list[CatalogLocus] | None
) -> dict[str, pl.Series]:
    """Name each call after the nearest locus of the catalog given, or else of its scan's."""
    catalogs: dict[Any, list[CatalogLocus]] = {}
    names: list[tuple[str | None, ...]] = []
    for number, chrom, start, end in found.select("number", "chrom", "start", "end").iter_rows():
        checksum = samples[number].summary.get("catalog", {}).get("checksum")
        if not given and checksum and checksum not in catalogs:
            catalogs[checksum] = read_catalog(samples[number].folder / layout.CATALOG)
        gaps = [
            (gap, locus.id, locus.gene, locus.disease)
            for locus in given or catalogs.get(checksum, [])
            if (gap := max(locus.start - end, start - locus.end)) <= _NEAR_A_CATALOG_LOCUS
            and contig_key(locus.chrom) == contig_key(chrom)
        ]
        names.append(min(gaps)[1:] if gaps else (None, None, None))
    columns = zip(("catalog_id", "gene", "disease"), zip(*names, strict=True), strict=True)
    return {name: pl.Series(values, dtype=pl.String) for name, values in columns}


def _write_evidence(folder: Path, samples: Sequence[Sample], drawn: pl.DataFrame) -> None:
    text, pieces = ["chrom", "motif", "read", "before", "repeat", "after"], []
    for (number,), own in drawn.group_by("number"):
        reads = read_table(samples[number].folder / layout.EVIDENCE, text=text).cast(
            {pl.Float64: pl.Int64}
        )
        place = ["chrom", "start", "motif"]
        pieces.append(reads.join(own.select("call", *place), on=place, maintain_order="left"))
    evidence = pl.concat(pieces).sort("call", maintain_order=True)
    write_table(folder / layout.EVIDENCE, evidence.select("call", *text[2:]).to_dict())
