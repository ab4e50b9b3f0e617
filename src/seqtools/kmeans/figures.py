"""The report of a result: the heatmap, each cluster's profile, and the sweep."""

import csv
import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from seqtools import report
from seqtools.errors import InputError
from seqtools.kmeans.wording import findings
from seqtools.tables import read_table
from seqtools.wording import shortened

_MOST_CLUSTERS = 500
_CITATIONS = [
    "Ichikawa K, Morishita S (2014). A simple but powerful heuristic method for accelerating "
    "k-means clustering of large-scale data in life science. IEEE/ACM Transactions on "
    "Computational Biology and Bioinformatics. doi:10.1109/TCBB.2014.2306200",
    "Bradley PS, Fayyad UM (1998). Refining initial points for k-means clustering. Proceedings of "
    "the 15th International Conference on Machine Learning.",
    "Rousseeuw PJ (1987). Silhouettes: a graphical aid to the interpretation and validation of "
    "cluster analysis. Journal of Computational and Applied Mathematics 20:53-65.",
]


def describe(folder: Path, summary: dict[str, Any]) -> report.Report:
    recipe = summary["recipe"]
    names = list(dict.fromkeys(recipe["groups"])) if recipe["groups"] else recipe["columns"]
    quality = read_table(folder / "quality.tsv")
    sections: list[Any] = []
    if summary["assigned"]:
        sections += [_heatmap(folder, names), _profiles(folder, names, quality["size"].to_numpy())]
    if summary["sweep"]:
        sections.append(_sweep(summary["sweep"], summary["k"]))
    sections.append(_quality(quality))
    scale = {"log": "log2(value + 1)", "log-cpm": "log2(CPM + 1)"}.get(recipe["transform"])
    method = "Spearman" if recipe["spearman"] else "Pearson"
    basis = f"Rows were compared by {method} correlation over {len(names):,} columns"
    basis += f", as {scale}." if scale else ", with no transform."
    return report.Report("k-means clusters", [*findings(summary), basis], sections, _CITATIONS)


def _spaced(count: int, most: int) -> NDArray[np.int64]:
    return np.arange(0, count, math.ceil(count / most))


def _heatmap(folder: Path, names: list[str]) -> report.Plot:
    path = folder / "heatmap.tsv"
    # Read by position: the columns' names may repeat, or be `cluster`.
    with path.open(encoding="utf-8", newline="") as file:
        try:
            bands = np.array(list(csv.reader(file, delimiter="\t"))[1:], float)
            clusters, ends = bands[:, 0].astype(int), np.cumsum(bands[:, 1])
        except (ValueError, IndexError, csv.Error):
            raise InputError(path, "is not the table that seqtools wrote") from None
    total = ends[-1]
    image = bands[np.searchsorted(ends, (np.arange(1000) + 0.5) * total / 1000), 2:]
    limit = max(0.5, round(float(np.quantile(np.abs(image), 0.99)), 1))
    figure = report.new_figure(7.5, 7.5)
    axes = figure.subplots()
    drawn = axes.imshow(
        image,
        cmap=colormaps["RdBu_r"].resampled(21),
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, len(names) - 0.5, total, 0),
    )
    is_last = np.diff(clusters, append=-1) != 0
    bottoms = ends[is_last]
    if len(bottoms) <= 60:
        axes.hlines(bottoms[:-1], -0.5, len(names) - 0.5, color="black", linewidth=0.6)
    ticks: dict[float, str] = {}
    previous = -total
    for cluster, middle in zip(
        clusters[is_last], bottoms - np.diff(bottoms, prepend=0) / 2, strict=True
    ):
        if middle - previous >= total / 42:
            ticks[middle], previous = str(cluster), middle
    axes.set_yticks(list(ticks), ticks.values())
    shown = _spaced(len(names), 40)
    axes.set_xticks(shown, [shortened(names[i], 26) for i in shown], rotation=90, fontsize=8)
    axes.set(xlabel="Column", ylabel=f"Cluster ({total:,.0f} rows)")
    figure.colorbar(drawn, label="z-score within the row", shrink=0.4, extend="both")
    caption = "Rows in cluster order, the best-fitting of each cluster first."
    if len(bands) < total:
        caption += " Each line is the mean of neighbouring rows of one cluster."
    if image.shape[1] < len(names):
        caption += " Neighbouring columns are averaged."
    return report.Plot("heatmap", "Heatmap", caption, figure)


def _profiles(folder: Path, names: list[str], sizes: NDArray) -> report.Plot:
    table = read_table(folder / "profiles.tsv", columns=["cluster", "mean", "sd"])
    if len(table) % len(names) or not len(table):
        raise InputError(folder / "profiles.tsv", "is not the table that seqtools wrote")
    clusters, means, spreads = (
        table[name].to_numpy().reshape(-1, len(names))[:_MOST_CLUSTERS] for name in table.columns
    )
    count = len(clusters)
    across = min(count, 3 if count <= 9 else 4 if count <= 24 else 6 if count <= 72 else 12)
    firsts = _spaced(len(names), min(300, 900 // across, 15_000 // count))
    widths = np.diff(firsts, append=len(names))
    means, spreads = (np.add.reduceat(each, firsts, axis=1) / widths for each in (means, spreads))
    title = "{}" if across > 6 else "{} (n = {:,.0f})"
    titles = [title.format(number, sizes[number - 1]) for number in clusters[:, 0].astype(int)]
    figure = _panels(titles, across, names, firsts + (widths - 1) / 2, means, spreads)
    caption = "Each cluster's mean profile (line), and one standard deviation of its rows (band)."
    if widths.max() > 1:
        caption += " Neighbouring columns are averaged."
    if count * len(names) < len(table):
        caption += f" The first {count} clusters are drawn; profiles.tsv has all."
    return report.Plot("profiles", "Cluster profiles", caption, figure)


def _panels(
    titles: list[str],
    across: int,
    names: list[str],
    columns: NDArray,
    means: NDArray,
    spreads: NDArray,
) -> Any:
    """Draw all panels in one pair of axes, since 500 axes would take a minute."""
    down, small = math.ceil(len(titles) / across), across > 6
    limit = math.ceil(2 * max(np.quantile(np.abs(means) + spreads, 0.98 if small else 1), 1)) / 2

    # A panel is a unit square, less its margins and the strip for its title.
    def x_of(column: Any, panel: Any) -> Any:
        return panel % across + 0.04 + 0.86 * column / (len(names) - 1)

    def y_of(score: Any, panel: Any) -> Any:
        return 0.41 + 0.34 * np.clip(score / limit, -1.1, 1.1) - panel // across

    panels = np.arange(len(titles))[:, None]
    x = x_of(columns, panels)
    low, mean, high = (np.dstack([x, y_of(means + side * spreads, panels)]) for side in (-1, 0, 1))
    zero = np.dstack([x[:, [0, -1]], y_of(np.zeros((len(titles), 2)), panels)])
    width, height, font = (9, 0.42, 6) if small else (7.5, 5.5 / max(across, 3), 8)
    figure = report.new_figure(width, 1.3 + down * height)
    axes = figure.subplots()
    band = np.concatenate([low, high[:, ::-1]], axis=1)
    # Smoothed edges would make the picture of 500 panels three times as large.
    for shapes in (
        PolyCollection(list(band), facecolor="#BBDFF5", linewidth=0, antialiased=not small),
        LineCollection(list(zero), color=report.GREY, linewidth=0.4, antialiased=False),
        LineCollection(list(mean), color=report.BLUE, linewidth=font / 8, antialiased=not small),
    ):
        axes.add_collection(shapes)
    for panel, title in enumerate(titles):
        axes.text(x_of(0, panel), 0.79 - panel // across, title, size=font, in_layout=False)
    shown = _spaced(len(names), 40 // across)
    labels = [shortened(names[i], 20) for i in shown] * across
    axes.set_xticks(x_of(shown, panels[:across]).ravel(), labels, rotation=90, fontsize=font)
    levels = np.array([0] if small else [-limit, 0, limit])
    labels = [f"{level:g}" for level in levels] * down
    axes.set_yticks(y_of(levels, panels[::across]).ravel(), labels, fontsize=font)
    scale = f"z-score, from -{limit:g} to {limit:g} in each panel" if small else "z-score"
    axes.set(xlim=(0, across), ylim=(1 - down, 1), xlabel="Column", ylabel=scale)
    axes.spines[:].set_visible(False)
    return figure


def _sweep(trials: list[dict[str, Any]], chosen: int) -> report.Plot:
    figure = report.new_figure(7.5, 2.9)
    titles = {
        "silhouette": "Mean silhouette",
        "mean_correlation": "Mean correlation with centroid",
        "stability": "Stability (adjusted Rand index)",
    }
    if trials[0]["stability"] is None:
        del titles["stability"]
    for axes, (name, title) in zip(figure.subplots(1, len(titles)), titles.items(), strict=True):
        numbers = np.array([trial[name] for trial in trials], float)
        axes.plot([trial["k"] for trial in trials], numbers, marker="o", markersize=3)
        axes.axvline(chosen, color=report.VERMILION, linestyle="--", linewidth=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set(xlabel="Number of clusters, k", ylabel=title)
        if name == "stability":
            axes.set_ylim(min(0, numbers.min()), 1.05)
    caption = (
        f"The dashed line marks k = {chosen}, which has the highest silhouette. The mean "
        "correlation rises with k whatever the data, so it cannot choose."
    )
    return report.Plot("sweep", "Choice of k", caption, figure)


def _quality(quality: Any) -> report.Table:
    measures = [name for name in quality.columns[2:] if quality[name].count()]
    rows = [
        [int(cluster), f"{size:,.0f}", *(None if n is None else f"{n:.3f}" for n in numbers)]
        for cluster, size, *numbers in quality.select("cluster", "size", *measures)
        .head(_MOST_CLUSTERS)
        .rows()
    ]
    caption = "A silhouette near 0 marks a cluster that runs into its neighbours."
    if len(rows) < len(quality):
        caption += f" These are the first {len(rows)}; quality.tsv has all."
    header = ["cluster", "rows", *(name.replace("_", " ") for name in measures)]
    return report.Table("Clusters", caption, header, rows)
