"""Bases as bytes and as codes: A, C, G, T are 0 to 3, and anything else is AMBIGUOUS."""

import numpy as np
from Bio.Data import IUPACData

BASES = "ACGT"
AMBIGUOUS = 4

# Biopython also lists X, which is no IUPAC code; the reader turns it into N.
IUPAC: dict[str, str] = {
    letter: bases for letter, bases in IUPACData.ambiguous_dna_values.items() if letter != "X"
}

# Tables indexed by an upper-case letter's byte: its code; its bases as bits (A 1, C 2, G 4, T 8);
# the byte of its complement.
CODE = np.full(256, AMBIGUOUS, np.uint8)
CODE[list(BASES.encode())] = range(4)
BASE_SET = np.zeros(256, np.uint8)
COMPLEMENT = np.arange(256, dtype=np.uint8)
for _letter, _bases in IUPAC.items():
    BASE_SET[ord(_letter)] = sum(1 << BASES.index(base) for base in _bases)
    COMPLEMENT[ord(_letter)] = ord(IUPACData.ambiguous_dna_complement[_letter])

_COMPLEMENT_BYTES = COMPLEMENT.tobytes()


def encode(sequence: bytes) -> np.ndarray:
    return CODE[np.frombuffer(sequence, np.uint8)]


def reverse_complement(sequence: bytes) -> bytes:
    return sequence.translate(_COMPLEMENT_BYTES)[::-1]
