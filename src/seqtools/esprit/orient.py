"""Puts related sequences on one strand, with no reference, from the words that they share.

Sequences join into families, strongest evidence first. That step sees only each sequence's lesser
strand and its rank, so it cannot depend on the strands of the input. A family then faces the way
that most of its reads came, so a read with no clear relatives is never turned.
"""

import numpy as np

from seqtools import dna
from seqtools.esprit.hierarchy import find
from seqtools.jit import inline, kernel

_K = 12
_WORDS = 4**_K
# Clear evidence: this share of a read's words, at least so many, and so many times the contrary.
_SHARES = (0.3, 0.08)
_FEWEST_WORDS = 6
_MAJORITY = 4
_READS_PER_CALL = 4096


def strands(sequences: list[bytes], balance: np.ndarray) -> np.ndarray:
    """Say which of the ranked `sequences` to turn round.

    `balance` is the reads that came as each sequence, less those that came reversed.
    """
    codes = dna.encode(b"".join(sequences))
    starts = np.cumsum([0, *map(len, sequences)])
    # Node 2 i is sequence i as it stands, and 2 i + 1 its reverse complement.
    parents = np.arange(2 * len(sequences))
    owners, votes = np.zeros(_WORDS, np.int32), np.zeros(len(parents), np.int64)
    families = len(sequences)
    for share in _SHARES:
        for first in range(0, len(sequences) if families > 1 else 0, _READS_PER_CALL):
            some = starts[: first + _READS_PER_CALL + 1]
            families -= _join(codes, some, first, share, owners, votes, parents)
    while not np.array_equal(parents, above := parents[parents]):
        parents = above
    family, is_reversed = np.divmod(parents[::2], 2)
    family_balance = np.bincount(family, np.where(is_reversed, -balance, balance))
    return is_reversed.astype(bool) ^ (family_balance < 0)[family]


@inline
def _vote(
    codes: np.ndarray,
    read: int,
    owners: np.ndarray,
    votes: np.ndarray,
    parents: np.ndarray,
    voted: np.ndarray,
) -> int:
    """Give each word's vote to the family and strand of the first read that had it.

    Lists and counts the nodes that got votes.
    """
    word = reverse = plain = count = 0
    owner = node = -1
    for code in codes:
        word = (word << 2 | code & 3) & (_WORDS - 1)
        reverse = reverse >> 2 | (3 - (code & 3)) << 2 * (_K - 1)
        plain = 0 if code == dna.AMBIGUOUS else plain + 1
        if plain >= _K and word != reverse:
            lesser, strand = np.uint64(min(word, reverse)), np.int64(reverse < word)
            if not owners[lesser]:
                owners[lesser] = 2 * read + strand + 1
            if (owners[lesser] - 1) ^ strand != owner:
                owner = (owners[lesser] - 1) ^ strand
                node = voted[count] = find(parents, owner)
                count += votes[node] == 0
            votes[np.uint64(node)] += 1
    return count


@kernel
def _join(
    codes: np.ndarray,
    starts: np.ndarray,
    first: int,
    share: float,
    owners: np.ndarray,
    votes: np.ndarray,
    parents: np.ndarray,
) -> int:
    """Join each read's family to those that it clearly belongs to, and count the joins.

    The roots of a family's two strands are always 2 r and 2 r + 1, for its best rank r.
    """
    joins = 0
    for read in range(first, len(starts) - 1):
        bases = codes[starts[read] : starts[read + 1]]
        voted = np.empty(len(bases), np.int64)
        voted = voted[: _vote(bases, read, owners, votes, parents, voted)]
        needed = max(_FEWEST_WORDS, share * (len(bases) - _K + 1))
        for node in voted:
            own, other = find(parents, 2 * read), find(parents, node)
            if own >> 1 != other >> 1 and votes[node] >= max(needed, _MAJORITY * votes[node ^ 1]):
                root, lesser = min(own, other), max(own, other)
                parents[lesser], parents[lesser ^ 1] = root, root ^ 1
                joins += 1
        for node in voted:
            votes[node] = 0
    return joins
