"""The report of `cluster`, `hcluster` and `richness`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from seqtools import report
from seqtools.esprit.metrics import read_statistics
from seqtools.report import Plot, Report, Table
from seqtools.tables import read_table
from seqtools.wording import counted, shortened

_MOST_NAMED = 40
_MOST_IN_TABLE = 1000
_LONGEST_NAME = 28

_CITATIONS = [
    "Sun Y, Cai Y, Liu L, Yu F, Farrell ML, McKendree W, Farmerie W (2009). ESPRIT: estimating "
    "species richness using large collections of 16S rRNA pyrosequences. Nucleic Acids Research "
    "37, e76.",
    "Chao A (1984). Nonparametric estimation of the number of classes in a population. "
    "Scandinavian Journal of Statistics 11, 265-270.",
    "Chao A, Lee SM (1992). Estimating the number of classes via sample coverage. Journal of the "
    "American Statistical Association 87, 210-217.",
]

Curves = Mapping[str, np.ndarray]  # for each sample, (points, 2)


def describe(folder: Path, summary: dict[str, Any]) -> Report:
    richness = read_statistics(folder, summary, "richness.tsv")
    is_sample = pl.col("sample") != summary["pooled_name"]
    samples = richness.filter("main", is_sample)
    level = summary["main_level"]
    at = f" at distance {level}" if level else ""

    sections: list[Plot | Table] = []
    if len(summary["otus"]) > 1:
        sections.append(_by_distance(richness, is_sample))
    sections.append(_estimates(samples, at))
    rarefaction = read_statistics(folder, summary, "rarefaction.tsv").filter("main", is_sample)
    sections.append(_rarefaction(_curves(rarefaction, "reads", "otus"), at))
    if "samples" in summary:
        counts = read_table(folder / f"otu_table.{level}.tsv", text=["otu"]).to_numpy()[:, 1:]
        sections += [_rank_abundance(samples["sample"], counts, at), _fates(summary["samples"])]
    sections.append(_table(richness.filter("main"), at))
    pooled = richness.filter("main", ~is_sample).row(0, named=True)
    return Report(
        "OTUs and richness", _findings(summary, samples, pooled, at), sections, _CITATIONS
    )


def _findings(summary: dict[str, Any], samples: pl.DataFrame, pooled: dict, at: str) -> list[str]:
    reads, otus = counted(pooled["reads"], "read"), counted(pooled["otus"], "OTU")
    findings = [f"{otus}{at}, from {reads} in {counted(len(samples), 'sample')}."]
    if pooled["singletons"]:
        findings.append(
            "Counting those not yet seen, Chao1 estimates {chao1:,.0f} (95% interval "
            "{chao1_low:,.0f} to {chao1_high:,.0f}). The estimate rests on the OTUs seen once, "
            "here {singletons:,.0f}, which sequencing errors and chimeras inflate.".format(**pooled)
        )
    if len(samples) > 1:
        findings.append(
            f"Samples hold {min(samples['otus']):,.0f} to {max(samples['otus']):,.0f} OTUs. "
            "Deeper samples show more, so compare them on the rarefaction curves."
        )
    if bare := summary["samples_without_singletons"]:
        findings.append(
            f"There are no singletons in {counted(len(bare), 'sample')}, as after denoising or "
            "a size filter. Chao1 and ACE say little there."
        )
    if dropped := sum(summary.get("dropped", {}).values()):
        findings.append(f"The filters dropped {dropped:,} of {summary['reads']:,} reads.")
    return findings


def _curves(table: pl.DataFrame, x: str, y: str) -> Curves:
    parts = table.partition_by("sample")
    return {part["sample"][0]: part.select(x, y).to_numpy() for part in parts}


def _draw_curves(axes: Any, curves: Curves, pooled: np.ndarray | None = None) -> None:
    """A colour and dash for each sample while those last, and one for all after that."""
    lines, names = [], []
    colours = [colour for colour in report.PALETTE if colour != "#000000"]
    styles = [(colour, dash) for dash in ("-", "--") for colour in colours]
    if len(curves) <= len(styles):
        for (name, points), (colour, dash) in zip(curves.items(), styles, strict=False):
            lines += axes.plot(*points.T, "o" if len(points) == 1 else dash, color=colour)
            names.append(shortened(name, _LONGEST_NAME))
    else:
        bundle = LineCollection(list(curves.values()), color=report.BLUE, alpha=0.4, linewidth=0.8)
        lines, names = [axes.add_collection(bundle)], [f"each of {len(curves)} samples"]
        axes.autoscale()
    if pooled is not None:
        lines += axes.plot(*pooled.T, color="black", marker="o", markersize=3)
        names.append("all samples pooled")
    if lines:
        axes.figure.legend(lines, names, loc="outside right upper")


def _log_counts(axes: Any, which: str, most: float) -> None:
    report.log_axis(axes, which)
    axes.set(**{f"{which}lim": (0.8, max(12, 1.3 * most))})


def _by_distance(richness: pl.DataFrame, is_sample: pl.Expr) -> Plot:
    # mothur labels the level of identical reads `unique`.
    distance = pl.col("level").replace("unique", "0").cast(pl.Float64, strict=False)
    table = (
        richness.with_columns(distance=distance).drop_nulls("distance").filter(pl.col("otus") > 0)
    )
    curves = _curves(table.filter(is_sample), "distance", "otus")
    pooled = table.filter(~is_sample).select("distance", "otus").to_numpy()
    figure = report.new_figure()
    axes = figure.subplots()
    _draw_curves(axes, curves, pooled if len(curves) > 1 else None)
    _log_counts(axes, "y", pooled[:, 1].max(initial=1))
    axes.set(xlabel="Distance", ylabel="OTUs")
    caption = "The steep fall at small distances is mostly sequencing errors joining their source."
    return Plot("otus-by-distance", "OTUs against distance", caption, figure)


def _sample_rows(names: Sequence[str], columns: int) -> tuple[Any, Any]:
    """A figure with a row for each sample, named if there is room."""
    height = 1.3 + 0.2 * len(names) if len(names) <= _MOST_NAMED else 7
    figure = report.new_figure(height=height)
    panels = figure.subplots(1, columns, sharey=True, squeeze=False)[0]
    panels[0].set_ylim(len(names) + 0.7, 0.3)
    if len(names) <= _MOST_NAMED:
        panels[0].set_yticks(
            range(1, len(names) + 1), [shortened(name, _LONGEST_NAME) for name in names]
        )
    else:
        panels[0].set_ylabel("Sample, numbered as in the table below")
    for axes in panels:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    return figure, panels


def _estimates(samples: pl.DataFrame, at: str) -> Plot:
    figure, panels = _sample_rows(samples["sample"].to_list(), 2)
    rows, size = np.arange(1, len(samples) + 1), 4 if len(samples) <= _MOST_NAMED else 1.5
    for axes, key, title in zip(panels, ("chao1", "ace"), ("Chao1", "ACE"), strict=True):
        low, high = samples[f"{key}_low"].to_numpy(), samples[f"{key}_high"].to_numpy()
        axes.hlines(rows, low, high, color=report.SKY, linewidth=size / 2, label="95% interval")
        axes.plot(samples[key], rows, "o", color=report.BLUE, markersize=size, label="estimate")
        axes.plot(samples["otus"], rows, "x", color=report.VERMILION, markersize=size, label="seen")
        axes.set(xlabel=f"OTUs by {title}", xlim=(0, 1.05 * max(2, axes.get_xlim()[1])))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    caption = "Both estimate the least number of OTUs, seen or not. An undefined one is left out."
    return Plot("richness", f"Estimated richness{at}", caption, figure)


def _rarefaction(curves: Curves, at: str) -> Plot:
    figure = report.new_figure()
    axes = figure.subplots()
    _draw_curves(axes, curves)
    axes.set(xlabel="Reads drawn", ylabel="OTUs expected", xlim=0, ylim=0)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(6, integer=True))
        axis.set_major_formatter("{x:,.0f}")
    caption = "A curve that still climbs at its end would gain OTUs from more reads."
    return Plot("rarefaction", f"Rarefaction{at}", caption, figure)


def _rank_abundance(names: pl.Series, counts: np.ndarray, at: str) -> Plot:
    curves = {}
    for name, column in zip(names, counts.astype(float).T, strict=True):
        if len(reads := np.sort(column[column > 0])[::-1]):
            # The ends of each run of equal counts are enough to draw it.
            corners = (np.diff(reads, prepend=0) != 0) | (np.diff(reads, append=0) != 0)
            curves[name] = np.column_stack([np.flatnonzero(corners) + 1, reads[corners]])
    figure = report.new_figure()
    axes = figure.subplots()
    _draw_curves(axes, curves)
    for which, most in zip("xy", np.concatenate(list(curves.values())).max(axis=0), strict=True):
        _log_counts(axes, which, most)
    axes.set(xlabel="Rank of OTU in its sample", ylabel="Reads")
    caption = "A flatter curve is a more even community."
    return Plot("rank-abundance", f"Rank abundance{at}", caption, figure)


def _fates(fates: dict[str, dict[str, Any]]) -> Plot:
    figure, (axes,) = _sample_rows(list(fates), 1)
    counts = pl.DataFrame([{"kept": fate["kept"], **fate["dropped"]} for fate in fates.values()])
    rows, left = np.arange(1, len(fates) + 1), np.zeros(len(fates))
    # Three points a bar, the last a break, so that one polygon draws them all.
    edges = (rows[:, None] + [-0.4, 0.4, np.nan]).ravel()
    for column, colour in zip(counts, report.PALETTE, strict=False):
        if column.sum():
            right, label = left + column.to_numpy(), column.name.replace("_", " ")
            axes.fill_betweenx(
                edges, left.repeat(3), right.repeat(3), color=colour, lw=0, label=label
            )
            left = right
    axes.set(xlabel="Reads", xlim=0)
    figure.legend(loc="outside upper center", ncols=4)
    caption = "A dropped read is counted under the first filter that it failed."
    return Plot("reads", "Reads kept and dropped", caption, figure)


def _table(main: pl.DataFrame, at: str) -> Table:
    formats = dict.fromkeys(["reads", "otus", "singletons", "chao1", "ace"], ",.0f")
    formats |= dict.fromkeys(["coverage", "shannon", "simpson"], ".3f")
    rows = [
        [
            number if number < len(main) else "",
            row["sample"],
            *(
                None if row[key] is None else format(row[key], form)
                for key, form in formats.items()
            ),
        ]
        for number, row in enumerate(main.to_dicts(), 1)
        if number <= _MOST_IN_TABLE or number == len(main)
    ]
    header = [
        "",
        "sample",
        "reads",
        "OTUs",
        "singletons",
        "Chao1",
        "ACE",
        "coverage",
        "Shannon",
        "Simpson",
    ]
    return Table(f"Samples{at}", "richness.tsv has every sample at every level.", header, rows)
