"""The front door for input files: plain or compressed, `-` or a pipe, opened once."""

import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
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


class Peeked(io.RawIOBase):
    """An open file, perhaps a pipe, whose raw `head` can be looked at and is then read again.

    It stands in for its path in `open_input`.
    """

    def __init__(self, path: StrPath) -> None:
        self.name = os.fspath(path)
        self._stack = ExitStack()
        with naming_faults(path):
            self._file = self._stack.enter_context(_open_raw(path))
            self.head = self._unread = self._file.read(1 << 16)

    def __fspath__(self) -> str:
        return self.name

    __str__ = __fspath__

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self._unread:
            return self._file.readinto(target)
        size = min(len(target), len(self._unread))
        target[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def close(self) -> None:
        self._stack.close()
        super().close()


def _open_raw(path: StrPath) -> Any:
    if isinstance(path, Peeked):
        return io.BufferedReader(path)
    return nullcontext(sys.stdin.buffer) if str(path) == "-" else open(path, "rb")


@contextmanager
def open_input(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file for reading bytes. Read it under `naming_faults`."""
    with ExitStack() as stack:
        with naming_faults(path):
            file = stack.enter_context(_open_raw(path))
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
