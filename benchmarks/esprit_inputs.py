"""Simulated amplicon sets for the esprit benchmarks, grown from real sequences."""

import numpy as np
from timing import DATA, SCRATCH

from seqtools import esprit

AMPLICONS = DATA / "amplicons"
MISEQ = AMPLICONS / "miseq_sop_v4_all.fasta.gz"
_PACBIO = "pacbio_fecal_ccs.fastq.gz"

# Name: real reads, the part of each that is used, species, mean errors a read, unique sequences.
SIMULATED = {
    "v4-clonal": ("miseq_sop_v4_mock.fasta.gz", slice(None), 20, 1.0, 12_000),
    "v4-large": (MISEQ.name, slice(None), 5_000, 0.6, 200_000),
    "v2-454": ("qiime_fasting_454_v2.fasta.gz", slice(None), 900, 1.0, 12_000),
    "400-diverse": (_PACBIO, slice(350, 750), 6_000, 1.0, 12_000),
    "60-base": ("sogin_v6_1000.fasta.gz", slice(None), 10_000, 0.3, 40_000),
    "1500-base": (_PACBIO, slice(None), 500, 3.0, 6_000),
}


def _mutated(rng, bases, edits):
    """One edit in ten is a gap of one base."""
    bases = bytearray(bases)
    for place, kind in zip(rng.random(edits), rng.random(edits), strict=True):
        at, base = int(place * len(bases)), b"ACGT"[rng.integers(4)]
        if kind < 0.9:
            bases[at] = b"CGTA"[(b"ACGT".index(bases[at]) + base % 3) % 4]
        elif kind < 0.95:
            bases.insert(at, base)
        else:
            del bases[at]
    return bytes(bases)


def simulated(name):
    """Species are real OTUs or lie 2 to 8% from one, and have log-normal abundances."""
    path = SCRATCH / f"esprit-{name}.fasta"
    if path.exists():
        return path
    source, part, count, errors, uniques = SIMULATED[name]
    rng = np.random.default_rng(1)
    otus = esprit.cluster(AMPLICONS / source, cutoff=0.03)
    species = [
        otus.community.sequences[rank][part] for rank in otus.at(0.03).representatives[:count]
    ]
    while len(species) < count:
        parent = species[rng.integers(len(species))]
        species.append(_mutated(rng, parent, round(len(parent) * rng.uniform(0.02, 0.08))))
    weights = rng.lognormal(0, 1.5, count)
    sizes = {}
    while len(sizes) < uniques:
        for kind in rng.choice(count, min(10_000, uniques - len(sizes)), p=weights / weights.sum()):
            read = _mutated(rng, species[kind], rng.poisson(errors))
            sizes[read] = sizes.get(read, 0) + 1
    return write_sized(path, sizes.items())


def write_sized(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (b">u%d;size=%d\n%b\n" % (i, size, bases) for i, (bases, size) in enumerate(records))
    path.write_bytes(b"".join(lines))
    return path
