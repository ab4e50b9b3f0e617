"""The `seqtools` command: loads a tool on demand, and turns errors and signals into exit codes."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from seqtools import __version__, options, signals
from seqtools.errors import OptionError, SeqtoolsError

log = logging.getLogger("seqtools")

_TOOLS = ("esprit", "trhist", "kmeans")


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        try:
            click.echo(prefix + record.getMessage(), err=True)
        except OSError:  # A log that nobody reads any more is no reason to lose a result.
            log.disabled = True


class _Seqtools(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_TOOLS, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _TOOLS:
            return import_module(f"seqtools.{cmd_name}.cli").command
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        messages = _Messages()
        log.addHandler(messages)
        try:
            return super().invoke(ctx)
        except OptionError as error:
            raise click.UsageError(str(error)) from None
        except SeqtoolsError as error:
            raise click.ClickException(str(error)) from None
        except MemoryError:
            raise click.ClickException("out of memory") from None
        except BrokenPipeError:
            ctx.exit(128 + signal.SIGPIPE)
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from None
        finally:
            log.removeHandler(messages)


@click.group(
    "seqtools",
    cls=_Seqtools,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(__version__, "-V", "--version")
def cli() -> None:
    """Exact, fast tools for 16S reads, tandem repeats and expression matrices.

    \b
    Examples:
      seqtools esprit cluster reads.fasta -o otus
      seqtools trhist scan R1.fastq.gz R2.fastq.gz -o repeats
      seqtools kmeans expression.tsv -k 12 -o clusters
    """


@cli.command()
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@options.figure_format_option
@options.multiqc_option
@options.quiet_option
def report(folder: Path, figure_format: str, multiqc: bool) -> None:
    """Draw report.html and its figures for a finished result.

    \b
    Example:
      seqtools report otus --figure-format svg
    """
    options.Output(folder, True, True, figure_format, multiqc).add_extras_to(folder)
    log.info("The report is %s", folder / "report.html")


def main() -> NoReturn:
    # Threads are ours to hand out; an idle BLAS pool only burns CPU and address space.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Imports make many objects and no garbage: collecting less often cuts start-up by a fifth.
    gc.set_threshold(200_000)
    # Once it has freed a block this large, glibc reuses batches' memory instead of returning it.
    bytes(30 << 20)
    signals.exit_on_arrival()
    try:
        cli(prog_name="seqtools")
    except SystemExit as request:
        code = request.code
    # Everything is written and closed. Tearing down NumPy and LLVM would add 0.1 s.
    try:
        sys.stdout.flush()
    finally:
        os._exit(code if isinstance(code, int) else 1)
