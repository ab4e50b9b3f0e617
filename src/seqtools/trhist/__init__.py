"""Tandem repeats in raw reads, and their expansions (Doi et al. 2014)."""

from typing import TYPE_CHECKING

from seqtools import lazy

if TYPE_CHECKING:
    from seqtools.trhist.api import Result, compare, locate, merge, scan
    from seqtools.trhist.finder import Repeat, find_repeats
    from seqtools.trhist.grubbs import grubbs_p
    from seqtools.trhist.motifs import canonical_motif
    from seqtools.trhist.repetitions import Repetition, maximal_repetitions
    from seqtools.trhist.settings import CompareSettings, ScanSettings

__all__ = [
    "CompareSettings",
    "Repeat",
    "Repetition",
    "Result",
    "ScanSettings",
    "canonical_motif",
    "compare",
    "find_repeats",
    "grubbs_p",
    "locate",
    "maximal_repetitions",
    "merge",
    "scan",
]

__getattr__ = lazy.exports(
    __name__,
    {
        **dict.fromkeys(["Result", "compare", "locate", "merge", "scan"], "api"),
        **dict.fromkeys(["Repeat", "find_repeats"], "finder"),
        **dict.fromkeys(["Repetition", "maximal_repetitions"], "repetitions"),
        **dict.fromkeys(["CompareSettings", "ScanSettings"], "settings"),
        "canonical_motif": "motifs",
        "grubbs_p": "grubbs",
    },
)
