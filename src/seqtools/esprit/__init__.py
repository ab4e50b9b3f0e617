"""ESPRIT: 16S reads to exact OTUs and richness estimates."""

from typing import TYPE_CHECKING

from seqtools import lazy
from seqtools.esprit.settings import Preparation, Samples, Scoring, Shard

if TYPE_CHECKING:
    from seqtools.esprit.community import Community
    from seqtools.esprit.estimators import Richness, rarefy, richness
    from seqtools.esprit.otus import Otus
    from seqtools.esprit.precomputed import hcluster
    from seqtools.esprit.preprocess import prepare
    from seqtools.esprit.reference import Alignment
    from seqtools.esprit.sequences import align, cluster, distances

__all__ = [
    "Alignment",
    "Community",
    "Otus",
    "Preparation",
    "Richness",
    "Samples",
    "Scoring",
    "Shard",
    "align",
    "cluster",
    "distances",
    "hcluster",
    "prepare",
    "rarefy",
    "richness",
]

__getattr__ = lazy.exports(
    __name__,
    {
        "Alignment": "reference",
        "Community": "community",
        "Otus": "otus",
        "Richness": "estimators",
        "align": "sequences",
        "cluster": "sequences",
        "distances": "sequences",
        "hcluster": "precomputed",
        "prepare": "preprocess",
        "rarefy": "estimators",
        "richness": "estimators",
    },
)
