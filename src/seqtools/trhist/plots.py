"""The figures of the reports. Cases are vermilion and controls are blue."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from seqtools.report import BLUE, GREY, ORANGE, VERMILION, log_axis, new_figure
from seqtools.trhist.motifs import label
from seqtools.trhist.settings import LONG_REPEAT
from seqtools.wording import counted, shortened

_COLOURS = {"control": BLUE, "case": VERMILION}
_BINS = 30
_LONGEST_LABEL = 26


def _groups(samples: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    groups = {group: [s for s in samples if s["group"] == group] for group in _COLOURS}
    return {group: members for group, members in groups.items() if members}


def _add_legend(figure: Figure, samples: list[dict[str, Any]], **style: Any) -> None:
    if len(samples) > 1:
        handles = [
            Line2D([], [], color=_COLOURS[group], label=counted(len(members), group), **style)
            for group, members in reversed(_groups(samples).items())
        ]
        figure.legend(handles=handles, loc="outside upper right", ncols=2)


def length_histograms(
    motifs: list[str], histogram: pl.DataFrame, samples: list[dict[str, Any]]
) -> Figure:
    columns = min(len(motifs), 3)
    rows = -(-len(motifs) // columns)
    figure = new_figure(7.5, 0.9 + 1.4 * rows)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    histogram = histogram.filter(pl.col("motif").is_in(motifs))
    lengths = histogram["length"].to_numpy()
    # Whole bases a bin, counted down from the longest, so that the peak is in a bin of its own.
    width = -(-(lengths.max() - lengths.min() + 1) // _BINS)
    edges = np.arange(lengths.max() + 0.5, lengths.min() - width, -width)[::-1]
    parts = histogram.partition_by("motif", "sample", as_dict=True)
    floor = 0.5e6 / max(sample["reads"] for sample in samples)
    top = 70 * floor  # room for two labelled ticks
    for axes, motif in zip(grid, motifs, strict=False):
        for group, members in _groups(samples).items():
            lines = []
            for sample in (s for s in members if (motif, s["name"]) in parts):
                own = parts[motif, sample["name"]]
                counts, _ = np.histogram(own["length"], edges, weights=own["count"])
                rates = np.maximum(counts * 1e6 / sample["reads"], floor / 2)
                steps = np.pad(rates.repeat(2), 1, constant_values=floor / 2)
                lines.append(np.column_stack([edges.repeat(2), steps]))
                top = max(top, rates.max())
            alpha = max(0.15, 1 / np.sqrt(len(members)))
            axes.add_collection(LineCollection(lines, color=_COLOURS[group], lw=1, alpha=alpha))
        axes.set_title(shortened(label(motif), _LONGEST_LABEL), fontsize=9)
        axes.tick_params(labelbottom=True)
    log_axis(grid[0], "y")
    grid[0].minorticks_off()
    grid[0].set(xlim=(edges[0] - width, edges[-1] + width), ylim=(floor, 1.5 * top))
    for axes in grid[len(motifs) :]:
        axes.remove()
    figure.supxlabel("Repeat length in the read (bases)", fontsize=9)
    figure.supylabel("Repeats per million reads", fontsize=9)
    _add_legend(figure, samples)
    return figure


def full_reads(motifs: list[str], table: pl.DataFrame, samples: list[dict[str, Any]]) -> Figure:
    figure = new_figure(7.5, 1.1 + 0.26 * len(motifs))
    axes = figure.subplots()
    table = table.filter(pl.col("motif").is_in(motifs))
    for group, members in _groups(samples).items():
        rows = table.filter(pl.col("sample").is_in([sample["name"] for sample in members]))
        heights = rows["motif"].replace_strict(motifs, range(len(motifs))).to_numpy()
        shift = (0.15 if group == "control" else -0.15) * (len(_groups(samples)) > 1)
        axes.scatter(
            rows["full_per_million"], heights + shift, 20, _COLOURS[group], alpha=0.7, lw=0
        )
    # Linear near zero, since the absence of a motif from the controls is the point.
    least = 10 ** np.floor(np.log10(1e6 / max(sample["reads"] for sample in samples)))
    most = table["full_per_million"].to_numpy().max()
    axes.set_xscale("symlog", linthresh=least, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.set_xticks([0, *least * 10 ** np.arange(np.log10(2 * most / least))])
    axes.set_yticks(
        range(len(motifs)), [shortened(label(motif), _LONGEST_LABEL) for motif in motifs]
    )
    axes.set(xlim=(-least / 4, 2 * most), ylim=(len(motifs) - 0.5, -0.5))
    axes.set(xlabel="Full reads per million reads", ylabel="Motif")
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    _add_legend(figure, samples, marker="o", linestyle="")
    return figure


def call_distribution(call: dict[str, Any], reads: pl.DataFrame, controls: list[str]) -> Figure:
    figure = Figure(figsize=(7.5, 2.3))
    # A layout engine would take as long as all the rest, for a dozen calls.
    figure.subplots_adjust(left=0.08, right=0.99, bottom=0.2, top=0.88, wspace=0.08)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    longest = max(reads["length"].to_numpy().max(), LONG_REPEAT + 20)
    width = -(-(longest - LONG_REPEAT + 1) // 50)
    edges = np.arange(longest + 0.5, LONG_REPEAT - width, -width)[::-1]
    titles = (
        shortened(call["sample"], _LONGEST_LABEL),
        f"Mean of {counted(len(controls), 'control')}",
    )
    for axes, names, title, colour in zip(
        panels, ([call["sample"]], controls), titles, (VERMILION, BLUE), strict=True
    ):
        own = reads.filter(pl.col("sample").is_in(names))
        every, partial = (
            np.histogram(part["length"], edges, weights=part["count"])[0] / len(names)
            for part in (own, own.filter(full=0))
        )
        axes.stairs(partial, edges, fill=True, color=colour)
        if (every > partial).any():
            axes.stairs(every, edges, baseline=partial, fill=True, color=ORANGE, label="full reads")
        if call["baseline"] is not None and call["baseline"] < longest:
            axes.axvline(call["baseline"], color=GREY, lw=1, linestyle="--", label="baseline")
        if own.is_empty():
            axes.text(0.5, 0.3, "No long repeat here", transform=axes.transAxes, ha="center")
        axes.set(title=title, xlabel="Repeat length in the read (bases)")
    panels[0].set_ylabel("Reads")
    panels[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    handles, labels = panels[0].get_legend_handles_labels()
    panels[1].legend(
        handles, labels, loc="upper right", frameon=True, edgecolor="white", framealpha=1
    )
    return figure
