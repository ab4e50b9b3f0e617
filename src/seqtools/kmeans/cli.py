"""`seqtools kmeans`."""

import os
from dataclasses import fields
from typing import Any

import click

from seqtools import options
from seqtools.errors import OptionError
from seqtools.kmeans.settings import (
    STARTS,
    SWEEP_RESTARTS,
    TRANSFORMS,
    Job,
    Preparation,
    Search,
    parse_ks,
)

_WRITES = (
    *("clusters.tsv", "centroids.tsv", "quality.tsv", "profiles.tsv", "heatmap.tsv", "sweep.tsv"),
    *("cluster_[0-9]*.bed", "treeview_K_G*"),
)


@click.command("kmeans")
@click.argument("matrix", type=options.INPUT)
@click.option(
    "-k", metavar="K", help="Number of clusters; or several to choose from, as 2..30 or 5,10,20."
)
@click.option(
    "--columns",
    metavar="LIST",
    multiple=True,
    help="The data columns: names, 'WT_*', FIRST..LAST, or positions as 3-8,11.  "
    "[default: the columns of numbers]",
)
@click.option(
    "--sheet", metavar="NAME", help="Sheet of an Excel file.  [default: the first with a matrix]"
)
@click.option(
    "--header/--no-header",
    default=None,
    help="Whether the first line names the columns.  [default: seen from the file]",
)
@click.option("--transpose", is_flag=True, help="Cluster the file's columns, not its rows.")
@click.option(
    "--transform",
    type=click.Choice(TRANSFORMS, case_sensitive=False),
    default=Preparation.transform,
    help="log is log2(x + 1); auto is log-cpm for a table of counts, and otherwise none.",
)
@click.option(
    "--min-expression",
    type=float,
    metavar="X",
    help="Leave out rows that reach X, in the file's units, in no column.",
)
@click.option("--top-variable", type=int, metavar="N", help="Cluster the N most variable rows.")
@click.option(
    "--replicates",
    type=options.INPUT,
    metavar="SHEET",
    help="Average replicates, by a sample sheet with the columns sample and group.",
)
@click.option("--spearman", is_flag=True, help="Correlate ranks instead of values.")
@click.option(
    "--init",
    default=STARTS[0],
    metavar="START",
    help=f"{', '.join(STARTS)}, or a file laid out as centroids.tsv.",
)
@click.option("--seed", type=int, default=Search.seed, metavar="N", help="Seed of the starts.")
@click.option(
    "--restarts",
    type=int,
    metavar="N",
    help="Keep the best of N starts, and give each row a stability.  "
    f"[default: {Search.restarts}; in a sweep, {SWEEP_RESTARTS}]",
)
@click.option(
    "--max-iterations",
    type=int,
    default=Search.max_iterations,
    metavar="N",
    help="Stop here even if rows still move.",
)
@click.option("--no-prune", is_flag=True, help="Compute every correlation: slower, same result.")
@click.option(
    "--min-correlation",
    type=float,
    metavar="R",
    help="Leave rows unassigned that correlate less than R with their centroid.",
)
@click.option(
    "--assign",
    type=options.INPUT,
    metavar="CENTROIDS",
    help="Label the rows with the centroids.tsv of an earlier result, under its transform.",
)
@click.option("--treeview", is_flag=True, help="Also write CDT and KGG files for TreeView.")
@options.output_options()
def command(
    k: str | None,
    restarts: int | None,
    no_prune: bool,
    output: options.Output,
    threads: int | None,
    **given: Any,
) -> None:
    """Cluster the rows of an expression table by Pearson correlation.

    MATRIX is delimited text (also featureCounts, htseq, salmon, GCT, GEO, PCL, CDT and deepTools
    files), Excel, Parquet or .npy. It may be compressed, or - for standard input.

    \b
    Examples:
      seqtools kmeans expression.tsv -k 12 -o clusters
      seqtools kmeans counts.txt -k 2..30 --top-variable 2000 --report
      seqtools kmeans more_genes.tsv --assign clusters/centroids.tsv
    """
    ks = () if k is None else parse_ks(k)
    if restarts is None:
        restarts = SWEEP_RESTARTS if len(ks) > 1 else Search.restarts
    given |= {"restarts": restarts, "prune": not no_prune}
    preparation, search = (
        {field.name: given.pop(field.name) for field in fields(kind)}
        for kind in (Preparation, Search)
    )
    job = Job(ks=ks, preparation=Preparation(**preparation), search=Search(**search), **given)
    start = None if job.init in STARTS else job.init
    if start and start != "-" and not os.path.exists(start):
        raise OptionError(f"--init {start} is not {', '.join(STARTS)}, or a file")
    inputs = [path for path in (job.matrix, start, job.assign, job.replicates) if path]
    with output.open("kmeans", inputs=inputs, writes=_WRITES) as draft:
        from seqtools.kmeans.analysis import analyse

        draft.summary.update(analyse(job, draft.folder, threads))
