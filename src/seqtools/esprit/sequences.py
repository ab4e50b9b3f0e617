"""The API's work on reads: cluster them, list their close pairs, or align two."""

import tempfile
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from seqtools import dna
from seqtools.errors import InputError
from seqtools.esprit import given, reference, stages
from seqtools.esprit.aligner import Aligner
from seqtools.esprit.community import Community
from seqtools.esprit.forecast import forecast
from seqtools.esprit.hierarchy import Hierarchy
from seqtools.esprit.links import Links, within
from seqtools.esprit.otus import Otus
from seqtools.esprit.preprocess import Reads, prepare
from seqtools.esprit.settings import MAX_LENGTH, Clustering, Scoring, Shard, check_cutoff
from seqtools.esprit.spool import Spool
from seqtools.files import StrPath
from seqtools.parallel import Workers, thread_count
from seqtools.reads import batches_of

_MOST_DRIVERS = 4


def cluster(
    reads: Reads | Community,
    *,
    cutoff: float = Clustering.cutoff,
    linkage: str = Clustering.linkage,
    scoring: Scoring | None = None,
    threads: int | None = None,
    scratch: StrPath | None = None,
) -> Otus:
    """Build the exact hierarchy up to `cutoff`.

    `reads` is a file, a list of files, records in memory, or the result of `prepare`. `scratch` is
    where links are sorted if there are too many for memory.
    """
    Clustering(cutoff=cutoff, linkage=linkage)
    community, sequences = _prepared(reads)
    rules = scoring or Scoring()

    def link(ranks: np.ndarray) -> Hierarchy:
        chosen, abundances = [sequences[rank] for rank in ranks], community.abundances[ranks]
        if rules.aligner != "parasail":
            aligner = Aligner(chosen, rules, workers)
            return stages.link(aligner, abundances, linkage, cutoff, Path(folder), drivers)
        pairs = reference.all_pairs(chosen, rules, workers)
        if linkage == "average":
            return given.link_by_average(pairs, abundances, cutoff, Path(folder))
        spool = Spool(Path(folder), workers)
        for links in pairs:
            spool.add(within(links, cutoff))
        spool.sort()
        return given.link_in_order(spool, len(ranks), linkage)

    # The workers close first, which stops the drivers too if the job is interrupted.
    with (
        tempfile.TemporaryDirectory(dir=scratch) as folder,
        Workers(min(thread_count(threads), _MOST_DRIVERS)) as drivers,
        Workers(threads) as workers,
    ):
        forecast(link, sequences)
        return Otus(community, link(np.arange(len(sequences))), cutoff)


def distances(
    reads: Reads | Community,
    *,
    cutoff: float = Clustering.cutoff,
    scoring: Scoring | None = None,
    shard: Shard | None = None,
    threads: int | None = None,
) -> Iterator[Links]:
    """Yield every pair of unique sequences within `cutoff`, as arrays of (rank, rank, distance)."""
    check_cutoff(cutoff)
    _, sequences = _prepared(reads)
    rules, part = scoring or Scoring(), shard or Shard()
    queries = slice(part.number - 1, None, part.of)

    def measure(ranks: np.ndarray) -> Iterator[Links]:
        chosen = [sequences[rank] for rank in ranks]
        if rules.aligner == "parasail":
            pairs = reference.all_pairs(chosen, rules, workers, queries)
            return (within(links, cutoff) for links in pairs)
        return stages.close_pairs(Aligner(chosen, rules, workers), cutoff, queries)

    with Workers(threads) as workers:
        forecast(lambda ranks: deque(measure(ranks), 0), sequences)
        yield from measure(np.arange(len(sequences)))


def _prepared(reads: Reads | Community) -> tuple[Community, list[bytes]]:
    community = reads if isinstance(reads, Community) else prepare(reads)
    if community.sequences is None:
        raise InputError(None, "these reads came from distances alone, and have no sequences")
    return community, community.sequences


def align(
    first: Any, second: Any, *, scoring: Scoring | None = None, orient: bool = False
) -> reference.Alignment:
    """Align two strings or SeqRecords. With `orient`, the second is turned if that scores more."""
    batches = batches_of([first, second], max_length=MAX_LENGTH)
    one, other = (sequence for batch in batches for sequence in batch.sequences())
    if not (one and other):
        raise InputError(None, "an empty sequence cannot be aligned")
    strands = [other, dna.reverse_complement(other)] if orient else [other]
    alignments = (reference.align_whole(one, strand, scoring or Scoring()) for strand in strands)
    return max(alignments, key=lambda alignment: alignment.score)
