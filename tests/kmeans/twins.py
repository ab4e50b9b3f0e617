"""Slow, obvious versions of the fast code, and simulated inputs."""

import numpy as np


def unit(values):
    values = np.asarray(values, float)
    values = np.where(np.isfinite(values), values, np.nan)
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def lloyd(values, start):
    """Unpruned float64 Lloyd iterations. Returns the labels, centroids and iterations."""
    rows, centroids = unit(values), unit(start)
    labels, iterations = None, 0
    while True:
        iterations += 1
        products = rows @ centroids.T
        best = products.max(axis=1)
        new = np.argmax(products >= best[:, None] - 1e-12, axis=1)
        for empty in np.setdiff1d(np.arange(len(centroids)), new):
            fits = np.where(np.bincount(new)[new] > 1, best, np.inf)
            new[np.argmax(fits <= fits.min() + 1e-12)] = empty
        if labels is not None and (new == labels).all():
            return labels, centroids, iterations
        labels = new
        for cluster in range(len(centroids)):
            total = rows[labels == cluster].sum(axis=0)
            if np.linalg.norm(total) > 1e-9:
                centroids[cluster] = total / np.linalg.norm(total)


def planted(rows, columns, k, noise=0.4, seed=0):
    random = np.random.default_rng(seed)
    truth = np.arange(rows) % k
    # Uncorrelated shapes, so that no two clusters belong together.
    shapes = np.linalg.qr(unit(random.normal(size=(k, columns))).T)[0].T * columns**0.5
    return shapes[truth] + noise * random.normal(size=(rows, columns)), truth


def same_partition(first, second):
    return len(set(zip(first, second, strict=True))) == len(set(first)) == len(set(second))


def as_text(values, ids=None, columns=None, separator="\t"):
    ids = ids or [f"g{row}" for row in range(len(values))]
    columns = columns or [f"s{column}" for column in range(len(values[0]))]
    rows = ([name, *row] for name, row in zip(ids, np.asarray(values).tolist(), strict=True))

    def cell(value):
        text = str(value)
        special = any(mark in text for mark in separator + '"\r\n') or text != text.strip()
        return '"' + text.replace('"', '""') + '"' if special else text

    return "".join(separator.join(map(cell, row)) + "\n" for row in [["id", *columns], *rows])
