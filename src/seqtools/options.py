"""Options that the commands share, and the result folder that they describe."""

import functools
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from seqtools import progress
from seqtools.results import Draft, amended_result, new_result

log = logging.getLogger(__name__)

Command = Callable[..., Any]

# Whether a file can be read is found by opening it, once, because it may be a pipe.
INPUT = click.Path(allow_dash=True, readable=False)
FOLDER = click.Path(readable=False, path_type=Path)

REPORT_FILES = ("report.html", "figure-*.png", "figure-*.svg", "figure-*.pdf")
MULTIQC_FILE = "seqtools_mqc.json"

phred64_option = click.option(
    "--phred64", is_flag=True, help="Qualities are Phred+64, as from Illumina before 2011."
)
figure_format_option = click.option(
    "--figure-format",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    default="png",
    help="File format of the report's figures.",
)
multiqc_option = click.option(
    "--multiqc", is_flag=True, help=f"Also write {MULTIQC_FILE}, for MultiQC."
)


def _set_quiet(context: click.Context, option: click.Parameter, quiet: bool) -> None:
    logging.getLogger("seqtools").setLevel(logging.ERROR if quiet else logging.INFO)
    progress.shown.set(not quiet and sys.stderr.isatty())


def _limit_polars(context: click.Context, option: click.Parameter, threads: int | None) -> Any:
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return threads


quiet_option = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    expose_value=False,
    callback=_set_quiet,
    help="Print errors only.",
)
threads_option = click.option(
    "-t",
    "--threads",
    type=click.IntRange(1, 4096),
    metavar="N",
    callback=_limit_polars,
    help="Threads to use.  [default: the CPUs that this process may use]",
)


@dataclass(frozen=True)
class Output:
    folder: Path | None
    force: bool
    report: bool = False
    figure_format: str = "png"
    multiqc: bool = False

    @contextmanager
    def open(
        self, command: str, *, inputs: Sequence[Any], writes: Sequence[str]
    ) -> Iterator[Draft]:
        """Check the folder, yield a draft to do the work in, then add reports and publish.

        `inputs` are all the paths read; the first names the default folder. `writes` are glob
        patterns of all the files that may be written; the first is the table that `-o -` prints.
        """
        from seqtools.files import stem

        folder = self.folder or Path(f"{stem(inputs[0])}.{command.replace(' ', '-')}")
        to_stdout = str(folder) == "-"
        if to_stdout and (self.report or self.multiqc):
            raise click.UsageError("--report and --multiqc need a folder, not -o -")
        patterns = [*writes, *self._extra_files()]
        with ExitStack() as stack:
            target = folder
            if to_stdout:
                target = Path(stack.enter_context(tempfile.TemporaryDirectory()), "result")
            with new_result(
                target, command, inputs=inputs, writes=patterns, force=self.force
            ) as draft:
                yield draft
                self._add_extras(draft.folder, draft, target.absolute().name)
            if to_stdout:
                _print_file(target / writes[0])
            else:
                log.info("Results are in %s", folder)

    def add_extras_to(self, folder: Path) -> None:
        with amended_result(folder, writes=self._extra_files()) as draft:
            self._add_extras(folder, draft, folder.absolute().name)

    def _extra_files(self) -> list[str]:
        return [*(REPORT_FILES if self.report else []), *([MULTIQC_FILE] if self.multiqc else [])]

    def _add_extras(self, tables: Path, draft: Draft, name: str) -> None:
        if self.report:
            from seqtools.report import write_report

            write_report(tables, draft.summary, draft.folder, self.figure_format)
        if self.multiqc:
            from seqtools.multiqc import write_multiqc

            write_multiqc(tables, draft.summary, name, draft.folder / MULTIQC_FILE)


def _print_file(path: Path) -> None:
    from seqtools.files import open_input

    with open_input(path) as table:
        shutil.copyfileobj(table, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def apply_options(command: Command, options: Iterable[Callable[[Command], Command]]) -> Command:
    for option in reversed(list(options)):
        command = option(command)
    return command


def output_options(*, report: bool = True) -> Callable[[Command], Command]:
    """Add -o, --force, --threads and --quiet. The command gets `output` and `threads`."""
    options = [
        click.option(
            "-o",
            "--output",
            "folder",
            type=FOLDER,
            metavar="DIR",
            help="Result folder, or - to print the main table.  [default: named after the input]",
        ),
        click.option("--force", is_flag=True, help="Replace an earlier result in DIR."),
    ]
    if report:
        options += [
            click.option("--report", is_flag=True, help="Also write report.html and its figures."),
            figure_format_option,
            multiqc_option,
        ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_output(**given: Any) -> Any:
            chosen = {name: given.pop(name) for name in Output.__annotations__ if name in given}
            return command(output=Output(**chosen), **given)

        return apply_options(with_output, [*options, threads_option, quiet_option])

    return decorate
