"""Result folders, which appear whole or not at all, and their `summary.json`.

Files are written to a hidden draft folder. A new result is that folder, renamed. In a folder that
exists, the finished draft is renamed to READY, which is the moment of commitment, and its files are
then moved up; if the process dies in between, whatever opens the folder next completes the move.
"""

import errno
import fcntl
import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from seqtools import __version__
from seqtools.errors import InputError, SeqtoolsError

FORMAT_VERSION = 1
SUMMARY = "summary.json"

_DRAFT = ".seqtools-draft"
_READY = ".seqtools-ready"
_LOCK = ".lock"

# Held while files move into place, so that a signal cannot stop that half way.
_committing = threading.Lock()
_open_drafts: set[Path] = set()


@dataclass(frozen=True)
class Draft:
    """A result being written. Put files, and scratch files that you delete, in `folder`."""

    folder: Path
    summary: dict[str, Any] = field(default_factory=dict)


def read_summary(folder: str | os.PathLike[str], *commands: str) -> dict[str, Any]:
    """Return a finished result's summary, made by one of `commands` if any are given."""
    folder = Path(folder)
    _finish_commit(folder)
    summary = _summary_in(folder)
    if summary is None:
        problem = f"is not a finished seqtools result: it has no {SUMMARY} that seqtools wrote"
        raise InputError(folder, problem if folder.exists() else "no such folder")
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(folder, "was written by a later seqtools; upgrade to read it")
    if commands and summary["command"] not in commands:
        wanted = " or ".join(f"`seqtools {command}`" for command in commands)
        raise InputError(folder, f"is a result of `seqtools {summary['command']}`, not of {wanted}")
    return summary


@contextmanager
def new_result(
    folder: Path, command: str, *, inputs: Sequence[Any], writes: Iterable[str], force: bool
) -> Iterator[Draft]:
    """Check `folder` at once, yield a draft, and publish it if the block ends without an error.

    `writes` holds glob patterns for every name that the command may write. With `force`, an earlier
    result is replaced whole. Other files in the folder stay, and are never overwritten.
    """
    with _draft_folder(folder) as path:
        earlier = _summary_in(folder)
        if earlier and not force:
            raise SeqtoolsError(f"{folder} already holds a result; give --force to replace it")
        _refuse_foreign(folder, [*writes, SUMMARY])
        for name in _names_of(earlier):
            for given in inputs:
                if os.path.realpath(given) in map(os.path.realpath, (folder, folder / name)):
                    raise SeqtoolsError(f"replacing {folder} would remove the input {given}")
        header = {"format_version": FORMAT_VERSION, "seqtools_version": __version__}
        draft = Draft(path, {**header, "command": command, "inputs": list(inputs)})
        yield draft
        _commit(folder, draft, kept=[])


@contextmanager
def amended_result(folder: Path, *commands: str, writes: Iterable[str]) -> Iterator[Draft]:
    """Add files to a finished result, replacing those of its own that match `writes`."""
    read_summary(folder, *commands)
    writes = list(writes)
    with _draft_folder(folder) as path:
        _refuse_foreign(folder, writes)
        draft = Draft(path, read_summary(folder))
        yield draft
        _commit(folder, draft, [n for n in draft.summary["files"] if not _matches(n, writes)])


def abandon_drafts() -> None:
    """Remove unfinished work and let nothing more be published. For a process about to exit."""
    _committing.acquire()
    for path in list(_open_drafts):
        shutil.rmtree(path, ignore_errors=True)


def _summary_in(folder: Path) -> dict[str, Any] | None:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        # Names from the summary get removed, so none may lead out of the folder.
        names_are_plain = all(name == Path(name).name for name in summary["files"])
        if names_are_plain and summary["format_version"] > 0 and summary["command"]:
            return summary
    return None


def _names_of(summary: dict[str, Any] | None) -> list[str]:
    return [*summary["files"], SUMMARY] if summary else []


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def _refuse_foreign(folder: Path, patterns: list[str]) -> None:
    ours = _names_of(_summary_in(folder))
    for name in sorted(os.listdir(folder)) if folder.is_dir() else []:
        if name not in ours and _matches(name, patterns):
            raise SeqtoolsError(
                f"{folder / name} is not part of a seqtools result, and would be overwritten; "
                "move it or choose another folder"
            )


@contextmanager
def _draft_folder(folder: Path) -> Iterator[Path]:
    if os.path.lexists(folder) and not folder.is_dir():
        raise SeqtoolsError(f"cannot write results to {folder}: it is not a folder")
    path = folder / _DRAFT if folder.is_dir() else folder.with_name(f".{folder.name}{_DRAFT}")
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = (path / _LOCK).open("w")
    except OSError as error:
        raise SeqtoolsError(f"cannot write results to {folder}: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            # Some cluster file systems have no locks; that is no reason to stop.
            if error.errno in (errno.EAGAIN, errno.EACCES):
                raise SeqtoolsError(f"another seqtools run is writing to {folder}") from None
        _open_drafts.add(path)
        try:
            _finish_commit(folder)
            for left_over in set(path.iterdir()) - {path / _LOCK}:
                shutil.rmtree(left_over) if left_over.is_dir() else left_over.unlink()
            yield path
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise SeqtoolsError(f"cannot write results to {folder}: {error.strerror}") from None
        finally:
            if path in _open_drafts:
                _open_drafts.remove(path)
                shutil.rmtree(path, ignore_errors=True)


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _commit(folder: Path, draft: Draft, kept: list[str]) -> None:
    written = sorted(set(os.listdir(draft.folder)) - {_LOCK})
    draft.summary["files"] = sorted({*kept, *written})
    # NaN and infinity are not JSON; they become null.
    plain = json.loads(json.dumps(draft.summary, default=_as_json), parse_constant=lambda _: None)
    (draft.folder / SUMMARY).write_text(json.dumps(plain, indent=2) + "\n")
    for name in [*written, SUMMARY]:
        # A network disk may report that it is full only now.
        with (draft.folder / name).open("rb") as file:
            os.fsync(file.fileno())
    _refuse_foreign(folder, [*written, SUMMARY])
    with _committing:
        is_new = not folder.is_dir()
        draft.folder.rename(folder if is_new else folder / _READY)
        _open_drafts.remove(draft.folder)
        if is_new:
            (folder / _LOCK).unlink()
        _finish_commit(folder)


def _finish_commit(folder: Path) -> None:
    """Move a committed draft's files into place. Safe to repeat after a crash at any step."""
    ready = folder / _READY
    if not ready.is_dir():
        return
    if new := _summary_in(ready):
        outdated = set(_names_of(_summary_in(folder))) - set(_names_of(new))
        for name in outdated:
            (folder / name).unlink(missing_ok=True)
        (folder / SUMMARY).unlink(missing_ok=True)
        for name in _names_of(new):
            with suppress(FileNotFoundError):
                (ready / name).replace(folder / name)
    shutil.rmtree(ready, ignore_errors=True)
