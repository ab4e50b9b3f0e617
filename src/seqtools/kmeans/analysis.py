"""One run of the command: read, prepare, cluster, and write a result folder."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from seqtools.errors import InputError
from seqtools.files import display_name
from seqtools.kmeans import export, saved
from seqtools.kmeans.clustering import (
    Clustering,
    Sweep,
    assign_profiles,
    by_row,
    find_clusters,
    sweep_k,
)
from seqtools.kmeans.libraries import are_counts
from seqtools.kmeans.profiles import Flaw
from seqtools.kmeans.quality import silhouettes
from seqtools.kmeans.reading.matrix import read_matrix
from seqtools.kmeans.reading.table import DEEPTOOLS, Table
from seqtools.kmeans.settings import STARTS, Job
from seqtools.kmeans.transform import Prepared, prepare, read_groups, transposed
from seqtools.kmeans.wording import findings, listed
from seqtools.parallel import Workers

log = logging.getLogger(__name__)


def analyse(job: Job, folder: Path, threads: int | None) -> dict[str, Any]:
    """Write the tables into `folder`, and return the summary."""
    source = job.assign or (None if job.init in STARTS else job.init)
    given = saved.read_centroids(source) if source else None
    try:
        with Workers(threads) as workers:
            prepared, reading = _read_and_prepare(job, given, workers)
            centroids = None
            if source and given:
                order = saved.match_columns(given.columns, prepared.table.columns, source)
                centroids = given.values[:, order]
            result, sweep = _cluster(job, prepared, centroids, workers)
            summary = _write(job, folder, prepared, result, sweep, workers)
    except InputError as error:
        if error.path is not None:
            raise
        raise InputError(display_name(job.matrix), error.problem, place=error.place) from None
    summary = {"parameters": _parameters(job, result), "table": reading, **summary}
    for finding in findings(summary):
        log.info("%s", finding)
    if not result.converged:
        log.warning("stopped after %d iterations, while rows were still moving", result.iterations)
    return summary


def _read_and_prepare(
    job: Job, given: Table | None, workers: Workers
) -> tuple[Prepared, dict[str, Any]]:
    table = read_matrix(
        job.matrix, columns=job.columns, sheet=job.sheet, header=job.header, threads=workers.threads
    )
    reading = _describe(table, job.matrix)
    if job.preparation.transpose:
        table = transposed(table)
    if job.assign and given and (earlier := saved.read_earlier(job.assign)):
        prepared = _prepare_as_earlier(job, table, earlier, given.values, workers)
    else:
        guessed = job.preparation.transform == "auto"
        if job.assign and guessed:
            log.warning("no summary.json beside %s says how its rows were transformed", job.assign)
        groups = read_groups(job.replicates, table.columns) if job.replicates else None
        prepared = prepare(table, job.preparation, workers, groups=groups)
        _tell_preparation(prepared, job.preparation.transpose, guessed=guessed)
    return prepared, {**reading, "infinite_values": prepared.infinite_values}


def _prepare_as_earlier(
    job: Job, table: Table, earlier: saved.Earlier, centroids: np.ndarray, workers: Workers
) -> Prepared:
    """Follow the saved recipe, in all that the options do not state."""
    recipe, settings = earlier.recipe, job.preparation
    if not job.replicates or sorted(table.columns) == sorted(recipe.columns):
        table = _in_order(table, recipe.columns, str(job.assign))
    groups = read_groups(job.replicates, table.columns) if job.replicates else recipe.groups
    normalised, sizes = recipe.transform == "log-cpm", None
    if follows := settings.transform == "auto":
        if earlier.guessed and are_counts(table) != normalised:
            log.warning(
                "%s, but it gets the saved transform, %s; --transform chooses another",
                "this table holds no counts" if normalised else "this table holds counts",
                recipe.transform,
            )
        settings = replace(settings, transform=recipe.transform)
    if settings.transform == "log-cpm":
        sizes = saved.library_sizes(table, earlier, centroids, workers, presume_same=follows)
    prepared = prepare(
        table,
        replace(settings, spearman=settings.spearman or recipe.spearman),
        workers,
        groups=groups,
        library_sizes=sizes,
        samples_in_rows=recipe.library_sizes is None if normalised else None,
    )
    _tell_preparation(prepared, settings.transpose, saved_sizes=sizes is not None)
    return prepared


def _in_order(table: Table, columns: Sequence[str], source: str) -> Table:
    order = saved.match_columns(table.columns, columns, source)
    values = table.values if order == sorted(order) else table.values.take(order, axis=1)
    return replace(table, values=values, columns=list(columns))


def _describe(table: Table, path: str) -> dict[str, Any]:
    """Say what was taken for ids, data and annotation."""
    rows, columns = table.values.shape
    annotations = [name for name, _ in table.annotations]
    remarks = "".join(f"; {remark}" for remark in table.remarks)
    log.info("Read %s: %s with %s rows%s", display_name(path), table.layout, f"{rows:,}", remarks)
    log.info("  ids: %s", table.id_column or "none, so the rows are numbered")
    log.info("  data: %s columns: %s", f"{columns:,}", listed(table.columns, 5))
    log.info("  annotation: %s", listed(annotations, 12) or "none")
    return {
        "layout": table.layout,
        "id_column": table.id_column,
        "data_columns": columns,
        "annotation_columns": annotations,
        "remarks": table.remarks,
    }


def _tell_preparation(
    prepared: Prepared, transpose: bool, *, guessed: bool = False, saved_sizes: bool = False
) -> None:
    recipe = prepared.recipe
    if prepared.infinite_values:
        log.warning("%s infinite values count as missing", f"{prepared.infinite_values:,}")
    if recipe.transform == "log-cpm":
        why = "The values are counts: took" if guessed else "Took"
        sizes = ", with the saved library sizes" if saved_sizes else ""
        undo = "; --transform none keeps them as they are" if guessed else ""
        in_rows = recipe.library_sizes is None
        side = f" (the file's {'columns' if in_rows == transpose else 'rows'})"
        side *= in_rows or transpose
        log.info("%s log2(CPM + 1) of each sample%s%s%s", why, side, sizes, undo)
        sizes_by_column = zip(recipe.columns, recipe.library_sizes or (), strict=False)
        if empty := [column for column, size in sizes_by_column if size == 0]:
            log.warning("samples with no counts are treated as missing: %s", listed(empty, 5))
    elif recipe.transform == "log":
        log.info("Took log2(value + 1)")
    if recipe.groups:
        log.info("Averaged the replicates into %d groups", len(prepared.table.columns))


def _cluster(
    job: Job, prepared: Prepared, centroids: np.ndarray | None, workers: Workers
) -> tuple[Clustering, Sweep | None]:
    profiles = prepared.profiles
    if centroids is not None and job.assign:
        return assign_profiles(profiles, centroids, workers), None
    if centroids is not None:
        k = job.ks[0] if job.ks else len(centroids)
        return find_clusters(profiles, k, centroids, job.search, workers), None
    if len(job.ks) == 1:
        return find_clusters(profiles, job.ks[0], job.init, job.search, workers), None
    sweep = sweep_k(profiles, job.ks, job.init, job.search, workers)
    return sweep.best, sweep


def _write(
    job: Job,
    folder: Path,
    prepared: Prepared,
    result: Clustering,
    sweep: Sweep | None,
    workers: Workers,
) -> dict[str, Any]:
    table, profiles, flaws = prepared.table, prepared.profiles, prepared.flaws
    if job.min_correlation is not None:
        poor = result.correlations < job.min_correlation
        flaws = np.where(poor, Flaw.LOW_CORRELATION, flaws)
        result = replace(result, labels=np.where(poor, -1, result.labels))
    widths = by_row(profiles, silhouettes(profiles, result.labels[profiles.rows], workers))
    export.write_clusters(folder / saved.CLUSTERS, table, result, flaws)
    export.write_centroids(folder / saved.CENTROIDS, table.columns, result.centroids)
    export.write_quality(folder / "quality.tsv", result, widths)
    export.write_profiles(folder, prepared, result, workers)
    if sweep:
        export.write_sweep(folder / "sweep.tsv", sweep)
    if table.layout == DEEPTOOLS and table.annotations:
        export.write_beds(folder, table, result)
    if job.treeview:
        export.write_treeview(folder, table, result)
    counts = np.bincount(flaws, minlength=len(Flaw)).tolist()
    assigned = result.labels >= 0
    return {
        "rows": len(flaws),
        "assigned": counts[Flaw.NONE],
        "unassigned": {flaw.name.lower(): counts[flaw] for flaw in Flaw if flaw and counts[flaw]},
        "columns": len(table.columns),
        "k": result.k,
        "iterations": result.iterations,
        "converged": result.converged,
        "share_pruned": result.pruned,
        "mean_correlation": result.mean_correlation if assigned.any() else None,
        "silhouette": _mean_or_none(widths[assigned]),
        "stability": result.stability,
        "sweep": [asdict(trial) for trial in sweep.trials] if sweep else None,
        "recipe": asdict(prepared.recipe),
    }


def _mean_or_none(numbers: np.ndarray) -> float | None:
    return round(float(numbers.mean()), 12) if len(numbers) and np.isfinite(numbers[0]) else None


def _parameters(job: Job, result: Clustering) -> dict[str, Any]:
    parameters = asdict(job)
    del parameters["matrix"]
    ks = parameters.pop("ks")
    nested = parameters.pop("preparation") | parameters.pop("search")
    return {"k": ks if len(ks) > 1 else result.k, **parameters, **nested}
