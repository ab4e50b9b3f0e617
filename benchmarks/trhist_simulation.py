"""Simulated cohorts on real human sequence, sequenced by ART. Nothing here uses seqtools.

Every sample has alleles of its own, so each is a case with the others as its controls.
"""

import gzip
import json
import random
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from timing import DATA

SAMPLES = ("a", "b", "c", "d")
LONG, SHORT, SHARED = 24, 12, 10
SPACING = 4_000


@dataclass(frozen=True)
class Allele:
    start: int
    end: int
    unit: str
    size: int
    sequence: str
    carriers: list[str]


def human_sequence(start_mb: float, megabases: float) -> str:
    with gzip.open(DATA / "reads" / "GRCh37_chr20_1M-11M.fa.gz", "rt") as file:
        bases = "".join(line.strip() for line in file if line[0] != ">").upper()
    return bases[int(start_mb * 1e6) : int((start_mb + megabases) * 1e6)]


def is_primitive(unit: str) -> bool:
    return (unit + unit).index(unit, 1) == len(unit)


def exact_repeats(sequence: str) -> list[tuple[int, int, str]]:
    """Return disjoint (start, end, unit) of 1 to 20 bases a unit, longest first."""
    codes, found = np.frombuffer(sequence.encode(), np.uint8), []
    for period in range(1, 21):
        changes = np.diff(codes[period:] == codes[:-period], prepend=False, append=False)
        runs = np.flatnonzero(changes).reshape(-1, 2) + np.array([0, period])
        least = max(12, period * (3 if period <= 6 else 2))
        for start, end in runs[runs[:, 1] - runs[:, 0] >= least].tolist():
            if is_primitive(unit := sequence[start : start + period]):
                found.append((start, end, unit))
    taken, kept = np.zeros(len(codes), bool), []
    for start, end, unit in sorted(found, key=lambda run: run[0] - run[1]):
        if not taken[start:end].any():
            taken[start:end] = True
            kept.append((start, end, unit))
    return kept


def copies(unit: str, size: int) -> str:
    return (unit * (size // len(unit) + 1))[:size]


def mutated(bases: str, rate: float, rng: random.Random) -> str:
    """One mutation in five is an insertion or a deletion."""

    def mutate(base: str) -> str:
        other = rng.choice("ACGT".replace(base, ""))
        return rng.choices([other, "", base + other], [8, 1, 1])[0]

    return "".join(mutate(base) if rng.random() < rate else base for base in bases)


def plant(sequence: str, repeats: list, rng: random.Random) -> list[Allele]:
    """Half of the alleles grow from a repeat of the reference, and a third are 1 to 4% impure."""
    plans = [([sample], kind) for sample in SAMPLES for kind in ["long"] * LONG + ["short"] * SHORT]
    for _ in range(SHARED):
        plans.append(
            (rng.sample(SAMPLES, rng.randint(2, 4)), rng.choice(["long", "long", "short"]))
        )
    known = [r for r in repeats if len(r[2]) >= 3 and 16 <= r[1] - r[0] <= 70]
    alleles: list[Allele] = []
    for carriers, kind in plans:
        while True:
            if len(alleles) % 2:
                start, end, unit = rng.choice(known)
            else:
                start = end = rng.randrange(SPACING, len(sequence) - SPACING)
                unit = "".join(rng.choices("ACGT", k=rng.randint(3, 20)))
            is_apart = all(abs(start - other.start) > SPACING for other in alleles)
            if is_apart and is_primitive(unit) and SPACING < start < len(sequence) - SPACING:
                break
        size = rng.randint(105, 135) if kind == "short" else round(200 * 10 ** rng.random())
        rate = rng.uniform(0.01, 0.04) if rng.random() < 1 / 3 else 0
        bases = mutated(copies(unit, size), rate, rng)
        alleles.append(Allele(start, end, unit, len(bases), bases, carriers))
    return alleles


def haplotype(sequence: str, repeats: list, snps: list, alleles: list[Allele], rng) -> str:
    """Every repeat gains or loses up to three units; a long unit, up to two."""
    edits = [(allele.start, 0, allele.end, allele.sequence) for allele in alleles]
    planted = np.zeros(len(sequence), bool)
    for allele in alleles:
        planted[allele.start - 1 : allele.end + 1] = True
    for start, end, unit in repeats:
        most = 3 if len(unit) <= 6 else 2
        size = end - start + len(unit) * rng.randint(-most, most)
        if size >= len(unit) and not planted[start:end].any():
            edits.append((start, 1, end, copies(unit, size)))
    edits += [(at, 2, at + 1, base) for at, base, share in snps if rng.random() < share]
    pieces, done = [], 0
    for start, _, end, bases in sorted(edits):
        if start >= done:
            pieces += [sequence[done:start], bases]
            done = end
    return "".join(pieces) + sequence[done:]


def make_cohort(folder: Path, start_mb: float, megabases: float, seed: int) -> list[Allele]:
    """Write reference.fa and each sample's two haplotypes, once."""
    if not (folder / "alleles.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        rng, sequence = random.Random(seed), human_sequence(start_mb, megabases)
        (folder / "reference.fa").write_text(f">region\n{sequence}\n")
        repeats = exact_repeats(sequence)
        alleles = plant(sequence, repeats, rng)
        places = rng.sample(range(len(sequence)), len(sequence) // 400)
        snps = [(at, rng.choice("ACGT"), rng.random() ** 2) for at in places]
        for sample in SAMPLES:
            own = [allele for allele in alleles if sample in allele.carriers]
            first, second = (haplotype(sequence, repeats, snps, some, rng) for some in (own, []))
            (folder / f"{sample}.fa").write_text(f">one\n{first}\n>two\n{second}\n")
        (folder / "alleles.json").write_text(json.dumps([asdict(allele) for allele in alleles]))
    return [Allele(**fields) for fields in json.loads((folder / "alleles.json").read_text())]


def sequence_with_art(fasta: Path, prefix: Path, length: int, fold: float, seed: int) -> list[Path]:
    """Return R1 and R2, made once, with `fold` reads' depth on each sequence of the FASTA."""
    mates = [Path(f"{prefix}{mate}.fq") for mate in (1, 2)]
    if not (done := Path(f"{prefix}done")).exists():
        system, fragment = ("HS25", 400) if length == 150 else ("HS20", 320)
        words = f"-ss {system} -p -na -q -l {length} -f {fold} -m {fragment} -s 50 -rs {seed}"
        command = ["art_illumina", *words.split(), "-i", fasta, "-o", prefix]
        subprocess.run(command, check=True, capture_output=True)
        done.touch()
    return mates
