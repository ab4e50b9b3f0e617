"""The front door for input files: plain or compressed, `-` or a pipe, opened once."""

import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from isal import isal_zlib
from xopen import xopen

from seqtools.errors import InputError

StrPath = str | os.PathLike[str]

_COMPRESSED = {".gz", ".bgz", ".bz2", ".xz"}
# ImportError is xopen's answer to a compression that it has no library for.
_UNREADABLE: Any = (OSError, zlib.error, isal_zlib.error, lzma.LZMAError, ImportError)


def display_name(path: StrPath) -> str:
    return "standard input" if str(path) == "-" else str(path)


def stem(path: StrPath) -> str:
    """Return `gut.day-1` for `run/gut.day-1.fastq.gz`."""
    name = Path("stdin" if str(path) == "-" else os.path.abspath(path))
    if name.suffix.lower() in _COMPRESSED:
        name = name.with_suffix("")
    return name.name if name.is_dir() else name.stem


def as_text(raw: bytes) -> str:
    """Decode a user's text. Bytes that are not UTF-8 stay visible, and distinct, as `\\xe9`."""
    return raw.decode("utf-8-sig", "backslashreplace")


@contextmanager
def naming_faults(path: StrPath) -> Iterator[None]:
    """Turn a failure to read or inflate into an error that names the file."""
    try:
        yield
    except EOFError:
        problem = "the compressed data is cut off; copy or download the file again"
        raise InputError(display_name(path), problem) from None
    except _UNREADABLE as error:
        reason = getattr(error, "strerror", None) or f"cannot be decompressed ({error})"
        raise InputError(display_name(path), reason) from None


@contextmanager
def open_input(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file for reading bytes. Read it under `naming_faults`."""
    with ExitStack() as stack:
        with naming_faults(path):
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
            stream: Any = xopen(file, "rb", threads=0)
        yield stream if stream is file else stack.enter_context(stream)


def read_bytes(path: StrPath, limit: int) -> bytes:
    """Return a whole file, or refuse it if it holds more than `limit` bytes."""
    blocks, size = [], 0
    with naming_faults(path), open_input(path) as stream:
        while block := stream.read(1 << 22):
            blocks.append(block)
            if (size := size + len(block)) > limit:
                raise InputError(display_name(path), f"is larger than the limit of {limit:,} bytes")
    return b"".join(blocks)
