"""Puts any number of distances in order, on disk.

Pairs are dealt into buckets, so that a repeated pair meets its twin. Each bucket is then checked
and sorted alone, and the sorted buckets are merged a slice at a time.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from seqtools.errors import InputError
from seqtools.esprit.links import Links, joined
from seqtools.esprit.linktable import in_link_order

_BUCKETS = 64
_LINKS_PER_SLICE = 1 << 15
_LINK = np.dtype([("distance", "f8"), ("lower", "u4"), ("higher", "u4")])


def _packed(lower: np.ndarray, higher: np.ndarray, distances: np.ndarray) -> np.ndarray:
    links = np.empty(len(distances), _LINK)
    links["distance"], links["lower"], links["higher"] = distances, lower, higher
    return links


def _unpacked(links: np.ndarray) -> Links:
    return (
        links["lower"].astype(np.int64),
        links["higher"].astype(np.int64),
        links["distance"].copy(),
    )


class Spool:
    def __init__(self, folder: Path) -> None:
        self._paths = [folder / f"bucket-{number}" for number in range(_BUCKETS)]
        self._sizes = np.zeros(_BUCKETS, np.int64)

    def add(self, first: np.ndarray, second: np.ndarray, distances: np.ndarray) -> None:
        buckets = ((first + second) % _BUCKETS).astype(np.uint8)
        order = np.argsort(buckets, kind="stable")
        sizes = np.bincount(buckets, minlength=_BUCKETS)
        pieces = np.split(_packed(first[order], second[order], distances[order]), np.cumsum(sizes))
        for bucket in np.flatnonzero(sizes):
            with self._paths[bucket].open("ab") as file:
                file.write(pieces[bucket].data)
        self._sizes += sizes

    def settle(self, ranks: np.ndarray, names: pl.Series | None = None) -> None:
        """Renumber by `ranks`, drop repeats and pairs of a sequence with itself, and sort.

        A pair with two distances is refused, by its `names`, which are in order of rank.
        """
        for bucket in np.flatnonzero(self._sizes):
            first, second, distances = _unpacked(np.fromfile(self._paths[bucket], _LINK))
            first, second = ranks[first], ranks[second]
            links = np.minimum(first, second), np.maximum(first, second), distances
            lower, higher, distances = in_link_order(*links)
            pairs = lower << 32 | higher
            is_new = (np.diff(pairs, prepend=-1) != 0) | (np.diff(distances, prepend=-1) != 0)
            is_new &= lower != higher
            pairs = np.sort(pairs[is_new])
            if len(twice := pairs[1:][pairs[1:] == pairs[:-1]]):
                one, other = (
                    rank if names is None else names[rank]
                    for rank in divmod(int(twice[0]), 1 << 32)
                )
                raise InputError(None, f"{one!r} and {other!r} are given two different distances")
            settled = _packed(lower[is_new], higher[is_new], distances[is_new])
            self._paths[bucket].write_bytes(settled.data)
            self._sizes[bucket] = len(settled)

    @property
    def pairs(self) -> int:
        return int(self._sizes.sum())

    def ascending(self) -> Iterator[Links]:
        """Yield the settled pairs by (distance, lower rank, higher rank)."""
        taken = np.zeros(_BUCKETS, np.int64)
        while len(unfinished := np.flatnonzero(taken < self._sizes)):
            slices = [
                np.fromfile(
                    self._paths[i], _LINK, _LINKS_PER_SLICE, offset=taken[i] * _LINK.itemsize
                )
                for i in unfinished
            ]
            # No unread pair comes before the least of the slices' last pairs.
            last = np.array(min(links[-1].item() for links in slices), _LINK)
            ready = [links[: np.searchsorted(links, last, "right")] for links in slices]
            taken[unfinished] += [len(links) for links in ready]
            yield in_link_order(*joined([_unpacked(links) for links in ready]))
