"""k-means under Pearson correlation, with exact pruning (after Ichikawa and Morishita 2014)."""

from typing import TYPE_CHECKING

from seqtools import lazy

if TYPE_CHECKING:
    from seqtools.kmeans.api import assign, cluster, silhouette, sweep
    from seqtools.kmeans.clustering import Clustering, Sweep, Trial
    from seqtools.kmeans.reading.matrix import read_matrix
    from seqtools.kmeans.reading.table import Table

__all__ = [
    "Clustering",
    "Sweep",
    "Table",
    "Trial",
    "assign",
    "cluster",
    "read_matrix",
    "silhouette",
    "sweep",
]

__getattr__ = lazy.exports(
    __name__,
    {
        **dict.fromkeys(["assign", "cluster", "silhouette", "sweep"], "api"),
        **dict.fromkeys(["Clustering", "Sweep", "Trial"], "clustering"),
        "read_matrix": "reading.matrix",
        "Table": "reading.table",
    },
)
