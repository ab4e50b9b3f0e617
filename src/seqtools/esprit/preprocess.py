"""From reads to ranked unique sequences: label, trim, filter, dereplicate and orient."""

import operator
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from seqtools import dna, progress
from seqtools.errors import InputError
from seqtools.esprit import orient, trim
from seqtools.esprit.community import Community, fates_by_sample
from seqtools.esprit.samples import Labeller
from seqtools.esprit.settings import MAX_LENGTH, MAX_UNIQUES, Preparation, Samples
from seqtools.files import StrPath, display_name, stem
from seqtools.reads import ReadBatch, batches_of, read_batches

# A file, several files, or records in memory: strings, (name, sequence) pairs or SeqRecords.
Reads = StrPath | Iterable[Any]

_LONGEST_DROPPED = 1_000_000
_REVERSED = b"\1"


def prepare(
    reads: Reads, *, preparation: Preparation | None = None, samples: Samples | None = None
) -> Community:
    """Return the reads that pass `preparation`, with their samples and unique sequences."""
    settings, labeller = preparation or Preparation(), Labeller(samples or Samples())
    numbers: dict[bytes, int] = defaultdict(count().__next__)
    names, pieces, sources = [], [], []
    with progress.step("Reading") as advance:
        for name, file_sample, batches in _sources(reads, settings):
            sources.append(name)
            for batch, (rows, named, *entries) in labeller.label(batches, name, file_sample):
                sequences, turned, fates = trim.trim(batch, settings)
                seen = np.fromiter(map(numbers.__getitem__, sequences), np.int64, len(batch))
                names.append(named)
                pieces.append((*entries, seen[rows], turned[rows], fates[rows]))
                advance(len(batch))
    source = sources[0] if len(sources) == 1 else None
    if not pieces:
        raise InputError(source, "is empty: it holds no reads" if source else "all files are empty")
    sample_of, counts, seen, turned, fates = map(np.concatenate, zip(*pieces, strict=True))
    labeller.check_total(counts.sum())

    _filter_lengths(np.fromiter(map(len, numbers), np.int64)[seen], counts, fates, settings)
    as_seen = list(numbers)
    sequences, rank_of, is_reversed = _rank(as_seen, seen, counts * (fates == trim.KEPT), settings)
    fates[(fates == trim.KEPT) & (rank_of[seen] < 0)] = trim.RARE
    kept = fates == trim.KEPT
    dropped = {reason: fates == code for code, reason in enumerate(trim.REASONS, 1)}
    if not kept.any():
        reasons = Counter({reason: counts[mask].sum() for reason, mask in dropped.items()})
        listed = ", ".join(f"{reason} {reads:,}" for reason, reads in (+reasons).most_common())
        raise InputError(source, f"no read passed the filters (dropped: {listed})")
    turned = kept & (turned ^ is_reversed[seen])
    return Community(
        samples=list(labeller.samples),
        names=pl.concat(names).filter(kept).rechunk(),
        sample_of=sample_of[kept],
        counts=counts[kept],
        unique_of=rank_of[seen[kept]],
        sequences=sequences,
        fates=fates_by_sample(list(labeller.samples), sample_of, counts, dropped, turned),
    )


def _sources(reads: Reads, settings: Preparation) -> Iterator[tuple[str, str, Iterator[ReadBatch]]]:
    """Yield each input's name in messages, its name as a sample, and its batches."""
    longest = _LONGEST_DROPPED if settings.max_length else MAX_LENGTH
    items = [reads] if isinstance(reads, str | os.PathLike) else list(reads)
    if isinstance(reads, str) or (items and _is_path(items[0])):
        given = set()
        for path in items:
            if (real := os.path.realpath(path)) in given:
                raise InputError(display_name(path), "is given twice")
            given.add(real)
            batches = read_batches(
                path, phred64=settings.phred64, max_length=longest, allow_empty=True
            )
            yield display_name(path), stem(path), batches
    else:
        yield "the reads given", "reads", batches_of(items, max_length=longest)


def _is_path(item: Any) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.exists(item))


def _filter_lengths(
    lengths: np.ndarray, counts: np.ndarray, fates: np.ndarray, settings: Preparation
) -> None:
    fates[(fates == trim.KEPT) & (lengths > (settings.max_length or MAX_LENGTH))] = trim.TOO_LONG
    shortest = settings.min_length
    if shortest is None:
        # A fragment is at distance 0 from every read that holds it, and would tie them together.
        up_to = np.cumsum(np.bincount(lengths, counts * (fates == trim.KEPT)))
        middle = np.searchsorted(up_to, [(up_to[-1] + 1) // 2, up_to[-1] // 2 + 1])
        shortest = middle.mean() / 2
    fates[(fates == trim.KEPT) & (lengths < max(shortest, 1))] = trim.TOO_SHORT


def _rank(
    as_seen: list[bytes], seen: np.ndarray, counts: np.ndarray, settings: Preparation
) -> tuple[list[bytes], np.ndarray, np.ndarray]:
    """Return the unique sequences by rank, and for each of `as_seen` its rank (-1 if it has too few
    reads) and whether it is turned round."""
    reads = np.bincount(seen, counts, len(as_seen)).astype(np.int64)
    lesser = list(map(min, as_seen, dna.reverse_complement(b" ".join(as_seen)).split(b" ")[::-1]))
    is_reversed = np.fromiter(map(operator.ne, lesser, as_seen), bool, len(lesser))
    # Primers have settled the strand already. Where the strands stay apart, a last byte says which.
    by_words = settings.orient and not (settings.primer or settings.reverse_primer)
    marks = (_REVERSED * flag for flag in is_reversed.tolist())
    keys = lesser if by_words else list(map(operator.add, lesser, marks))
    distinct = sorted(set(keys))
    place = np.fromiter(map(dict(zip(distinct, count())).__getitem__, keys), np.int64, len(keys))
    abundances = np.bincount(place, reads)
    order = np.argsort(-abundances, kind="stable")[: np.sum(abundances >= settings.min_size)]
    if len(order) > MAX_UNIQUES:
        problem = f"{len(order):,} unique sequences are over the limit of {MAX_UNIQUES:,}"
        raise InputError(None, f"{problem}; --min-size 2 would drop those seen once")
    rank = np.full(len(distinct), -1)
    rank[order] = np.arange(len(order))
    sequences = [distinct[i].removesuffix(_REVERSED) for i in order.tolist()]
    turn = np.zeros(len(distinct), bool)
    turn[place] = is_reversed
    if by_words and sequences:
        balance = np.bincount(place, np.where(is_reversed, -reads, reads))
        turn[order] = orient.strands(sequences, balance[order])
    for i in np.flatnonzero(turn[order]).tolist():
        sequences[i] = dna.reverse_complement(sequences[i])
    return sequences, rank[place], is_reversed ^ turn[place]
