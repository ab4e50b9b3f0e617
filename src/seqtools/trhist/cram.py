"""CRAM and SAM, which htslib turns into BAM, with a local reference and never the network."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pysam

from seqtools.errors import InputError
from seqtools.trhist.children import child
from seqtools.trhist.reference import Reference


@contextmanager
def as_bam(path: Path, source: str, head: bytes, reference: Reference | None) -> Iterator[Any]:
    # An absolute path cannot be taken for a URL.
    arguments: list[object] = [path.absolute()]
    if head.startswith(b"CRAM"):
        if reference is None:
            raise InputError(source, "is CRAM, so it needs --reference, the FASTA it was made with")
        _check(path.absolute(), source, reference)
        arguments += ["-T", reference.fasta, "--input-fmt-option", "decode_md=0"]

    def explain(messages: str) -> InputError:
        if reference and "md5" in messages.lower():
            return reference.wrong_for(source, "their bases differ")
        reason = next(
            (line for line in messages.splitlines() if line.startswith("[")), messages[-300:]
        )
        return InputError(source, f"is cut off or damaged: {reason}")

    with child("view", *arguments, explain=explain) as stream:
        yield stream


def _check(path: Path, source: str, reference: Reference) -> None:
    """htslib seeks elsewhere any sequence that the reference lacks, so it must lack none."""
    pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(str(path), "rc", check_sq=False) as file:
            sequences: Any = file.header.to_dict().get("SQ", [])
    except (OSError, ValueError) as error:
        raise InputError(source, f"is cut off or damaged: {error}") from None
    if not sequences:
        return
    reference.check_contigs({line["SN"]: line["LN"] for line in sequences}, source, needs_all=True)
    checksums = reference.checksums()
    for line in sequences:
        if line.get("M5", checksums[line["SN"]]).lower() != checksums[line["SN"]]:
            raise reference.wrong_for(source, f"the bases of {line['SN']} differ")
    # The last container of a whole CRAM 3 file is always the same; htslib only warns without it.
    with path.open("rb") as stream:
        version = stream.read(5)[4]
        stream.seek(max(path.stat().st_size - 38, 0))
        if version == 3 and b"EOF" not in stream.read(13):
            raise InputError(source, "has no end-of-file mark, so it is cut off")
