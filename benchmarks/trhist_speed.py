"""Time and memory of trhist, beside `igzip -dc`, TRF and pytrf.

python benchmarks/trhist_speed.py [prepare] [scan] [threads] [reference] [bam] [growth] [peers]
                                  [compare] [start]
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from timing import (
    DATA,
    ROOT,
    SCRATCH,
    SEQTOOLS,
    call_cost,
    command_cost,
    in_turns,
    print_header,
    print_row,
)
from trhist_simulation import human_sequence, sequence_with_art

from seqtools import trhist

HERE = SCRATCH / "trhist-speed"
REFERENCE, BAM, OUT = HERE / "reference.fa", HERE / "third.bam", HERE / "out"
LARGE_BAM = HERE / "tenfold.bam"


def mates(name: str) -> list[Path]:
    return [HERE / f"{name}_R{mate}.fq.gz" for mate in (1, 2)]


def shell(script: str, *arguments: object) -> None:
    words = ["bash", "-c", script, "bash", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True)


def joined(name: str, parts: list[list[Path]]) -> None:
    for mate, target in enumerate(mates(name)):
        if not target.exists():
            shell('cat "${@:2}" > "$1"', target, *(part[mate] for part in parts))


def prepare() -> None:
    """ART's reads of 10 Mb of chromosome 20, in ten lanes; and real reads, many times over."""
    HERE.mkdir(parents=True, exist_ok=True)
    if not REFERENCE.exists():
        REFERENCE.write_text(f">chr20\n{human_sequence(0, 10)}\n")
        shell('bwa index "$1"', REFERENCE)
    for lane in range(10):
        if not mates(f"lane{lane}")[1].exists():
            plain = sequence_with_art(REFERENCE, HERE / f"lane{lane}_", 150, 9, lane)
            for source, target in zip(plain, mates(f"lane{lane}"), strict=True):
                shell('gzip -4 < "$1" > "$2"; rm "$1"', source, target)
    joined("art", [mates(f"lane{lane}") for lane in range(10)])
    joined("third", [mates(f"lane{lane}") for lane in range(3)])
    for name, copies in (
        ("NA12878_chr20", 116),
        ("NA12885_scattered", 142),
        ("TNRC6A_HG00683", 5000),
    ):
        joined(name, [[DATA / "reads" / f"{name}_R{mate}.fq.gz" for mate in (1, 2)]] * copies)
    if not BAM.exists():
        shell('bwa mem "$1" "$2" "$3" | samtools sort -o "$4"', REFERENCE, *mates("third"), BAM)
    if not LARGE_BAM.exists():
        renamed = 'for copy in {0..9}; do samtools view "$1" | sed "s/^/$copy/"; done'
        shell(f'(samtools view -H "$1"; {renamed}) | samtools view -1 -o "$2"', BAM, LARGE_BAM)


def scan_cost(*arguments: object, threads: int = 1, repeats: int = 2):
    words = "trhist", "scan", *arguments, "-o", OUT, "--force", "--threads", threads
    return command_cost(SEQTOOLS, *words, repeats=repeats)


def reads_scanned() -> int:
    return json.loads((OUT / "summary.json").read_text())["reads"]


def scan() -> None:
    print_header("reads", "pairs", "igzip -dc, s", "scan, s", "ratio", "µs a read", "MB")
    for name in "art", "NA12878_chr20", "NA12885_scattered", "TNRC6A_HG00683":
        floor, ours = in_turns(
            partial(command_cost, "igzip", "-dc", *mates(name)),
            partial(scan_cost, *mates(name), repeats=1),
        )
        times = f"{floor.cpu:.2f}", f"{ours.cpu:.2f}", f"{ours.cpu / floor.cpu:.2f}"
        each = f"{1e6 * ours.cpu / reads_scanned():.2f}"
        print_row(name, f"{reads_scanned() // 2:,}", *times, each, f"{ours.megabytes:.0f}")


def threads() -> None:
    print_header("input", "1 thread, s", "2 threads, s", "speed-up")
    joined("large", [mates("art")] * 3)
    inputs = {"3 M pairs": mates("art"), "9 M pairs": mates("large")}
    inputs |= {"BAM, 0.9 M pairs": [BAM], "BAM, 9 M pairs": [LARGE_BAM]}
    for name, files in inputs.items():
        runs = (partial(scan_cost, *files, threads=count, repeats=1) for count in (1, 2))
        one, two = (cost.wall for cost in in_turns(*runs))
        print_row(name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}")


def reference() -> None:
    print_header("input", "scan, s", "with --reference, s", "added")
    for name, title in ("art", "3 M pairs, 90x"), ("third", "0.9 M pairs, 27x"):
        plain, placed = scan_cost(*mates(name)), scan_cost(*mates(name), "--reference", REFERENCE)
        print_row(
            title, f"{plain.cpu:.2f}", f"{placed.cpu:.2f}", f"{placed.cpu / plain.cpu - 1:.0%}"
        )


def bam() -> None:
    print_header("input", "FASTQ, s", "BAM with its loci, s", "ratio")
    plain, aligned = scan_cost(*mates("third")), scan_cost(BAM)
    print_row(
        "0.9 M pairs", f"{plain.cpu:.2f}", f"{aligned.cpu:.2f}", f"{aligned.cpu / plain.cpu:.2f}"
    )


def growth() -> None:
    print_header("command", "input", "CPU s", "MB")
    for name, pairs in ("lane0", "0.3 M pairs"), ("art", "3 M pairs"):
        for more in [], ["--reference", REFERENCE]:
            cost = scan_cost(*mates(name), *more, repeats=1)
            print_row(
                " ".join(["scan", *more[:1]]), pairs, f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}"
            )
    for path, pairs in (BAM, "0.9 M pairs"), (LARGE_BAM, "9 M pairs"):
        cost = scan_cost(path, repeats=1)
        print_row("scan of BAM", pairs, f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}")
    sequence = human_sequence(0, 10)
    for megabases in 10, 100:
        (assembly := HERE / "assembly.fa").write_text(f">one\n{sequence * (megabases // 10)}\n")
        cost = scan_cost(assembly, repeats=1)
        print_row(
            "scan", f"one record of {megabases} Mb", f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}"
        )


def peers() -> None:
    """TRF and pytrf are timed on the first 20,000 reads, already unpacked."""
    import pytrf

    with gzip.open(mates("art")[0], "rt") as file:
        reads = [line.strip() for line in islice(file, 1, 80_000, 4)]
    (fasta := HERE / "sample.fa").write_text("".join(f">{i}\n{r}\n" for i, r in enumerate(reads)))
    list(trhist.find_repeats(reads))
    # TRF's exit code is its count of sequences.
    trf = 'trf "$1" 2 7 7 80 10 40 20 -h -ngs; [ $? != 127 ]'
    costs = {
        "trf 2 7 7 80 10 40 20": command_cost("sh", "-c", trf, "sh", fasta),
        "pytrf.ATRFinder": call_cost(lambda: [pytrf.ATRFinder("r", r).as_list() for r in reads]),
        "pytrf.STRFinder (exact)": call_cost(
            lambda: [pytrf.STRFinder("r", r).as_list() for r in reads]
        ),
        "trhist.find_repeats": call_cost(lambda: list(trhist.find_repeats(reads)), repeats=3),
    }
    print_header("program", "µs a read")
    for name, cost in costs.items():
        print_row(name, f"{1e6 * cost.cpu / len(reads):.1f}")


def cohort_of(samples: int, loci: int) -> list[Path]:
    """Real rows of loci.tsv, tiled along the chromosome; one in 1,000 is swapped for another."""
    folders = [HERE / f"cohort-{loci}" / f"sample{number}" for number in range(samples)]
    if not folders[-1].exists():
        model = trhist.scan(mates("third"), OUT, reference=REFERENCE, force=True).folder
        rows = pl.read_csv(model / "loci.tsv", separator="\t", infer_schema=False)
        for number, folder in enumerate(folders):
            rng, places = np.random.default_rng(number), 2_000 * np.arange(loci)
            usual = np.arange(loci) % len(rows)
            drawn = np.where(rng.random(loci) < 0.001, rng.integers(len(rows), size=loci), usual)
            table = rows[drawn].with_columns(
                start=places, end=places + 60, motif=rows["motif"][usual]
            )
            shutil.copytree(model, folder, copy_function=shutil.copy, dirs_exist_ok=True)
            table.write_csv(folder / "loci.tsv", separator="\t")
    return folders


def compare() -> None:
    print_header("samples x loci", "design", "CPU s", "MB")
    for samples in 10, 100:
        first, *rest = cohort_of(samples, 50_000)
        for design, role in ("one case", "--control"), ("--outliers", "--case"):
            words = ["--case", first, *(word for folder in rest for word in (role, folder))]
            words += ["--outliers"] * (role == "--case")
            cost = command_cost(SEQTOOLS, "trhist", "compare", *words, "-t1", "-o", OUT, "--force")
            print_row(f"{samples} x 50,000", design, f"{cost.cpu:.1f}", f"{cost.megabytes:.0f}")


def start() -> None:
    example = ROOT / "examples" / "trhist"
    reads = sorted(example.glob("patient_*"))
    everything = "--reference", example / "reference.fa", "--catalog", example / "catalog.bed"
    print_header("the example", "first run, s", "later runs, s")
    for name, more in ("scan", ()), ("scan --reference --catalog", everything):
        with tempfile.TemporaryDirectory() as cache:
            words = SEQTOOLS, "trhist", "scan", *reads, *more, "-o", OUT, "--force"
            env = {**os.environ, "SEQTOOLS_CACHE_DIR": cache}
            cold, warm = command_cost(*words, env=env), command_cost(*words, env=env, repeats=3)
        print_row(name, f"{cold.wall:.1f}", f"{warm.wall:.2f}")


if __name__ == "__main__":
    sections = prepare, scan, threads, reference, bam, growth, peers, compare, start
    for section in sections:
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
