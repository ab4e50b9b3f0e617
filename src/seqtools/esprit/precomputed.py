"""The API's work on distance files: folders from `distances`, or anyone's column files."""

import logging
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seqtools import progress
from seqtools.errors import InputError, OptionError
from seqtools.esprit import given, mothur
from seqtools.esprit.columns import ColumnReader
from seqtools.esprit.community import Community, fates_by_sample, sizes_in
from seqtools.esprit.folders import Shards, read_shards
from seqtools.esprit.links import within
from seqtools.esprit.otus import Otus
from seqtools.esprit.sequences import cluster
from seqtools.esprit.settings import Clustering
from seqtools.esprit.spool import Spool, ranked_once
from seqtools.files import StrPath, display_name, stem
from seqtools.parallel import Workers

log = logging.getLogger(__name__)


def hcluster(
    inputs: StrPath | Sequence[StrPath],
    *,
    cutoff: float | None = None,
    linkage: str = Clustering.linkage,
    names: StrPath | None = None,
    groups: StrPath | None = None,
    count_table: StrPath | None = None,
    threads: int | None = None,
    scratch: StrPath | None = None,
) -> Otus:
    """Cluster given distances, in any order and of any size, by sorting them in `scratch`.

    `cutoff` is by default that of the folders. Column files may come with mothur's `names` and
    `groups` files, or with a `count_table`.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    Clustering(cutoff=cutoff or 0, linkage=linkage)
    if count_table and (names or groups):
        raise OptionError("give either --count-table, or --names and --groups")
    with tempfile.TemporaryDirectory(dir=scratch) as folder, Workers(threads) as workers:
        if not any(map(os.path.isdir, paths)):
            cutoff = Clustering.cutoff if cutoff is None else cutoff
            listing = _Listing(stem(paths[0]), names, groups, count_table)
            return _from_files(paths, listing, cutoff, linkage, Path(folder), workers)
        if names or groups or count_table:
            raise OptionError("a folder from `distances` brings its own names, samples and counts")
        return _from_shards(read_shards(paths), cutoff, linkage, Path(folder), workers)


def _from_shards(
    shards: Shards, cutoff: float | None, linkage: str, scratch: Path, workers: Workers
) -> Otus:
    reach, reads = shards.parameters["cutoff"], shards.community
    cutoff = reach if cutoff is None else cutoff
    if cutoff > reach:
        raise OptionError(f"--cutoff {cutoff} is above the {reach} that the distances were kept to")
    if linkage == "average":
        # Means need far pairs too, and aligning on demand is faster than looking the rest up.
        options: dict[str, Any] = {
            "scoring": shards.scoring,
            "threads": workers.threads,
            "scratch": scratch,
        }
        return cluster(reads, cutoff=cutoff, linkage=linkage, **options)
    spool, reader = (
        Spool(scratch, workers),
        ColumnReader(reads.unique_names, "its folder's sequences"),
    )
    with progress.step("Reading distances", sum(shards.pairs_in.values())) as advance:
        for path, expected in shards.pairs_in.items():
            found = 0
            for links in workers.prefetch(reader.read(path)):
                spool.add(within(links, cutoff))
                found += len(links[2])
                advance(len(links[2]))
            if found != expected:
                raise InputError(path, f"has {found:,} distances, but {expected:,} were written")
    spool.sort(partial(ranked_once, np.arange(len(reader.names)), reader.names))
    return Otus(reads, given.link_in_order(spool, len(reader.names), linkage), cutoff)


def _from_files(
    paths: list[StrPath],
    listing: "_Listing",
    cutoff: float,
    linkage: str,
    scratch: Path,
    workers: Workers,
) -> Otus:
    spool, reader = Spool(scratch, workers), ColumnReader(listing.uniques, listing.source)
    with progress.step("Reading distances") as advance:
        for path in paths:
            for links in workers.prefetch(reader.read(path)):
                spool.add(within(links, np.inf if linkage == "average" else cutoff))
                advance(len(links[2]))
    source = display_name(paths[0]) if len(paths) == 1 else None
    if not len(reader.names):
        raise InputError(source, "holds no distances, and no names file or count table was given")
    if not listing.source:
        log.warning("With no --names or --count-table, sequences with no close pair go uncounted.")
    # With no list to go by, ties are broken by name, so that the order of the lines is immaterial.
    uniques = reader.names if listing.source else reader.names.sort()
    reads = listing.community(uniques)
    order = np.argsort(-reads.abundances, kind="stable")
    ranks = np.argsort(order)
    reads = replace(reads, unique_of=ranks[reads.unique_of])
    places = reader.names.cast(pl.Enum(uniques)).to_physical().to_numpy()
    spool.sort(partial(ranked_once, ranks[places], uniques.gather(order)))
    if linkage != "average":
        return Otus(reads, given.link_in_order(spool, len(uniques), linkage), cutoff)
    if len(spool) < (needed := len(uniques) * (len(uniques) - 1) // 2):
        problem = (
            f"average linkage needs all {needed:,} distances, and only {len(spool):,} are given; "
            "cluster the reads or a folder from `seqtools esprit distances`, or use another linkage"
        )
        raise InputError(source, problem)
    return Otus(
        reads, given.link_by_average(spool.ascending(), reads.abundances, cutoff, scratch), cutoff
    )


class _Listing:
    """What mothur's side files say about the sequences that a distance file names."""

    def __init__(
        self,
        sample: str,
        names: StrPath | None,
        groups: StrPath | None,
        count_table: StrPath | None,
    ) -> None:
        self._sample = sample
        self._reads_of = mothur.read_names(names) if names else None
        self._assigned = mothur.read_assignments(groups, count_table)
        self.uniques = pl.Series(list(self._reads_of or []), dtype=pl.String)
        self.source = display_name(names) if names else None
        if self._assigned and not names:
            self.uniques = self._assigned.table["name"].unique(maintain_order=True)
            self.source = self._assigned.source

    def community(self, uniques: pl.Series) -> Community:
        """Number the sequences as in `uniques`, which is not yet by rank."""
        names, unique_of = uniques, np.arange(len(uniques))
        if self._reads_of:
            names = pl.Series([read for reads in self._reads_of.values() for read in reads])
            unique_of = np.repeat(unique_of, [len(reads) for reads in self._reads_of.values()])
        samples, sample_of = [self._sample], np.zeros_like(unique_of)
        counts = sizes_in(names).fill_null(1).to_numpy()
        if self._assigned:
            places, sample_of, counts = self._assigned.look_up_all(names)
            samples, names, unique_of = (
                self._assigned.samples,
                names.gather(places),
                unique_of[places],
            )
        fates = fates_by_sample(samples, sample_of, counts, {}, np.zeros(len(counts), bool))
        return Community(samples, names, sample_of, counts, unique_of, None, fates)
