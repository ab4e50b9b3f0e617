"""Finds the two sequences that `esprit align` is asked about."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from seqtools.errors import InputError, OptionError
from seqtools.esprit.settings import MAX_LENGTH
from seqtools.reads import ReadBatch, batches_of, read_batches

Record = tuple[str, bytes]


def pick_two(words: Sequence[str], files: Sequence[str]) -> list[Record]:
    """`words` are names of records in `files` or, with no files, sequences and paths."""
    if not files:
        records = list(islice(chain.from_iterable(map(_records_in, words)), 3))
        if len(records) != 2:
            found = "more" if len(records) > 2 else "fewer"
            raise InputError(
                None, f"this holds {found} than two records; name two with --reads FILE"
            )
        return records
    if len(words) != 2:
        raise OptionError("--reads needs the names of two records")
    named: dict[str, Record] = {}
    for path in files:
        for name, sequence in _records(read_batches(path, max_length=MAX_LENGTH)):
            for word in {name, name.split(";")[0]}.intersection(words):
                if named.setdefault(word, (word, sequence))[1] != sequence:
                    raise InputError(path, f"{word!r} is the name of several different sequences")
    for word in words:
        if word not in named:
            raise InputError(", ".join(files), f"has no record named {word!r}")
    return [named[word] for word in words]


def _records_in(word: str) -> Iterator[Record]:
    if re.fullmatch(r"[A-Za-z][A-Za-z-]*", word) and not os.path.exists(word):
        return _records(batches_of([("typed", word)], max_length=MAX_LENGTH))
    return _records(read_batches(word, max_length=MAX_LENGTH))


def _records(batches: Iterable[ReadBatch]) -> Iterator[Record]:
    for batch in batches:
        yield from zip(batch.ids(), batch.sequences(), strict=True)
