"""`seqtools trhist`: scan, locate, merge and compare."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from seqtools import options
from seqtools.trhist import layout
from seqtools.trhist.settings import MAX_UNIT, TESTS, CompareSettings, ScanSettings

log = logging.getLogger(__name__)


def _reference_option(purpose: str, *, required: bool = False) -> Any:
    return click.option(
        "--reference", type=options.INPUT, metavar="FASTA", required=required, help=purpose
    )


def _catalog_option(purpose: str) -> Any:
    return click.option("--catalog", type=options.INPUT, metavar="BED", help=purpose)


def _setting(settings: type, name: str, metavar: str | None, purpose: str, **more: Any) -> Any:
    default = getattr(settings, name.removeprefix("--").replace("-", "_"))
    return click.option(name, default=default, metavar=metavar, help=purpose, **more)


def _part(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    if not (numbers := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)):
        raise click.BadParameter("give it as I/N, such as 2/4")
    return int(numbers[1]), int(numbers[2])


def _given(*paths: Any) -> list[Any]:
    return [path for path in paths if path is not None]


def _say(findings: Iterable[str]) -> None:
    if log.isEnabledFor(logging.INFO):
        for finding in findings:
            log.info("%s", finding)


@click.group("trhist")
def command() -> None:
    """Find tandem repeats in raw reads, and call their expansions.

    \b
    Example:
      seqtools trhist scan case_R1.fq.gz case_R2.fq.gz --reference hg38.fa -o case
      seqtools trhist scan control.cram --reference hg38.fa -o control
      seqtools trhist compare --case case --control control -o calls --report
    """


@command.command()
@click.argument("files", metavar="R1 [R2]...", nargs=-1, required=True, type=options.INPUT)
@_reference_option("Place long repeats on this reference, and write loci.tsv. CRAM needs it.")
@_catalog_option("Report on the loci of STRchive's BED file. Needs --reference.")
@click.option("--interleaved", is_flag=True, help="Each file holds both mates, in turn.")
@click.option("--single-end", is_flag=True, help="Several files hold unpaired reads.")
@options.phred64_option
@_setting(ScanSettings, "--min-unit", "N", "Shortest unit; 1 adds homopolymers.")
@_setting(ScanSettings, "--max-unit", "N", f"Longest unit, up to {MAX_UNIT}.")
@_setting(ScanSettings, "--min-length", "N", "Shortest repeat counted, in bases.")
@click.option(
    "--part",
    metavar="I/N",
    callback=_part,
    help="Mark as one of N parts that merge will insist on.",
)
@options.output_options()
def scan(
    files: tuple[str, ...],
    reference: str | None,
    catalog: str | None,
    interleaved: bool,
    single_end: bool,
    phred64: bool,
    part: tuple[int, int] | None,
    output: options.Output,
    threads: int | None,
    **chosen: Any,
) -> None:
    """Count the repeats of one sample, and place the long ones.

    Give FASTQ or FASTA as R1 R2, for each lane in turn, or BAM or CRAM files in any sort order.

    \b
    Example:
      seqtools trhist scan R1.fastq.gz R2.fastq.gz --reference hg38.fa -o patient
    """
    settings = ScanSettings(**chosen)
    inputs = _given(*files, reference, catalog)
    with output.open("trhist scan", inputs=inputs, writes=layout.SCAN_FILES) as draft:
        from seqtools.trhist.scanning import Lanes, scan_into
        from seqtools.trhist.wording import scan_findings

        scan_into(
            draft,
            Lanes(files=files, interleaved=interleaved, single_end=single_end, phred64=phred64),
            settings,
            reference_path=reference,
            catalog_path=catalog,
            part=part,
            threads=threads,
        )
        _say(scan_findings(draft.folder, draft.summary))


@command.command()
@click.argument("folder_of_scan", metavar="SCAN", type=options.FOLDER)
@_reference_option("The reference to place the long repeats on.", required=True)
@options.output_options()
def locate(
    folder_of_scan: Path, reference: str, output: options.Output, threads: int | None
) -> None:
    """Place the long repeats of a finished scan, and write loci.tsv.

    Without -o, the loci are added to SCAN. With it, DIR gets the whole scan with its loci.

    \b
    Example:
      seqtools trhist locate patient --reference hg38.fa
    """
    from seqtools.trhist.merging import locate_in_place, merge_into
    from seqtools.trhist.wording import scan_findings

    if output.folder and output.folder.resolve() != folder_of_scan.resolve():
        writes = [layout.LOCI, *layout.SCAN_FILES]
        with output.open(
            "trhist locate", inputs=[folder_of_scan, reference], writes=writes
        ) as draft:
            merge_into(draft, [folder_of_scan], reference, threads, is_whole=False)
            _say(scan_findings(draft.folder, draft.summary))
        return
    _say(scan_findings(folder_of_scan, locate_in_place(folder_of_scan, reference, threads)))
    if output.report or output.multiqc:
        output.add_extras_to(folder_of_scan)
    log.info("The loci are in %s", folder_of_scan / layout.LOCI)


@command.command()
@click.argument("scans", metavar="SCAN...", nargs=-1, required=True, type=options.FOLDER)
@_reference_option("Place the long repeats.  [default: the reference of the parts, if any]")
@options.output_options()
def merge(
    scans: tuple[Path, ...], reference: str | None, output: options.Output, threads: int | None
) -> None:
    """Join the scans of one sample's lanes or chunks.

    The tables have the same bytes as from one scan of all the reads.

    \b
    Example:
      seqtools trhist merge lane1 lane2 --reference hg38.fa -o patient
    """
    inputs = _given(*scans, reference)
    with output.open("trhist merge", inputs=inputs, writes=layout.SCAN_FILES) as draft:
        from seqtools.trhist.merging import merge_into
        from seqtools.trhist.wording import scan_findings

        merge_into(draft, scans, reference, threads)
        _say(scan_findings(draft.folder, draft.summary))


@command.command()
@click.option(
    "--case",
    "cases",
    multiple=True,
    type=options.FOLDER,
    metavar="DIR",
    help="A scan to test. Repeatable.",
)
@click.option(
    "--control",
    "controls",
    multiple=True,
    type=options.FOLDER,
    metavar="DIR",
    help="A scan to test against. Repeatable.",
)
@click.option(
    "--sheet",
    "--samples",
    type=options.INPUT,
    metavar="FILE",
    help="A table of sample, group (case or control) and scan.",
)
@click.option("--outliers", is_flag=True, help="Test each case against all the other samples.")
@_catalog_option("Name calls after these loci.  [default: the catalog of the case's scan]")
@_setting(
    CompareSettings,
    "--test",
    None,
    "Which may make a call; grubbs alone is the paper's rule.",
    type=click.Choice(TESTS),
)
@_setting(CompareSettings, "--grubbs-p", "P", "The Grubbs test calls below this.")
@_setting(
    CompareSettings,
    "--max-control-full",
    "N",
    "Full reads that the Grubbs test overlooks in a control.",
)
@_setting(CompareSettings, "--depth-p", "P", "The depth test calls below this.")
@_setting(CompareSettings, "--min-gain", "BASES", "Least gain on the controls and the reference.")
@_setting(CompareSettings, "--min-reads", "N", "Least supporting reads.")
@_setting(
    CompareSettings,
    "--max-carriers",
    "SHARE",
    "Share of covered controls that may carry the allele too.",
)
@options.output_options()
def compare(
    cases: tuple[Path, ...],
    controls: tuple[Path, ...],
    sheet: str | None,
    outliers: bool,
    catalog: str | None,
    output: options.Output,
    threads: int | None,
    **chosen: Any,
) -> None:
    """Call the expansions of cases against controls. For research, not for diagnosis.

    \b
    Examples:
      seqtools trhist compare --case patient --control mother --control father -o calls
      seqtools trhist compare --sheet cohort.tsv --outliers -o calls
    """
    from seqtools.trhist.samples import check_samples, named_samples, read_samples

    settings = CompareSettings(**chosen)
    samples = named_samples(cases, controls) + (
        read_samples(sheet, outliers=outliers) if sheet else []
    )
    check_samples(samples, outliers=outliers)
    inputs = _given(sheet, *(sample.folder for sample in samples), catalog)
    main_table = layout.EXPANSIONS if "located" in samples[0].summary else layout.MOTIFS
    writes = [main_table, *layout.COMPARE_FILES]
    with output.open("trhist compare", inputs=inputs, writes=writes) as draft:
        from seqtools.trhist.comparing import compare_into
        from seqtools.trhist.wording import compare_findings

        compare_into(draft, samples, settings, outliers=outliers, catalog_path=catalog)
        _say(compare_findings(draft.folder, draft.summary))
