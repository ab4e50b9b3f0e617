"""Starting centroids. Each function returns unit vectors, as k x padded columns."""

from functools import reduce

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from seqtools.jit import kernel
from seqtools.kmeans.coarse import DEPTH, GROUP, TILE, panel_steps, score_panel
from seqtools.kmeans.lloyd import Run, TooFewProfilesError, iterate
from seqtools.kmeans.profiles import Profiles, standardise
from seqtools.kmeans.settings import Search
from seqtools.kmeans.tasks import run_in_pieces
from seqtools.kmeans.vectors import lane
from seqtools.parallel import Workers
from seqtools.simd import convert, load, splat, store

_SUBSAMPLES = 10
# A start need not have converged to be a good one.
_SUBSAMPLE_SEARCH = Search(max_iterations=20)


def random_rows(profiles: Profiles, k: int, random: Generator, workers: Workers) -> NDArray:
    return profiles.exact(random.choice(len(profiles.rows), k, replace=False))


def kmeans_plus_plus(profiles: Profiles, k: int, random: Generator, workers: Workers) -> NDArray:
    """Draw GROUP rows by squared distance to the chosen ones, keep the best, and repeat.

    Distances are those of the 16-bit profiles, so their sums are exact integers.
    """
    coarse, count = profiles.coarse, len(profiles.rows)
    steps = panel_steps(profiles.columns)
    # Whole tiles: the last row is repeated, at a distance that is held at 0.
    rows = np.minimum(np.arange(count + -count % TILE), count - 1).astype(np.uint32)
    rows = rows.reshape(-1, TILE)
    halves = coarse.view(np.int16)
    lengths = np.einsum("ij,ij->i", halves, halves, dtype=np.int32).view(np.uint32)[rows.ravel()]
    distances = np.zeros(rows.size, np.uint32)
    distances[:count] = np.iinfo(np.uint32).max
    trials = np.empty((rows.size, GROUP), np.uint32)
    cost = TILE * (2 + profiles.columns / 8)
    chosen = []
    draws = np.full(GROUP, random.integers(count))
    for fractions in random.random((k, GROUP)):
        panel = coarse[draws].reshape(GROUP, -1, DEPTH).swapaxes(0, 1)[:steps].copy()
        arguments = coarse, rows, lengths, distances, panel, lengths[draws], trials
        totals = reduce(np.add, run_in_pieces(workers, _try_rows, len(rows), cost, *arguments))
        best = totals.argmin()
        chosen.append(draws[best])
        if totals[best] == 0 and len(chosen) < k:
            raise TooFewProfilesError(k, len(chosen))
        draws = _adopt_and_draw(trials, best, np.sort(fractions) * totals[best], distances)
    return profiles.exact(np.array(chosen))


@kernel
def _try_rows(
    first: int,
    last: int,
    coarse: NDArray,
    rows: NDArray,
    lengths: NDArray,
    distances: NDArray,
    panel: NDArray,
    panel_lengths: NDArray,
    trials: NDArray,
) -> NDArray:
    # trials[row, member] is the row's distance if that member is chosen. |x|² + |c|² - 2 x·c is
    # below 2³², so wrapping on the way does no harm. Returns the sum for each member.
    tile, totals = np.empty((TILE, GROUP), np.int32), np.zeros(GROUP, np.int64)
    sums = splat(np.int64(0), GROUP)
    for at in range(first * TILE, last * TILE, TILE):
        score_panel(coarse, rows[at // TILE], panel, tile)
        own, nearest = load(lengths, at, TILE), load(distances, at, TILE)
        for i in range(TILE):
            scores = convert(load(tile, i * GROUP, GROUP), np.uint32)
            apart = load(panel_lengths, 0, GROUP) + lane(own, i) - scores - scores
            apart = min(apart, lane(nearest, i))
            store(trials, (at + i) * GROUP, apart)
            sums += convert(apart, np.int64)
    store(totals, 0, sums)
    return totals


@kernel
def _adopt_and_draw(trials: NDArray, best: int, targets: NDArray, distances: NDArray) -> NDArray:
    # Draws the rows at which the running sum of distances passes each of the ascending targets,
    # so a row at distance 0 is never drawn.
    draws = np.zeros(GROUP, np.int64)
    running, drawn, target = 0, 0, np.int64(targets[0])
    for row in range(len(distances)):
        distances[row] = trials[row, best]
        running += distances[row]
        while drawn < GROUP and running > target:
            draws[drawn] = row
            drawn += 1
            target = np.int64(targets[min(drawn, GROUP - 1)])
    return draws


def bradley_fayyad(profiles: Profiles, k: int, random: Generator, workers: Workers) -> NDArray:
    """Cluster subsamples; cluster their pooled centroids from each solution; keep the best."""
    count, columns = len(profiles.rows), profiles.columns
    # With fewer than 16 rows for each cluster, outliers keep centroids to themselves.
    size = min(count, max(200, 16 * k, min(count // _SUBSAMPLES, 40 * k)))
    alone = Workers(1)

    def solve(random: Generator) -> NDArray:
        sample = profiles.subset(np.sort(random.choice(count, size, replace=False)))
        try:
            start = kmeans_plus_plus(sample, k, random, alone)
            return iterate(sample, start, _SUBSAMPLE_SEARCH, alone).centroids
        except TooFewProfilesError:  # The subsample is mostly repeats.
            return kmeans_plus_plus(profiles, k, random, alone)

    solutions = list(workers.map(solve, random.spawn(_SUBSAMPLES)))
    pooled, _ = standardise(np.concatenate([each[:, :columns] for each in solutions]), workers)

    def smooth(solution: NDArray) -> Run:
        return iterate(pooled, solution, _SUBSAMPLE_SEARCH, alone)

    return best_run(list(workers.map(smooth, solutions))).centroids


def best_run(runs: list[Run]) -> Run:
    """Return the first run with the highest mean correlation, give or take rounding."""
    means = [run.correlations.mean() for run in runs]
    return next(run for run, mean in zip(runs, means, strict=True) if mean >= max(means) - 1e-12)


BY_NAME = {"bradley-fayyad": bradley_fayyad, "kmeans++": kmeans_plus_plus, "random": random_rows}
