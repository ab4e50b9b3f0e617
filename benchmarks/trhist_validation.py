"""Power, false calls and size error of `trhist compare` on simulated cohorts.

python benchmarks/trhist_validation.py [--cohort START_MB:SEED ...] [--condition NAME ...]

The method was tuned on the cohorts 0:1, 2:2, 4:11, 6:12 and 8:13. The default cohorts are others.
"""

import argparse
import logging
import random
import shutil
import statistics
import subprocess
from collections import Counter
from pathlib import Path

from timing import SCRATCH, print_header, print_row
from trhist_simulation import SAMPLES, Allele, make_cohort, sequence_with_art

from seqtools import trhist

CONDITIONS = ("30x", "one control", "10x", "100 bases", "trimmed", "artefacts", "BAM")
ADAPTERS = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCAC", "AGATCGGAAGAGCGTCGTGTAGGGAAAGAGTGT"
NEAR = 500


def altered(condition: str, bases: list[str], rng: random.Random) -> list[str] | None:
    """Return a pair's bases as the condition has them, or None to drop the pair."""
    if condition == "10x":
        return bases if rng.random() < 1 / 3 else None
    if condition == "trimmed":
        return [read[: rng.randint(75, 149)] if rng.random() < 0.7 else read for read in bases]
    luck, cut = rng.random(), rng.randint(0, 140)
    if luck < 0.05:
        tail = "".join(rng.choices("GACT", [97, 1, 1, 1], k=150))
        return [bases[0], (bases[1][:cut] + tail)[:150]]
    if luck < 0.1:
        insert = bases[0][:cut]
        inserts = insert, insert.translate(str.maketrans("ACGT", "TGCA"))[::-1]
        return [(a + b + "A" * 8 + "G" * 150)[:150] for a, b in zip(inserts, ADAPTERS, strict=True)]
    return bases


def reads_for(folder: Path, sample: str, condition: str, seed: int) -> list[Path]:
    length, seed = 100 if condition == "100 bases" else 150, 10 * seed + SAMPLES.index(sample)
    mates = sequence_with_art(
        folder / f"{sample}.fa", folder / f"{sample}_{length}_", length, 15, seed
    )
    if condition == "BAM":
        if not (bam := folder / f"{sample}.bam").exists():
            script = (
                '[ -e "$1.sa" ] || bwa index "$1"; bwa mem "$1" "$2" "$3" | samtools sort -o "$4"'
            )
            words = ["sh", "-c", script, "sh", folder / "reference.fa", *mates, bam]
            subprocess.run(words, check=True, capture_output=True)
        return [bam]
    if condition in ("30x", "one control", "100 bases"):
        return mates
    changed, rng = (
        [folder / f"{sample}_{condition}_{mate}.fq" for mate in (1, 2)],
        random.Random(seed),
    )
    if not changed[1].exists():
        lines = [path.read_text().splitlines() for path in mates]
        records: list[list[str]] = [[], []]
        for at in range(0, len(lines[0]), 4):
            for mate, bases in enumerate(
                altered(condition, [own[at + 1] for own in lines], rng) or []
            ):
                qualities = lines[mate][at + 3][: len(bases)]
                records[mate].append(f"{lines[mate][at]}\n{bases}\n+\n{qualities}\n")
        for path, own in zip(changed, records, strict=True):
            path.write_text("".join(own))
    return changed


def score(
    calls: list[dict], alleles: list[Allele], case: str, controls: list[str], tally: Counter
) -> list[float]:
    """Count hits and false calls in `tally`; return the relative size error of each hit."""
    errors, explained = [], []
    for allele in (allele for allele in alleles if case in allele.carriers):
        if set(controls) & set(allele.carriers):
            tally["shared"] += 1
            continue
        kind, motif = "long" if allele.size > 160 else "short", trhist.canonical_motif(allele.unit)
        near = (call for call in calls if abs(call["start"] - allele.start) < NEAR)
        hit = next((call for call in near if call["motif"] == motif), None)
        tally[kind] += 1
        if not hit:
            logging.info(
                "missed in %s: %s", case, (allele.start, allele.end, allele.unit, allele.size)
            )
            continue
        explained.append(hit)
        tally[f"{kind} called"] += 1
        tally["inside"] += hit["size_low"] - 3 <= allele.size <= (hit["size_high"] or 1e9) + 3
        errors.append(abs(hit["size"] / allele.size - 1))
        logging.debug("%s %s", allele.size, list(hit.values()))
    for call in (call for call in calls if call not in explained):
        logging.info("false in %s: %s", case, list(call.values()))
        tally["false"] += 1
    return errors


def validate(condition: str, cohorts: list[str], megabases: float) -> None:
    tally, errors = Counter(), []
    for cohort in cohorts:
        start_mb, seed = map(int, cohort.split(":"))
        folder = SCRATCH / f"trhist-cohort-{start_mb}-{megabases:g}-{seed}"
        alleles = make_cohort(folder, start_mb, megabases, seed)
        shutil.rmtree(results := folder / condition.replace(" ", "-"), ignore_errors=True)
        for sample in SAMPLES:
            reads = reads_for(folder, sample, condition, seed)
            reference = None if condition == "BAM" else folder / "reference.fa"
            trhist.scan(reads, results / sample, reference=reference, threads=1)
        for number, case in enumerate(SAMPLES):
            controls = [*SAMPLES[number + 1 :], *SAMPLES[:number]]
            controls = controls[:1] if condition == "one control" else controls
            scans = [results / control for control in controls]
            result = trhist.compare([results / case], scans, results / f"calls-{case}")
            errors += score(result.table("expansions").to_dicts(), alleles, case, controls, tally)
    called = (
        f"{tally[f'{kind} called']} of {tally[kind]} ({tally[f'{kind} called'] / tally[kind]:.1%})"
        for kind in ("long", "short")
    )
    sizes = f"{statistics.median(errors):.1%}", f"{tally['inside'] / len(errors):.0%}"
    print_row(condition, *called, tally["shared"], tally["false"], *sizes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohort", nargs="+", default=["5:21", "7:22"])
    parser.add_argument("--condition", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--megabases", type=float, default=2)
    parser.add_argument(
        "-v", action="count", default=0, help="list the errors; twice, the hits too"
    )
    given = parser.parse_args()
    logging.basicConfig(level=logging.WARNING - 10 * given.v, format="%(message)s")
    for name in "numba", "seqtools":
        logging.getLogger(name).setLevel(logging.WARNING)
    print_header(
        *("condition", "200 to 2,000 bases", "105 to 135 bases", "shared with a control"),
        *("false calls", "median size error", "size in its interval"),
    )
    for name in given.condition:
        validate(name, given.cohort, given.megabases)
