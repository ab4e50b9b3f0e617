"""`seqtools esprit`"""

import logging
import os
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seqtools import esprit, options
from seqtools.esprit import flags
from seqtools.esprit.settings import (
    DISTANCES_FILE,
    USUAL_LEVEL,
    Clustering,
    Preparation,
    Samples,
    Scoring,
    Shard,
    check_cutoff,
)
from seqtools.options import Output
from seqtools.results import Draft, read_summary
from seqtools.wording import counted

if TYPE_CHECKING:
    from seqtools.esprit import Community, Otus

log = logging.getLogger(__name__)

_STATISTICS_FILES = ["richness.tsv", "rarefaction.tsv"]
_OTU_FILES = [
    *("otus.tsv", "merges.tsv", "otus.list", "otus.shared", "otus.count_table"),
    *("otu_table.*.tsv", "otu_table.*.biom", "representatives.*.fasta", *_STATISTICS_FILES),
]
_DISTANCE_FILES = [DISTANCES_FILE, "reads.tsv", "uniques.fasta", "uniques.count_table"]
_ALIGNMENT_WIDTH = 80

_reads_argument = click.argument("reads", nargs=-1, required=True, type=options.INPUT)


@click.group("esprit")
def command() -> None:
    """Cluster 16S reads into OTUs, and estimate richness.

    \b
    Example:
      seqtools esprit cluster gut.fasta soil.fasta -o otus
    """


@command.command()
@_reads_argument
@flags.clustering
@flags.samples
@flags.preparation
@flags.scoring
@options.output_options()
def cluster(
    reads: tuple[str, ...],
    clustering: Clustering,
    samples: Samples,
    preparation: Preparation,
    scoring: Scoring,
    output: Output,
    threads: int | None,
) -> None:
    """From reads to OTU tables and richness, at every level up to the cutoff.

    READS are FASTA or FASTQ files. Each is one sample, unless its reads have ;sample= labels or an
    option says otherwise.

    \b
    Example:
      seqtools esprit cluster samples/*.fastq.gz --max-expected-errors 1 --report -o otus
    """
    inputs = _present(*reads, samples.groups, samples.count_table)
    with output.open("esprit cluster", inputs=inputs, writes=_OTU_FILES) as draft:
        community = _prepare(draft, reads, samples, preparation, scoring)
        otus = esprit.cluster(
            community,
            cutoff=clustering.cutoff,
            linkage=clustering.linkage,
            scoring=scoring,
            threads=threads,
            scratch=draft.folder,
        )
        _write_otus(draft, otus, clustering)


@command.command()
@_reads_argument
@flags.cutoff
@flags.shard
@flags.samples
@flags.preparation
@flags.scoring
@options.output_options(report=False)
def distances(
    reads: tuple[str, ...],
    cutoff: float,
    shard: Shard,
    samples: Samples,
    preparation: Preparation,
    scoring: Scoring,
    output: Output,
    threads: int | None,
) -> None:
    """Write every pair of unique sequences within the cutoff.

    \b
    Example:
      seqtools esprit distances reads.fasta --shard 1/2 -o part1
      seqtools esprit distances reads.fasta --shard 2/2 -o part2
      seqtools esprit hcluster part1 part2 -o otus
    """
    check_cutoff(cutoff)
    inputs = _present(*reads, samples.groups, samples.count_table)
    with output.open("esprit distances", inputs=inputs, writes=_DISTANCE_FILES) as draft:
        from seqtools.esprit.folders import write_distances

        community = _prepare(draft, reads, samples, preparation, scoring)
        pairs = esprit.distances(
            community, cutoff=cutoff, scoring=scoring, shard=shard, threads=threads
        )
        draft.summary["parameters"]["cutoff"] = cutoff
        draft.summary.update(write_distances(draft.folder, community, pairs, shard, threads))
        log.info("%s pairs are within %s", f"{draft.summary['pairs']:,}", cutoff)


@command.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=options.INPUT)
@click.option(
    "--cutoff",
    type=float,
    metavar="X",
    help=f"Greatest distance of interest.  [default: the folders' own, or {Clustering.cutoff}]",
)
@flags.linkage
@flags.step
@flags.level
@flags.names
@flags.groups
@flags.count_table
@options.output_options()
def hcluster(
    inputs: tuple[str, ...],
    cutoff: float | None,
    linkage: str,
    step: float,
    export: tuple[float, ...],
    output: Output,
    threads: int | None,
    **side_files: str | None,
) -> None:
    """From distances to OTU tables and richness.

    INPUT is the folders from `distances`, or files of `name name distance` lines in any order.
    They are sorted on disk, in the result folder, so they may be larger than memory.

    \b
    Example:
      seqtools esprit hcluster final.dist --count-table final.count_table -o otus
    """
    read = _present(*inputs, *side_files.values())
    with output.open("esprit hcluster", inputs=read, writes=_OTU_FILES) as draft:
        earlier: dict[str, Any] = side_files
        if os.path.isdir(inputs[0]):
            earlier = read_summary(inputs[0], "esprit distances")["parameters"]
        cutoff = earlier.get("cutoff", Clustering.cutoff) if cutoff is None else cutoff
        clustering = Clustering(cutoff=cutoff, linkage=linkage, step=step, export=export)
        otus = esprit.hcluster(
            inputs,
            cutoff=cutoff,
            linkage=linkage,
            threads=threads,
            scratch=draft.folder,
            **side_files,
        )
        draft.summary["parameters"] = earlier
        _count_reads(draft, otus.community)
        _write_otus(draft, otus, clustering)


@command.command()
@click.argument("table", type=options.INPUT)
@click.option("--samples-as-rows", is_flag=True, help="The table has a row for each sample.")
@flags.groups
@flags.count_table
@options.output_options()
def richness(
    table: str,
    samples_as_rows: bool,
    groups: str | None,
    count_table: str | None,
    output: Output,
    threads: int | None,
) -> None:
    """Estimate richness from an OTU table, or from mothur's .shared or .list.

    A table has a row for each OTU and a column for each sample. A .list is one sample, unless
    --groups or --count-table says otherwise.

    \b
    Example:
      seqtools esprit richness otu_table.tsv -o richness
    """
    Samples(groups=groups, count_table=count_table)
    inputs = _present(table, groups, count_table)
    with output.open("esprit richness", inputs=inputs, writes=_STATISTICS_FILES) as draft:
        from seqtools.esprit.mothur import read_assignments
        from seqtools.esprit.statistics import write_statistics
        from seqtools.esprit.tablereaders import read_otu_tables

        listed = read_assignments(groups, count_table)
        tables = read_otu_tables(table, listed=listed, samples_as_rows=samples_as_rows)
        usual = (label for label in tables if (label or "").rstrip("0") == str(USUAL_LEVEL))
        main = next(usual, next(iter(tables)))
        draft.summary["parameters"] = {"samples_as_rows": samples_as_rows}
        draft.summary.update(write_statistics(draft.folder, tables, main))
        found = int(tables[main].counts.sum()), len(tables[main].samples), len(tables)
        log.info("Reads: %d, samples: %d, levels: %d", *found)


@command.command()
@click.argument("first")
@click.argument("second", required=False)
@click.option(
    "--reads",
    type=options.INPUT,
    multiple=True,
    metavar="FILE",
    help="FIRST and SECOND are the names of records in this file; may be repeated.",
)
@click.option("--orient/--no-orient", default=True, help="Turn SECOND round if that fits better.")
@flags.scores
def align(
    first: str, second: str | None, reads: tuple[str, ...], orient: bool, scoring: Scoring
) -> None:
    """Show the alignment and the distance of two sequences.

    FIRST and SECOND are sequences, or files that hold two records between them.

    \b
    Example:
      seqtools esprit align Otu001 Otu007 --reads otus/representatives.0.03.fasta
    """
    from seqtools.esprit.picking import pick_two

    (name, one), (other_name, other) = pick_two(_present(first, second), reads)
    found = esprit.align(one, other, scoring=scoring, orient=orient)
    turned = "" if found.second.replace("-", "") == other.decode() else ", turned round"
    click.echo(
        f"first:  {name}, {len(one)} bases\nsecond: {other_name}, {len(other)} bases{turned}"
    )
    for start in range(0, len(found.marks), _ALIGNMENT_WIDTH):
        click.echo()
        for line in found.first, found.marks, found.second:
            click.echo(line[start : start + _ALIGNMENT_WIDTH].rstrip())
    click.echo(
        f"\nscore\t{found.score:.12g}\ndifferences\t{found.differences}\ncolumns\t{found.columns}"
    )
    too_few = f"NA (the overlap is under the {found.least_columns} columns of --min-overlap)"
    click.echo(f"distance\t{too_few if found.distance is None else found.distance}")


def _present(*values: str | None) -> list[str]:
    return [value for value in values if value is not None]


def _prepare(
    draft: Draft,
    reads: tuple[str, ...],
    samples: Samples,
    preparation: Preparation,
    scoring: Scoring,
) -> "Community":
    community = esprit.prepare(map(Path, reads), preparation=preparation, samples=samples)
    given: dict[str, Any] = {"samples": samples, "preparation": preparation, "scoring": scoring}
    draft.summary["parameters"] = {name: asdict(group) for name, group in given.items()}
    _count_reads(draft, community)
    return community


def _count_reads(draft: Draft, community: "Community") -> None:
    fates = community.fates.values()
    reads, kept, turned = (sum(fate[key] for fate in fates) for key in ("reads", "kept", "turned"))
    dropped: Counter[str] = Counter()
    for fate in fates:
        dropped.update(fate["dropped"])
    uniques = len(community.abundances)
    totals = {
        "reads": reads,
        "kept": kept,
        "dropped": dropped,
        "turned": turned,
        "uniques": uniques,
    }
    draft.summary.update(totals, samples=community.fates)
    samples = counted(len(fates), "sample")
    log.info(f"Kept {kept:,} of {reads:,} reads in {samples}; unique sequences: {uniques:,}")
    if kept < reads:
        listed = ", ".join(f"{why.replace('_', ' ')} {n:,}" for why, n in (+dropped).most_common())
        log.log(logging.WARNING if 2 * kept < reads else logging.INFO, "Dropped: %s", listed)
    if turned:
        log.info(f"Turned round from the other strand: {turned:,}")


def _write_otus(draft: Draft, otus: "Otus", clustering: Clustering) -> None:
    from seqtools.esprit.export import write_otus

    exported = [clustering.levels[level] for level in clustering.exported]
    draft.summary["parameters"].update(asdict(clustering), export=exported)
    draft.summary.update(write_otus(draft.folder, otus, clustering))
    for label in exported:
        log.info(
            f"OTUs at {label} by {clustering.linkage} linkage: {draft.summary['otus'][label]:,}"
        )
