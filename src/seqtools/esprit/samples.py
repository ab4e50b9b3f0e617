"""Gives each record its name, its sample and the number of reads that it stands for."""

import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from seqtools.errors import InputError
from seqtools.esprit import mothur
from seqtools.esprit.community import sizes_in
from seqtools.esprit.settings import MAX_COUNT, Samples
from seqtools.reads import ReadBatch

log = logging.getLogger(__name__)

# A sample's name may hold spaces, so it ends only at a semicolon or at a sequencer's description.
_SAMPLE = r";sample=([^;]*?)\s*(?:;|$|\s[^\s=;]+=|\s[12]:[YN]:)"
_ANNOTATIONS = r";(?:size|sample)=[^;]*|;$"


class Labelled(NamedTuple):
    """One entry for each record or, with a count table, for each record in each of its samples."""

    rows: np.ndarray
    names: pl.Series
    samples: np.ndarray
    counts: np.ndarray


class Labeller:
    def __init__(self, settings: Samples) -> None:
        self._settings = settings
        self._listed = mothur.read_assignments(settings.groups, settings.count_table)
        names = self._listed.samples if self._listed else []
        self.samples = {name: index for index, name in enumerate(names)}
        self._file_of: dict[str, str] = {}

    def label(
        self, batches: Iterable[ReadBatch], source: str, file_sample: str
    ) -> Iterator[tuple[ReadBatch, Labelled]]:
        """Label one file's batches. With no other source of names, its sample is `file_sample`."""
        has_labels = None
        for batch in batches:
            headers = pl.Series(batch.headers(), dtype=pl.String)
            ids = headers.str.extract(r"^\s*(\S*)")
            names = ids.str.replace_all(_ANNOTATIONS, "")
            sizes = sizes_in(headers)
            _refuse(batch, sizes.is_null(), f"its ;size= is not a number from 1 to {MAX_COUNT:,}")
            if self._listed:
                yield batch, self._look_up(self._listed, batch, ids, names, sizes.to_numpy())
                continue
            if self._settings.qiime_labels:
                samples = names.str.extract(r"^(.+)_[^_]+$")
                _refuse(batch, samples.is_null(), "its name is not a QIIME label, SAMPLE_NUMBER")
            else:
                samples = headers.str.extract(_SAMPLE).replace("", None)
                if has_labels is None:
                    has_labels = samples[0] is not None
                if not self._settings.sample:
                    problem = "only some records of the file have a ;sample= label"
                    _refuse(batch, samples.is_null() == has_labels, problem)
                if self._settings.sample or not has_labels:
                    samples = pl.repeat(
                        self._settings.sample or file_sample, len(batch), eager=True
                    )
            yield (
                batch,
                Labelled(np.arange(len(batch)), names, self._number(samples), sizes.to_numpy()),
            )
        if not (has_labels or self._listed or self._settings.qiime_labels):
            self._claim(self._settings.sample or file_sample, source)

    def _claim(self, sample: str, source: str) -> None:
        self.samples.setdefault(sample, len(self.samples))
        if sample in self._file_of and not self._settings.sample:
            problem = (
                f"would give the sample name {sample!r}, as {self._file_of[sample]} does; "
                "rename one, or give --sample NAME if all files are one sample"
            )
            raise InputError(source, problem)
        self._file_of[sample] = source

    def _number(self, samples: pl.Series) -> np.ndarray:
        for name in samples.unique(maintain_order=True):
            self.samples.setdefault(name, len(self.samples))
        return samples.replace_strict(self.samples, return_dtype=pl.Int64).to_numpy()

    def _look_up(
        self,
        listed: mothur.Assignments,
        batch: ReadBatch,
        ids: pl.Series,
        names: pl.Series,
        sizes: np.ndarray,
    ) -> Labelled:
        rows, samples, counts = listed.look_up(names)
        if not len(rows):
            rows, samples, counts = listed.look_up(ids)
        _refuse(batch, np.bincount(rows, minlength=len(batch)) == 0, f"is not in {listed.source}")
        counts = counts if listed.has_counts else sizes[rows]
        return Labelled(rows, names.gather(rows), samples, counts)

    def check_total(self, reads: int) -> None:
        """Compare the reads that were labelled with those that a count table lists."""
        if self._listed and self._listed.has_counts:
            listed = int(self._listed.table["count"].sum())
            if reads > listed:
                raise InputError(self._listed.source, "some of its names have several records")
            if reads < listed:
                message = "%s lists %d reads whose sequences were not given; they are left out"
                log.warning(message, self._listed.source, listed - reads)


def _refuse(batch: ReadBatch, faulty: pl.Series | np.ndarray, problem: str) -> None:
    if len(rows := np.flatnonzero(np.asarray(faulty))):
        raise InputError(batch.source, problem, place=batch.place(rows[0]))
