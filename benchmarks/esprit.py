"""Times `seqtools esprit` beside vsearch, cd-hit-est and mothur.

Usage: python benchmarks/esprit.py [SECTION[:SET,...]]...
"""

import json
import sys
from functools import partial

import numpy as np
from esprit_inputs import AMPLICONS, MISEQ, SIMULATED, simulated, write_sized
from timing import (
    ROOT,
    SCRATCH,
    SEQTOOLS,
    call_cost,
    command_cost,
    in_turns,
    print_header,
    print_row,
)

from seqtools import esprit

OUT = SCRATCH / "esprit-out"
SETS = ["miseq", *(name for name in SIMULATED if name != "v4-large")]
# vsearch aligns every pair, so a random sample with this many cells of matrix gives its rate.
SAMPLED_CELLS = 8e9


def reads_of(name):
    return MISEQ if name == "miseq" else simulated(name)


def ours(*words, threads=1, out=OUT, **options):
    return command_cost(SEQTOOLS, "esprit", *words, "-t", threads, "--force", "-o", out, **options)


def summary(folder=OUT):
    return json.loads((folder / "summary.json").read_text())


def uniques_of(path):
    reads = esprit.prepare(path)
    return list(zip(reads.sequences, reads.abundances.tolist(), strict=True))


def sample_of(records, size):
    chosen = np.random.default_rng(0).choice(len(records), size, replace=False)
    return write_sized(SCRATCH / "esprit-sample.fasta", [records[i] for i in chosen])


def vsearch(*words):
    return command_cost("vsearch", "--quiet", "--threads", 1, *words)


def all_pairs_seconds(records):
    size = int((2 * SAMPLED_CELLS) ** 0.5 / np.mean([len(bases) for bases, _ in records]))
    cost = vsearch("--allpairs_global", sample_of(records, size), "--id", 0.97, "--uc", "/dev/null")
    return cost.cpu * len(records) * (len(records) - 1) / (size * (size - 1))


def mothur(script):
    return command_cost(
        "sh", "-c", 'cd "$0" && mothur "$1"', SCRATCH, f"#set.logfile(name=silent);{script}"
    )


def race(*names):
    print_header(
        "set", "uniques", "vsearch all pairs, s", "0.03, s", "times", "0.10, s", "times", "MB"
    )
    for name in names or SETS:
        records = uniques_of(reads_of(name))
        peer, cells = all_pairs_seconds(records), []
        for cutoff in 0.03, 0.10:
            cost = ours("cluster", reads_of(name), "--cutoff", cutoff)
            cells += [f"{cost.cpu:.1f}", f"{peer / cost.cpu:,.0f}"]
        print_row(name, f"{len(records):,}", f"{peer:,.0f}", *cells, f"{cost.megabytes:.0f}")


def greedy(*names):
    print_header("set", "esprit, s", "API, s", "vsearch --cluster_size, s", "cd-hit-est, s")
    for name in names or SETS:
        path = write_sized(SCRATCH / "esprit-uniques.fasta", uniques_of(reads_of(name)))
        costs = [
            ours("cluster", path, "--cutoff", 0.03),
            call_cost(lambda path=path: esprit.cluster(path, cutoff=0.03, threads=1)),
            vsearch("--cluster_size", path, "--id", 0.97, "--uc", "/dev/null"),
            command_cost("cd-hit-est", "-i", path, "-o", SCRATCH / "cd-hit", "-c", 0.97, "-T", 1),
        ]
        print_row(name, *(f"{cost.cpu:.1f}" for cost in costs))


def linkages(*cutoffs):
    print_header("cutoff", "complete, s", "average, s", "ratio", "MB")
    for cutoff in cutoffs or (0.03, 0.05, 0.10):
        run = partial(ours, "cluster", MISEQ, "--cutoff", cutoff, "--linkage")
        complete, average = in_turns(partial(run, "complete"), partial(run, "average"))
        ratio = f"{average.cpu / complete.cpu:.1f}"
        print_row(
            cutoff, f"{complete.cpu:.1f}", f"{average.cpu:.1f}", ratio, f"{average.megabytes:.0f}"
        )


def stages():
    print_header("command", "distances", "CPU, s", "MB", "times vsearch")
    peer, folder = all_pairs_seconds(uniques_of(MISEQ)), SCRATCH / "esprit-distances"
    for command, given, out in ("distances", MISEQ, folder), ("hcluster", folder, OUT):
        cost = ours(command, given, out=out)
        times = f"{peer / cost.cpu:.0f}" if command == "distances" else ""
        print_row(
            command,
            f"{summary(folder)['pairs']:,}",
            f"{cost.cpu:.1f}",
            f"{cost.megabytes:.0f}",
            times,
        )


def given(*sizes):
    print_header("uniques", "distances", "hcluster, s", "mothur cluster, s", "times")
    for size in map(int, sizes or (3000, 5000)):
        folder, plain = SCRATCH / "esprit-few", SCRATCH / "esprit-few.dist"
        ours("distances", sample_of(uniques_of(MISEQ), size), out=folder)
        command_cost("sh", "-c", 'gzip -dc "$0" > "$1"', folder / "distances.dist.gz", plain)
        counts = "esprit-few/uniques.count_table"
        cost = ours("hcluster", plain, "--count-table", SCRATCH / counts)
        peer = mothur(f"cluster(column={plain.name}, count={counts}, method=furthest, cutoff=0.1)")
        cells = f"{cost.cpu:.1f}", f"{peer.cpu:.1f}", f"{peer.cpu / cost.cpu:.0f}"
        print_row(f"{size:,}", f"{summary(folder)['pairs']:,}", *cells)


def scale(*names):
    print_header("set", "uniques", "CPU, s", "MB", "wall at 1 thread, s", "at 2, s", "ratio")
    for name in names or ("miseq", "v4-large"):
        run = partial(ours, "cluster", reads_of(name), "--cutoff", 0.03)
        one, two = in_turns(partial(run, threads=1), partial(run, threads=2))
        walls = f"{one.wall:.1f}", f"{two.wall:.1f}", f"{one.wall / two.wall:.2f}"
        print_row(
            name, f"{summary()['uniques']:,}", f"{one.cpu:.1f}", f"{one.megabytes:.0f}", *walls
        )


def small():
    print_header("run on the example", "wall, s")
    example = sorted(ROOT.glob("examples/esprit/*.fastq.gz"))
    words = "cluster", *example, "--primer", "GTGYCAGCMGCCGCGGTAA"
    print_row("first", f"{ours(*words, env={'SEQTOOLS_CACHE_DIR': '/dev/null'}).wall:.1f}")
    print_row("later", f"{ours(*words, repeats=3).wall:.2f}")
    print_row("with --report", f"{ours(*words, '--report', repeats=2).wall:.2f}")


def mock():
    print_header("program and method", "OTUs at 0.03", "with 2 reads or more")
    path = write_sized(SCRATCH / "mock.fasta", uniques_of(AMPLICONS / "miseq_sop_v4_mock.fasta.gz"))
    clean, centroids = SCRATCH / "mock-clean.fasta", SCRATCH / "mock-centroids.fasta"
    vsearch("--uchime_denovo", path, "--nonchimeras", clean)

    def row(title, sizes):
        print_row(title, len(sizes), sum(size > 1 for size in sizes))

    for reads, note in (path, ""), (clean, ", after `--uchime_denovo`"):
        for linkage in "complete", "average", "single":
            otus = esprit.cluster(reads, cutoff=0.03, linkage=linkage)
            row(f"esprit, {linkage}{note}", otus.at(0.03).table.totals)
        vsearch(
            "--cluster_size", reads, "--id", 0.97, "--sizein", "--sizeout", "--centroids", centroids
        )
        row(f"vsearch `--cluster_size`{note}", [size for _, size in uniques_of(centroids)])
    ours("distances", path, out=SCRATCH / "mock")
    files = "column=mock/uniques.dist, count=mock/uniques.count_table"
    mothur("pairwise.seqs(fasta=mock/uniques.fasta, cutoff=0.03, processors=2)")
    for method, tag in ("furthest", "fn"), ("opti", "opti_mcc"):
        mothur(f"cluster({files}, method={method}, cutoff=0.03)")
        listed = SCRATCH / "mock" / f"uniques.{tag}.list"
        ours("richness", listed, "--count-table", SCRATCH / "mock" / "uniques.count_table")
        *_, last = (OUT / "richness.tsv").read_text().splitlines()
        otus, singletons = map(int, last.split("\t")[3:5])
        print_row(f"mothur `pairwise.seqs`, {method}", otus, otus - singletons)


if __name__ == "__main__":
    sections = {f.__name__: f for f in (race, greedy, linkages, stages, given, scale, small, mock)}
    SCRATCH.mkdir(parents=True, exist_ok=True)
    for linkage in "complete", "average":  # Fills the cache of compiled kernels.
        ours("cluster", AMPLICONS / "miseq_sop_v4_mock.fasta.gz", "--linkage", linkage)
    for word in sys.argv[1:] or sections:
        name, _, arguments = word.partition(":")
        sections[name](*filter(None, arguments.split(",")))
