"""Times k-means beside its peers: `python benchmarks/kmeans.py SECTION [MATRIX...]`."""

import statistics
import sys
import warnings
from functools import partial

import numpy as np
from kmeans_data import as_text, public, simulate
from threadpoolctl import threadpool_limits
from timing import (
    ROOT,
    SCRATCH,
    SEQTOOLS,
    call_cost,
    command_cost,
    in_turns,
    print_header,
    print_row,
)

from seqtools import kmeans
from seqtools.results import read_summary

MATRICES = {
    "noise-10": partial(simulate, "noise", 50_000, 10),
    "spellman": partial(public, "spellman_alpha.tsv.gz"),
    "peaks": partial(public, "deeptools_peaks.mat.gz"),
    "planted-60": partial(simulate, "planted", 20_000, 60),
    "leukemia": partial(public, "all_leukemia.tsv.gz"),
    "hsmm": partial(public, "hsmm_fpkm.tsv.gz"),
    "smooth-500": partial(simulate, "smooth", 20_000, 500),
    "noise-1000": partial(simulate, "noise", 10_000, 1000),
    "planted-2001": partial(simulate, "planted", 10_000, 2001),
    "smooth-2001": partial(simulate, "smooth", 10_000, 2001),
}


def quickest(function) -> float:
    """CPU seconds; short calls are repeated."""
    first = call_cost(function).cpu
    return first if first > 0.5 else min(first, call_cost(function, 2).cpu)


def peers(names: list[str]) -> None:
    """From the same centroids, for the iterations that seqtools needs to converge.

    The peers get float32 rows that are standardised already; seqtools is timed from raw rows.
    """
    import faiss
    from sklearn.cluster import KMeans

    def scikit(algorithm):
        KMeans(k, init=start, n_init=1, max_iter=iterations, tol=0, algorithm=algorithm).fit(unit)

    def spherical():
        options = {"max_points_per_centroid": len(unit), "min_points_per_centroid": 1}
        model = faiss.Kmeans(unit.shape[1], k, niter=iterations, spherical=True, **options)
        model.train(unit, init_centroids=start)

    print_header(
        *("matrix", "shape", "k", "iterations", "pruned", "seqtools ms", "--no-prune"),
        *("Lloyd", "Elkan", "faiss", "against the fastest"),
    )
    ratios = []
    for name in names or MATRICES:
        values = MATRICES[name]()
        unit = values - values.mean(axis=1, keepdims=True)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True)
        for k in 10, 100, 500:
            start = unit[np.random.default_rng(k).choice(len(unit), k, replace=False)]
            ours = partial(kmeans.cluster, values, k, init=start, threads=1)
            result = ours()
            iterations = result.iterations
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                own, unpruned = quickest(ours), quickest(partial(ours, prune=False))
                others = [
                    quickest(peer)
                    for peer in (partial(scikit, "lloyd"), partial(scikit, "elkan"), spherical)
                ]
            ratios.append(min(others) / own)
            print_row(
                *(name, "{:,} x {:,}".format(*values.shape), k, iterations, f"{result.pruned:.0%}"),
                *(f"{1000 * seconds:,.0f}" for seconds in (own, unpruned, *others)),
                f"{ratios[-1]:.1f}x",
            )
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, lowest {min(ratios):.1f}x")


def run(table, k, *options, threads=1):
    words = "kmeans", table, "-k", k, "-o", SCRATCH / "kmeans-result", "--force", "-t", threads
    return command_cost(SEQTOOLS, *words, *options)


def command(names: list[str]) -> None:
    """The whole command with its defaults, from text, against the usual script."""
    cases = {
        "planted": ("planted", 20_000, 60, 50),
        "noise": ("noise", 20_000, 60, 50),
        "wide": ("smooth", 50_000, 2001, 10),
    }
    print_header("table", "k", "seqtools CPU s", "MB", "script CPU s", "MB", "ratio")
    for kind, rows, columns, k in map(cases.get, names or cases):
        table = as_text(kind, rows, columns)
        script = ROOT / "benchmarks" / "kmeans_script.py"
        out = SCRATCH / "kmeans-script.tsv"
        ours, theirs = in_turns(
            partial(run, table, k), partial(command_cost, sys.executable, script, table, k, out)
        )
        print_row(
            *(f"{kind}, {rows:,} x {columns:,}", k, f"{ours.cpu:.2f}", f"{ours.megabytes:,.0f}"),
            *(f"{theirs.cpu:.2f}", f"{theirs.megabytes:,.0f}", f"{theirs.cpu / ours.cpu:.1f}x"),
        )


def threads(names: list[str]) -> None:
    """Wall time on one and two threads."""
    print_header("work", "1 thread, s", "2 threads, s", "ratio")
    for name in names or ("api", "command"):
        for kind, rows, columns, k in (
            ("planted", 300_000, 50, 500),
            ("smooth", 50_000, 2001, 100),
            ("planted", 1_000_000, 50, 1000),
        ):
            if name == "api":
                call = partial(kmeans.cluster, simulate(kind, rows, columns), k)
                runs = [partial(call_cost, partial(call, threads=n)) for n in (1, 2)]
            else:
                table = as_text(kind, rows, columns)
                runs = [partial(run, table, k, threads=n) for n in (1, 2)]
            one, two = (cost.wall for cost in in_turns(*runs))
            work = f"{name}: {kind}, {rows:,} x {columns:,}, k = {k}"
            print_row(work, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x")


def scale(names: list[str]) -> None:
    """The command at a usual size and at ten times that, and with a million rows."""
    cases = {
        "tenfold": [("planted", 20_000, 60, 50), ("planted", 200_000, 60, 50)],
        "million": [("planted", 100_000, 50, 1000), ("planted", 1_000_000, 50, 1000)],
    }
    print_header("table", "k", "iterations", "CPU s", "MB")
    for name in names or cases:
        for kind, rows, columns, k in cases[name]:
            cost = run(as_text(kind, rows, columns), k)
            iterations = read_summary(SCRATCH / "kmeans-result")["iterations"]
            table = f"{kind}, {rows:,} x {columns:,}"
            print_row(table, k, iterations, f"{cost.cpu:.2f}", f"{cost.megabytes:,.0f}")


if __name__ == "__main__":
    sections = {section.__name__: section for section in (peers, command, threads, scale)}
    for section in sys.argv[1:2] or sections:
        sections[section](sys.argv[2:])
