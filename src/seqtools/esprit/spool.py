"""Puts any number of links in order: in memory while they are few, and else on disk.

On disk they are dealt into buckets, so that a repeated pair meets its twin. Each bucket is checked
and sorted alone, and the sorted buckets are merged a slice at a time.
"""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from seqtools.errors import InputError
from seqtools.esprit.links import Links, joined
from seqtools.parallel import Workers

_LINKS_IN_MEMORY = 1 << 21
_BUCKETS = 64
_LINKS_PER_SLICE = 1 << 14
_LINK = np.dtype([("distance", "f8"), ("lower", "u4"), ("higher", "u4")])


def in_link_order(links: Links) -> Links:
    """Sort by (distance, lower rank, higher rank), as one integer where the three fit in one."""
    lower, higher, distances = links
    values = np.unique(distances)
    bits = int(higher.max(initial=0)).bit_length()
    if len(values).bit_length() + 2 * bits > 63:
        order = np.lexsort((higher, lower, distances))
        return lower[order], higher[order], distances[order]
    keys = (np.searchsorted(values, distances) << bits | lower) << bits | higher
    keys.sort()
    mask = (1 << bits) - 1
    return keys >> bits & mask, keys & mask, values[keys >> 2 * bits]


def ranked_once(ranks: np.ndarray, names: pl.Series, links: Links) -> Links:
    """Sort a user's pairs by `ranks`, without repeats and pairs of a sequence with itself.

    A pair with two distances is refused, by its `names`, which are in order of rank.
    """
    first, second = ranks[links[0]], ranks[links[1]]
    ordered = np.minimum(first, second), np.maximum(first, second), links[2]
    lower, higher, distances = in_link_order(ordered)
    pairs = lower << 32 | higher
    is_new = (np.diff(pairs, prepend=-1) != 0) | (np.diff(distances, prepend=-1) != 0)
    is_new &= lower != higher
    pairs = np.sort(pairs[is_new])
    if len(twice := pairs[1:][pairs[1:] == pairs[:-1]]):
        one, other = (names[rank] for rank in divmod(int(twice[0]), 1 << 32))
        raise InputError(None, f"{one!r} and {other!r} are given two different distances")
    return lower[is_new], higher[is_new], distances[is_new]


def _packed(links: Links) -> np.ndarray:
    packed = np.empty(len(links[2]), _LINK)
    packed["lower"], packed["higher"], packed["distance"] = links
    return packed


def _unpacked(packed: np.ndarray) -> Links:
    lower, higher = packed["lower"].astype(np.int64), packed["higher"].astype(np.int64)
    return lower, higher, packed["distance"].copy()


class Spool:
    """Add links, sort them, then read them once. Files go under the caller's `scratch`."""

    def __init__(self, scratch: Path, workers: Workers) -> None:
        self._scratch, self._workers = scratch, workers
        self._held = [_unpacked(np.empty(0, _LINK))]
        self._paths: list[Path] = []
        self._sizes = np.zeros(_BUCKETS, np.int64)

    def __len__(self) -> int:
        return int(self._sizes.sum()) + sum(len(links[2]) for links in self._held)

    def add(self, links: Links) -> None:
        self._held.append(links)
        if not self._paths and len(self) > _LINKS_IN_MEMORY:
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            self._paths = [folder / str(bucket) for bucket in range(_BUCKETS)]
        while self._paths and self._held:
            self._deal(self._held.pop())

    def _deal(self, links: Links) -> None:
        buckets = ((links[0] + links[1]) % _BUCKETS).astype(np.uint8)
        sizes = np.bincount(buckets, minlength=_BUCKETS)
        pieces = np.split(_packed(links).take(np.argsort(buckets, kind="stable")), np.cumsum(sizes))
        for bucket in np.flatnonzero(sizes):
            with self._paths[bucket].open("ab") as file:
                file.write(pieces[bucket].data)
        self._sizes += sizes

    def sort(self, in_order: Callable[[Links], Links] = in_link_order) -> None:
        def sort_bucket(bucket: int) -> int:
            packed = _packed(in_order(_unpacked(np.fromfile(self._paths[bucket], _LINK))))
            self._paths[bucket].write_bytes(packed.data)
            return len(packed)

        if self._held:
            self._held = [in_order(joined(self._held))]
        used = np.flatnonzero(self._sizes).tolist()
        self._sizes[used] = list(self._workers.map(sort_bucket, used))

    def ascending(self) -> Iterator[Links]:
        yield from self._held
        yield from self._workers.map(
            lambda packed: in_link_order(_unpacked(packed)), self._slices()
        )
        for bucket in np.flatnonzero(self._sizes):
            self._paths[bucket].unlink()

    def _slices(self) -> Iterator[np.ndarray]:
        taken = np.zeros(_BUCKETS, np.int64)
        while len(unfinished := np.flatnonzero(taken < self._sizes)):
            offsets = taken * _LINK.itemsize
            slices = [
                np.fromfile(self._paths[bucket], _LINK, _LINKS_PER_SLICE, offset=offsets[bucket])
                for bucket in unfinished
            ]
            # No unread link comes before the least of the slices' last links.
            last = np.array(min(packed[-1].item() for packed in slices), _LINK)
            ready = [packed[: np.searchsorted(packed, last, "right")] for packed in slices]
            taken[unfinished] += [len(packed) for packed in ready]
            yield np.concatenate(ready)
