"""BWA-MEM in this process, on the user's own index or on one that is built once."""

import logging
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pybwa

from seqtools import dna, signals
from seqtools.errors import InputError, SeqtoolsError
from seqtools.jit import cache_folder
from seqtools.trhist.anchor import MIN_MAPQ
from seqtools.trhist.children import child
from seqtools.trhist.longreads import MIN_ANCHOR
from seqtools.trhist.reference import Reference
from seqtools.trhist.settings import LOCUS_GAP

log = logging.getLogger(__name__)

_SUFFIXES = (".amb", ".ann", ".bwt", ".pac", ".sa")
# BWA holds the GIL, and with it Ctrl-C, for a whole call.
_ANCHORS_A_THREAD = 300
_MOST_DIFFERENT = 0.08
_SAMPLES_CHECKED = 50


class Aligner:
    def __init__(self, reference: Reference, threads: int) -> None:
        pybwa.set_bwa_verbosity(pybwa.BwaVerbosity.QUIET)
        prefix = _index_of(reference)
        # pybwa wants a sequence dictionary beside the index, which `bwa index` does not write.
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
            # pybwa leaves the dictionary for the garbage collector to close.
            warnings.simplefilter("ignore", ResourceWarning)
            for suffix in [*_SUFFIXES, ".alt"]:
                if os.path.exists(prefix + suffix):
                    Path(folder, "index" + suffix).symlink_to(prefix + suffix)
            lines = (f"@SQ\tSN:{name}\tLN:{size}\n" for name, size in reference.contigs.items())
            Path(folder, "index.dict").write_text("".join(lines))
            with signals.fatal():
                self._bwa = pybwa.BwaMem(prefix=Path(folder, "index"))
        self._options = pybwa.BwaMemOptions(minimum_score=MIN_ANCHOR, threads=threads).finalize()
        self._batch = _ANCHORS_A_THREAD * threads

    def align(self, anchors: list[str]) -> list[str | None]:
        """Return each anchor's best alignment as `contig,position,strand,CIGAR,MAPQ`, if close."""
        found: list[str | None] = []
        for start in range(0, len(anchors), self._batch):
            batch = anchors[start : start + self._batch]
            found += (_best_of(hits[0]) for hits in self._bwa.align(batch, self._options))
        return found


def _best_of(hit: Any) -> str | None:
    if hit.is_unmapped or hit.get_tag("NM") > _MOST_DIFFERENT * hit.reference_length:
        return None
    best = hit.reference_start + 1, "+-"[hit.is_reverse], hit.cigarstring
    mapq = hit.mapping_quality
    if mapq < MIN_MAPQ and hit.has_tag("XA"):
        # An anchor in a tandem duplication has several places, but still one locus.
        rivals = [rival.rsplit(",", 3) for rival in hit.get_tag("XA").split(";")[:-1]]
        places = [best, *((int(at[1:]), at[0], cigar) for _, at, cigar, _ in rivals)]
        is_one_locus = {rival[0] for rival in rivals} == {hit.reference_name}
        if is_one_locus and max(places)[0] - min(places)[0] <= LOCUS_GAP:
            best, mapq = min(places), MIN_MAPQ
    return ",".join(map(str, [hit.reference_name, *best, mapq]))


def _index_of(reference: Reference) -> str:
    given = reference.path
    for path in dict.fromkeys(
        [given.absolute(), given.resolve(), given.absolute().with_suffix("")]
    ):
        for prefix in f"{path}.64", str(path):
            if _is_index_of(prefix, reference):
                return prefix
            if os.path.exists(prefix + ".bwt"):
                log.warning(
                    "The bwa index %s is unfinished or of other sequences; not used", prefix
                )

    def build(folder: Path) -> None:
        log.info("Building a bwa index of %s in %s", given, reference.store / "index")
        if not reference.store.is_relative_to(cache_folder().absolute()):
            log.warning(
                "%s is not writable, so the index will not be kept; set SEQTOOLS_CACHE_DIR",
                cache_folder(),
            )

        def explain(messages: str) -> SeqtoolsError:
            return SeqtoolsError(
                f"cannot build a bwa index in {reference.store}: {messages[-300:]}"
            )

        with child("index", reference.fasta, folder / "index", explain=explain):
            pass
        if not is_whole(folder):
            raise InputError(given, "cannot be indexed: each sequence needs bases and its own name")

    def is_whole(folder: Path) -> bool:
        return _is_index_of(str(folder / "index"), reference)

    return str(reference.build_once("index", build, is_whole) / "index")


def _is_index_of(prefix: str, reference: Reference) -> bool:
    """BWA ends the process on a cut-off index, and trusts one made before the FASTA changed."""
    try:
        sizes = {suffix: os.path.getsize(prefix + suffix) for suffix in _SUFFIXES}
        lines = Path(prefix + ".ann").read_text(errors="replace").splitlines()
        names = [line.split()[1] for line in lines[1::2]]
        offsets, lengths = ([int(line.split()[i]) for line in lines[2::2]] for i in (0, 1))
    except (OSError, ValueError, IndexError):
        return False
    total = sum(lengths)
    bwt_words = (2 * total + 15) // 16 + 8 * ((2 * total + 127) // 128 + 1)
    expected = {
        ".pac": total // 4 + 2,
        ".sa": 56 + 8 * (2 * total // 32),
        ".bwt": 40 + 4 * bwt_words,
    }
    if [*zip(names, lengths, strict=False)] != [*reference.contigs.items()] or any(
        sizes[suffix] != size for suffix, size in expected.items()
    ):
        return False
    packed, offset_of = np.memmap(prefix + ".pac", mode="r"), dict(zip(names, offsets, strict=True))
    for contig, start, bases in reference.samples[
        :: len(reference.samples) // _SAMPLES_CHECKED + 1
    ]:
        places = offset_of[contig] + start + np.arange(len(bases))
        indexed, codes = packed[places >> 2] >> (6 - 2 * (places & 3)) & 3, dna.encode(bases)
        if ((indexed != codes) & (codes != dna.AMBIGUOUS)).any():
            return False
    return sizes[".amb"] > 0
