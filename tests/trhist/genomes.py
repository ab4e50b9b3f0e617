"""Small simulated genomes and their reads."""

import random
from pathlib import Path

from seqtools import trhist

SPACER = 2_000


def random_bases(count, seed):
    return "".join(random.Random(seed).choices("ACGT", k=count))


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def write_fastq(prefix, pairs, name="pair"):
    paths = [Path(f"{prefix}_R{mate}.fq") for mate in (1, 2)]
    for mate, path in enumerate(paths):
        records = (
            f"@{name}{number}/{mate + 1}\n{pair[mate]}\n+\n{'F' * len(pair[mate])}\n"
            for number, pair in enumerate(pairs)
        )
        path.write_text("".join(records))
    return paths


class Genome:
    """Random spacers with the given repeats between them."""

    def __init__(self, folder, repeats, seed=1):
        self.folder, self.repeats = folder, repeats
        self.spacers = [random_bases(SPACER, f"{seed} {i}") for i in range(len(repeats) + 1)]
        self.reference = folder / "reference.fa"
        self.reference.write_text(f">chr1\n{self.haplotype({})}\n")

    def start_of(self, locus):
        return SPACER * (locus + 1) + sum(map(len, self.repeats[:locus]))

    def haplotype(self, alleles):
        repeats = [alleles.get(i, repeat) for i, repeat in enumerate([*self.repeats, ""])]
        return "".join(map("".join, zip(self.spacers, repeats, strict=True)))

    def pairs(self, name, first=None, second=None, *, depth=30, length=150):
        rng, pairs = random.Random(name), []
        for sequence in self.haplotype(first or {}), self.haplotype(second or {}):
            for _ in range(round(len(sequence) * depth / (4 * length))):
                size = max(round(rng.gauss(400, 40)), length)
                start = rng.randrange(len(sequence) - size)
                fragment = list(sequence[start : start + size])
                fragment[rng.randrange(size)] = rng.choice("ACGT")
                strands = "".join(fragment), reverse_complement("".join(fragment))
                pairs.append([strand[:length] for strand in rng.sample(strands, 2)])
        rng.shuffle(pairs)
        return pairs

    def scan(self, name, *alleles, pairs=None, catalog=None, **reads):
        files = write_fastq(self.folder / name, pairs or self.pairs(name, *alleles, **reads))
        options = {"reference": self.reference, "catalog": catalog, "threads": 1}
        return trhist.scan(files, self.folder / name, **options)

    def calls(self, cases, controls, outliers=False, **settings):
        options = {"settings": trhist.CompareSettings(**settings), "outliers": outliers}
        result = trhist.compare(cases, controls, self.folder / "calls", force=True, **options)
        return result.table("expansions").to_dicts()
