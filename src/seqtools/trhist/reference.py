"""The reference: its sequence by position, its identity, and a folder for what is built from it.

Nothing is ever written beside the user's file, whose folder may be shared or read-only.
"""

import errno
import fcntl
import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from seqtools.errors import InputError
from seqtools.files import Peeked, StrPath
from seqtools.jit import cache_folder
from seqtools.reads import read_batches

log = logging.getLogger(__name__)

_SAMPLES, _SAMPLE_BASES = 1_000, 4_096
_PIECE_BASES = 1 << 24


def layout_of(contigs: Mapping[str, int]) -> str:
    """Return a checksum of names and lengths, which a BAM header shares with its FASTA."""
    return hashlib.sha256(json.dumps(sorted(contigs.items())).encode()).hexdigest()[:16]


class Reference:
    def __init__(self, path: StrPath, store: Path) -> None:
        import pysam

        pysam.set_verbosity(0)
        self.path, self.store = Path(path), store
        self.fasta = self.build_once("sequence", self._index_sequence) / "reference.fa"
        self._file = pysam.FastaFile(str(self.fasta))
        self.contigs = dict(zip(self._file.references, self._file.lengths, strict=True))
        if not any(self.contigs.values()):
            raise InputError(path, "holds no bases")

    def close(self) -> None:
        self._file.close()

    def fetch(self, contig: str, start: int, end: int) -> bytes:
        """Return upper-case bases; what lies outside the contig is left off."""
        start, end = max(start, 0), min(end, self.contigs.get(contig, 0))
        return self._file.fetch(contig, start, end).encode().upper() if start < end else b""

    @cached_property
    def samples(self) -> list[tuple[str, int, bytes]]:
        """Evenly spaced stretches, as (contig, start, bases): all of a reference up to 4 Mb."""
        step = max(_SAMPLE_BASES, sum(self.contigs.values()) // _SAMPLES)
        return [
            (contig, start, self.fetch(contig, start, start + _SAMPLE_BASES))
            for contig, length in sorted(self.contigs.items())
            for start in range(min(step - _SAMPLE_BASES, length) // 2, length, step)
        ]

    def identity(self) -> dict[str, Any]:
        sampled = b"".join(bases for _, _, bases in self.samples)
        known = 1 - sampled.count(b"N") / max(len(sampled), 1)
        return {
            "layout": layout_of(self.contigs),
            "sequence": hashlib.sha256(sampled).hexdigest()[:16],
            "bases": max(round(sum(self.contigs.values()) * known), 1),
        }

    def checksums(self) -> dict[str, str]:
        """Return each contig's MD5, as CRAM headers give it."""

        def compute(folder: Path) -> None:
            checksums = {}
            for contig, length in self.contigs.items():
                checksum = hashlib.md5(usedforsecurity=False)
                for start in range(0, length, _PIECE_BASES):
                    checksum.update(self.fetch(contig, start, start + _PIECE_BASES))
                checksums[contig] = checksum.hexdigest()
            (folder / "md5.json").write_text(json.dumps(checksums))

        return json.loads((self.build_once("checksums", compute) / "md5.json").read_text())

    def wrong_for(self, source: str, reason: str) -> InputError:
        return InputError(self.path, f"is the wrong reference for {source}: {reason}")

    def check_contigs(
        self, contigs: Mapping[str, int], source: str, *, needs_all: bool = False
    ) -> None:
        missing = [name for name in contigs if name not in self.contigs]
        if missing and (needs_all or len(missing) == len(contigs)):
            raise self.wrong_for(source, f"it has no sequence named {missing[0]}")
        for name, length in contigs.items():
            if self.contigs.get(name, length) != length:
                reason = f"its {name} has {self.contigs[name]:,} bases, not {length:,}"
                raise self.wrong_for(source, reason)

    def build_once(
        self,
        name: str,
        build: Callable[[Path], None],
        is_whole: Callable[[Path], bool] = Path.is_dir,
    ) -> Path:
        """Return a folder that `build` has filled. Of many jobs, one builds and the rest wait.

        The folder gets its name only when it is whole, so a killed job leaves nothing in use.
        """
        target = self.store / name
        if is_whole(target):
            return target
        with (self.store / f"{name}.lock").open("w") as lock:
            is_alone = _wait_for(lock, f"the {name} of {self.path}")
            if is_whole(target):
                return target
            for stale in [target, *self.store.glob(f"{name}-partial-*")] if is_alone else []:
                shutil.rmtree(stale, ignore_errors=True)
            with tempfile.TemporaryDirectory("", f"{name}-partial-", self.store) as partial:
                (folder := Path(partial, name)).mkdir()
                build(folder)
                for path in (path for path in folder.iterdir() if not path.is_symlink()):
                    with path.open("rb") as file:
                        os.fsync(file.fileno())
                if not target.exists():
                    folder.rename(target)
        return target

    def _index_sequence(self, folder: Path) -> None:
        import pysam

        fasta = folder / "reference.fa"
        with Peeked(self.path) as file:
            if file.head.startswith(b">"):
                fasta.symlink_to(self.path.resolve())
                with suppress(OSError, ValueError):
                    return pysam.FastaFile(str(fasta)).close()
        # htslib cannot seek in gzip, nor among lines of uneven length.
        for path in folder.iterdir():
            path.unlink()
        with fasta.open("wb") as copy:
            for batch in read_batches(self.path):
                if batch.has_qualities:
                    raise InputError(self.path, "is FASTQ, where a reference in FASTA is expected")
                for name, bases in zip(batch.ids(), batch.sequences(), strict=True):
                    copy.writelines([f">{name}\n".encode(), bases, b"\n"] if bases else [])
        try:
            return pysam.FastaFile(str(fasta)).close()
        except (OSError, ValueError):
            raise InputError(self.path, "holds no sequence that can be a reference") from None


def _wait_for(lock: Any, what: str) -> bool:
    """Take the lock; return False on a file system that has none."""
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            return False
        log.info("Waiting for another job to build %s", what)
        fcntl.flock(lock, fcntl.LOCK_EX)
    return True


@contextmanager
def open_reference(path: StrPath | None, scratch: Path) -> Iterator[Reference | None]:
    """What is built from the reference is kept in the cache, or else in `scratch` for this run."""
    if path is None:
        yield None
        return
    if not Path(path).is_file():
        raise InputError(
            path, "must be a file, not a pipe or folder" if Path(path).exists() else "no such file"
        )
    status = os.stat(path)
    key = f"{os.path.realpath(path)} {status.st_size} {status.st_mtime_ns}"
    store = cache_folder() / "references" / hashlib.sha256(os.fsencode(key)).hexdigest()[:16]
    with tempfile.TemporaryDirectory(dir=scratch) as for_this_run:
        with suppress(OSError):
            cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            store.mkdir(parents=True, exist_ok=True)
        is_usable = os.access(store, os.W_OK) or os.path.isdir(store / "index")
        reference = Reference(path, (store if is_usable else Path(for_this_run)).absolute())
        try:
            yield reference
        finally:
            reference.close()
