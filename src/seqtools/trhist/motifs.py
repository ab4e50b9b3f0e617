"""A motif: the shortest unit, as the first of its rotations and its reverse complement's."""

import re

from seqtools.errors import OptionError

_COMPLEMENT = str.maketrans("ACGT", "TGCA")
# As the literature on repeat disorders and telomeres spells them.
_FAMILIAR_SPELLINGS = (
    "CA CT CG CAG CGG GAA GAC TTTA GATA CCTG TTTTA TTTCA ATTCT TGGAA AAGGG ACAGG GGGCC "
    "GGGGCC GGCCTG TTAGGG CCCTCT TAAAATAGAA CCCCGCCCCGCG"
)


def canonical_motif(spelling: str) -> str:
    """Return `AGC` for `CAG`, `ctg` or `CAGCAG`."""
    unit = spelling.strip().upper().replace("U", "T")
    if not re.fullmatch("[ACGT]+", unit):
        raise OptionError(f"a motif is made of A, C, G and T, and {spelling!r} is not")
    unit = unit[: (unit + unit).index(unit, 1)]
    strands = unit, unit.translate(_COMPLEMENT)[::-1]
    return min(strand[turn:] + strand[:turn] for strand in strands for turn in range(len(unit)))


FAMILIAR = {canonical_motif(spelling): spelling for spelling in _FAMILIAR_SPELLINGS.split()}


def label(motif: str) -> str:
    """Return `AGC (CAG)` for `AGC`."""
    familiar = FAMILIAR.get(motif, motif)
    return motif if familiar == motif else f"{motif} ({familiar})"
