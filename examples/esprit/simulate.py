"""Write the simulated 16S reads in this folder: four samples of a made-up community.

Eighty species descend from one random 253-base sequence. Reads carry the V4 primers, errors that
follow their qualities, and a random strand; a few are fragments or have an uncalled base.
"""

import gzip
import random
from pathlib import Path

FORWARD, REVERSE = "GTGCCAGCAGCCGCGGTAA", "GGACTACCAGGGTATCTAAT"
# Each sample's reads, and how steeply its species' abundances fall.
SAMPLES = {"gut-1": (400, 1.8), "gut-2": (300, 1.6), "soil-1": (400, 1.1), "soil-2": (250, 1.0)}

rng = random.Random(16)


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def another(base):
    return rng.choice("ACGT".replace(base, ""))


def descendant(bases, rate):
    changed = [another(base) if rng.random() < rate else base for base in bases]
    if rng.random() < 0.5:
        del changed[rng.randrange(len(changed))]
    return "".join(changed)


def sequenced(species):
    bases = FORWARD + species + reverse_complement(REVERSE)
    qualities = rng.choices([38, 25, 10], [96, 3, 1], k=len(bases))
    read = "".join(
        another(base) if rng.random() < 10 ** (-quality / 10) else base
        for base, quality in zip(bases, qualities, strict=True)
    )
    if (luck := rng.random()) < 0.01:
        read = read[:90]
    elif luck < 0.02:
        read = read[:100] + "N" + read[101:]
    marks = "".join(chr(33 + quality) for quality in qualities[: len(read)])
    return (reverse_complement(read), marks[::-1]) if rng.random() < 0.1 else (read, marks)


root = "".join(rng.choices("ACGT", k=253))
families = [descendant(root, 0.12) for _ in range(16)]
community = [descendant(family, 0.035) for family in families for _ in range(5)]
for sample, (reads, steepness) in SAMPLES.items():
    ranked = community if sample.startswith("gut") else community[::-1]
    weights = [rank**-steepness for rank in range(1, len(ranked) + 1)]
    lines = []
    for number, species in enumerate(rng.choices(ranked, weights, k=reads), 1):
        lines.append("@{}_{}\n{}\n+\n{}\n".format(sample, number, *sequenced(species)))
    text = "".join(lines).encode()
    Path(__file__).with_name(f"{sample}.fastq.gz").write_bytes(gzip.compress(text, mtime=0))
