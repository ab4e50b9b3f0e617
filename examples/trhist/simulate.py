"""Writes the simulated cohort in this folder: a reference, a catalog, a patient and three controls.

Every sample's repeats vary by a few units. The patient also has, on one haplotype, a long GGGGCC
allele, a CAG allele just shorter than a read, and a TTTCA repeat where the reference has none.
The mother shares the patient's long TTTA allele, so that one is no call.
"""

import gzip
import random
from pathlib import Path

HERE = Path(__file__).parent
DEPTH, READ, FRAGMENT, SPACER, ERROR_RATE = 30, 150, 400, 1500, 0.002

# Unit, its copies in the reference, and for a catalog locus (id, pathogenic unit, threshold).
REPEATS = [
    ("CAG", 17, ("DEMO1", "CAG", 36)),
    ("CA", 28, None),
    ("GGGGCC", 5, ("DEMO2", "GGGGCC", 31)),
    ("TTTA", 14, None),
    ("TTTCA", 0, None),
    ("GAA", 9, ("DEMO3", "GAA", 56)),
]
EXPANDED = {"patient": {"CAG": 42, "GGGGCC": 120, "TTTCA": 60, "TTTA": 70}, "mother": {"TTTA": 70}}
LANES = {"patient": 2, "mother": 1, "father": 1, "sibling": 1}

rng = random.Random(7)
spacers = ["".join(rng.choices("ACGT", k=SPACER)) for _ in range(len(REPEATS) + 1)]


def chromosome(copies):
    repeats = [unit * count for (unit, _, _), count in zip(REPEATS, copies, strict=True)]
    return "".join(map("".join, zip(spacers, [*repeats, ""], strict=True)))


def haplotype(expanded):
    return chromosome(
        expanded.get(unit, count and count + rng.randint(-2, 2)) for unit, count, _ in REPEATS
    )


def record(name, bases):
    misread = [rng.random() < ERROR_RATE for _ in bases]
    called = (
        rng.choice("ACGT".replace(base, "")) if is_wrong else base
        for base, is_wrong in zip(bases, misread, strict=True)
    )
    return f"@{name}\n{''.join(called)}\n+\n{''.join('F,'[is_wrong] for is_wrong in misread)}\n"


def fragments(sequence):
    for _ in range(len(sequence) * DEPTH // (4 * READ)):
        size = max(round(rng.gauss(FRAGMENT, 50)), READ)
        start = rng.randrange(len(sequence) - size)
        forward = sequence[start : start + size]
        reverse = forward.translate(str.maketrans("ACGT", "TGCA"))[::-1]
        yield rng.sample([forward[:READ], reverse[:READ]], 2)


reference = chromosome(count for _, count, _ in REPEATS)
lines = (reference[start : start + 60] for start in range(0, len(reference), 60))
(HERE / "reference.fa").write_text("\n".join([">chrDemo simulated", *lines, ""]))

catalog = [
    "#chrom\tstart\tstop\tid\tgene\treference_motif_reference_orientation\t"
    "pathogenic_motif_reference_orientation\tpathogenic_min\tinheritance\tdisease"
]
end = 0
for unit, count, entry in REPEATS:
    start = end + SPACER
    end = start + len(unit) * count
    if entry:
        gene, pathogenic, threshold = entry
        cells = "chrDemo", start, end, f"{unit}_{gene}", gene, unit, pathogenic, threshold, "AD"
        catalog.append("\t".join([*map(str, cells), f"Made-up disorder {gene[-1]}"]))
(HERE / "catalog.bed").write_text("\n".join([*catalog, ""]))

for sample, lanes in LANES.items():
    pairs = [*fragments(haplotype(EXPANDED.get(sample, {}))), *fragments(haplotype({}))]
    rng.shuffle(pairs)
    for lane in range(1, lanes + 1):
        for mate in 1, 2:
            numbered = list(enumerate(pairs))[lane - 1 :: lanes]
            text = "".join(record(f"{sample}.{n}/{mate}", pair[mate - 1]) for n, pair in numbered)
            name = f"{sample}_L{lane}" if lanes > 1 else sample
            (HERE / f"{name}_R{mate}.fastq.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
