"""The reports of a scan and of a comparison."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from seqtools.report import MarkedLines, Plot, Report, Table
from seqtools.trhist import layout, plots, wording
from seqtools.trhist.motifs import label
from seqtools.trhist.typed import read_typed
from seqtools.wording import counted

Section = Plot | Table | MarkedLines

_MOTIFS_DRAWN, _ROWS_SHOWN = 12, 100
_FLANK_SHOWN, _REPEAT_SHOWN = 22, 80
_RESEARCH_ONLY = "This is for research, not for diagnosis."
_TRHIST = (
    "Doi K et al. (2014) Rapid detection of expanded short tandem repeats in personal genomics "
    "using hybrid sequencing. Bioinformatics 30:815-822."
)
_MAIN = (
    "Main MG (1989) Detecting leftmost maximal periodicities. "
    "Discrete Applied Mathematics 25:145-153."
)
_BWA = (
    "Li H (2013) Aligning sequence reads, clone sequences and assembly contigs with BWA-MEM. "
    "arXiv:1303.3997."
)


def describe(folder: Path, summary: dict[str, Any]) -> Report:
    citations = [_TRHIST, _MAIN, *([_BWA] if {"located", "calls"} & set(summary) else [])]
    if "samples" in summary:
        findings = [*wording.compare_findings(folder, summary), _RESEARCH_ONLY]
        return Report("Repeat expansions", findings, [*_comparison(folder, summary)], citations)
    findings = [*wording.scan_findings(folder, summary), *[_RESEARCH_ONLY] * ("catalog" in summary)]
    return Report("Tandem repeats", findings, [*_scan(folder, summary)], citations)


def _scan(folder: Path, summary: dict[str, Any]) -> Iterator[Section]:
    if "catalog" in summary:
        yield _catalog_table(read_typed(folder / layout.CATALOG))
    samples = [{"name": "this sample", "group": "case", "reads": summary["reads"]}]
    motifs = read_typed(folder / layout.MOTIFS).with_columns(sample=pl.lit("this sample"))
    drawn = motifs["motif"].head(_MOTIFS_DRAWN).to_list()
    histogram = read_typed(folder / layout.HISTOGRAM).with_columns(sample=pl.lit("this sample"))
    yield from _motif_plots(drawn, histogram, motifs, samples)
    if "located" in summary:
        loci = read_typed(folder / layout.LOCI).filter(pl.col("reads") >= 3)
        loci = loci.sort(pl.col("reference_score") - pl.col("size_low"), maintain_order=True)
        yield Table(
            "Longest alleles",
            "The loci that most outgrow the reference. Only a comparison tells which are unusual.",
            ["locus", "motif", "reference", "longest allele", "reads", "full reads", "Grubbs p"],
            [
                [
                    *(wording.place_of(row), label(row["motif"]), row["reference_score"]),
                    *(wording.size_of(row), row["reads"], row["full_reads"], row["grubbs_p"]),
                ]
                for row in loci.head(20).iter_rows(named=True)
            ],
        )


def _catalog_table(loci: pl.DataFrame) -> Table:
    rank = {"expanded": 0, "not assessed": 1, "no reads": 2, "normal": 3}
    shown = loci.sort(pl.col("status").replace_strict(rank), maintain_order=True).head(_ROWS_SHOWN)
    return Table(
        "Catalog loci",
        f"{len(shown)} of {len(loci)} loci. Units are of the pathogenic motif.",
        ["locus", "disease", "status", "longest allele", "units", "threshold", "reads"],
        [
            [
                *(
                    row["id"],
                    row["disease"],
                    ": ".join(filter(None, [row["status"], row["reason"]])),
                ),
                None if row["size"] is None else wording.size_of(row),
                *(row["pathogenic_units"], row["threshold"], row["reads"]),
            ]
            for row in shown.iter_rows(named=True)
        ],
    )


def _motif_plots(
    drawn: list[str], histogram: pl.DataFrame, motifs: pl.DataFrame, samples: list[dict[str, Any]]
) -> Iterator[Plot]:
    if drawn:
        yield Plot(
            "lengths",
            "Repeat lengths by motif",
            "An allele longer than the reads shows as a peak at the read length.",
            plots.length_histograms(drawn, histogram, samples),
        )
    full = motifs.filter(pl.col("full_reads") > 0)["motif"].unique(maintain_order=True)
    if len(full):
        yield Plot(
            "full-reads",
            "Full reads by motif",
            f"Reads that a repeat fills from end to end, for {min(len(full), 20)} of "
            f"{counted(len(full), 'motif')} with any.",
            plots.full_reads(full.head(20).to_list(), motifs, samples),
        )


def _comparison(folder: Path, summary: dict[str, Any]) -> Iterator[Section]:
    samples, histogram = summary["samples"], read_typed(folder / layout.HISTOGRAM)
    calls = read_typed(folder / layout.EXPANSIONS) if summary.get("calls") else pl.DataFrame()
    if len(calls):
        yield Table(
            "Calls",
            f"{min(len(calls), _ROWS_SHOWN)} of {len(calls):,}, strongest first. Reads are those "
            "beyond the controls' longest allele, in the case and in the controls.",
            ["sample", "locus", "motif", "size", "reads", "Grubbs p", "depth p", "test", "gene"],
            [
                [
                    *(
                        row["sample"],
                        wording.place_of(row),
                        label(row["motif"]),
                        wording.size_of(row),
                    ),
                    f"{row['case_reads']} / {row['control_reads']}",
                    *(
                        _unbroken(row["grubbs_p"]),
                        _unbroken(row["depth_p"]),
                        row["test"],
                        row["gene"] or "",
                    ),
                ]
                for row in calls.head(_ROWS_SHOWN).iter_rows(named=True)
            ],
        )
    drawn = histogram["motif"].unique().sort().to_list()
    yield from _motif_plots(drawn, histogram, read_typed(folder / layout.MOTIFS), samples)
    if len(calls):
        yield from _call_sections(folder, calls, summary)


def _call_sections(folder: Path, calls: pl.DataFrame, summary: dict[str, Any]) -> Iterator[Section]:
    distributions = read_typed(folder / layout.DISTRIBUTIONS)
    evidence = read_typed(folder / layout.EVIDENCE)
    for number in distributions["call"].unique().sort():
        call = calls.row(number - 1, named=True)
        controls = [
            sample["name"]
            for sample in summary["samples"]
            if sample["name"] != call["sample"]
            and (sample["group"] == "control" or summary["parameters"]["outliers"])
        ]
        yield Plot(
            f"call-{number}",
            f"Call {number}: {label(call['motif'])} at {wording.place_of(call)}, {call['sample']}",
            f"The allele has {wording.size_of(call)}, from {call['size_basis']}.",
            plots.call_distribution(call, distributions.filter(call=number), controls),
        )
        reads = evidence.filter(call=number).select("before", "repeat", "after").iter_rows()
        yield MarkedLines(
            f"Reads of call {number}",
            "On the reference's strand, with the repeat marked. Long repeats are shown shortened.",
            [_shortened(*read) for read in reads],
        )


def _unbroken(p: float | None) -> str | None:
    """A browser may break a line after a hyphen, but not after a minus sign."""
    return None if p is None else f"{p:.2g}".replace("-", "\N{MINUS SIGN}")


def _shortened(before: str, repeat: str, after: str) -> tuple[str, str, str]:
    if len(repeat) > _REPEAT_SHOWN:
        middle = f"..({len(repeat)} bases).."
        kept = (_REPEAT_SHOWN - len(middle)) // 2
        repeat = repeat[:kept] + middle + repeat[-kept:]
    return before[-_FLANK_SHOWN:].rjust(_FLANK_SHOWN), repeat, after[:_FLANK_SHOWN]
