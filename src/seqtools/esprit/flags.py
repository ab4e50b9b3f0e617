"""The command line's groups of options. Each reaches its command as one settings object."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from seqtools import options
from seqtools.esprit import settings
from seqtools.esprit.settings import Clustering, Preparation, Samples, Scoring, Shard
from seqtools.options import Command

Decorator = Callable[[Command], Command]


def _gathered(kind: type, *flags: Decorator) -> Decorator:
    """Add `flags`, and pass their values on as one `kind`, named after it in lower case."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_settings(**given: Any) -> Any:
            values = {
                field.name: given.pop(field.name) for field in fields(kind) if field.name in given
            }
            return command(**{kind.__name__.lower(): kind(**values)}, **given)

        return options.apply_options(with_settings, flags)

    return decorate


def _flag(kind: type, name: str, value: Any, text: str) -> Decorator:
    """An option for a field of `kind`, with its default. `value` is a type, or the choices."""
    default = getattr(kind, name.replace("-", "_"))
    if isinstance(value, tuple):
        choice = click.Choice(value, case_sensitive=False)
        return click.option(f"--{name}", type=choice, default=default, help=text)
    metavar = {int: "N", float: "X", str: "TEXT"}[value]
    return click.option(f"--{name}", type=value, default=default, metavar=metavar, help=text)


def _file(name: str, text: str) -> Decorator:
    return click.option(f"--{name}", type=options.INPUT, metavar="FILE", help=text)


groups = _file("groups", "mothur groups file: each read's sample.")
count_table = _file("count-table", "mothur count table: each sequence's reads by sample.")
names = _file("names", "mothur names file: each sequence's reads.")

samples = _gathered(
    Samples,
    groups,
    count_table,
    click.option("--qiime-labels", is_flag=True, help="Reads are named SAMPLE_NUMBER."),
    _flag(Samples, "sample", str, "All files are one sample, such as its lanes, with this name."),
)

preparation = _gathered(
    Preparation,
    _flag(Preparation, "primer", str, "Forward primer; it and all before it are cut off."),
    _flag(Preparation, "reverse-primer", str, "Reverse primer as ordered; cut off likewise."),
    _flag(Preparation, "primer-mismatches", int, "Mismatches or gaps allowed in each primer."),
    _flag(Preparation, "min-length", int, "Drop shorter reads.  [default: half the median]"),
    _flag(Preparation, "max-length", int, "Drop longer reads."),
    _flag(Preparation, "max-ambiguous", int, "Drop reads with more ambiguous bases."),
    _flag(Preparation, "max-expected-errors", float, "Drop FASTQ reads with more."),
    _flag(Preparation, "min-size", int, "Drop sequences with fewer reads in all samples."),
    click.option(
        "--orient/--no-orient",
        default=Preparation.orient,
        help="Turn round reads from the other strand.",
    ),
    options.phred64_option,
)

_SCORES = (
    _flag(Scoring, "match", float, "Score of a match."),
    _flag(Scoring, "mismatch", float, "Score of a mismatch."),
    _flag(Scoring, "gap-open", float, "Cost of a gap's first base."),
    _flag(Scoring, "gap-extend", float, "Cost of each further base."),
    _flag(Scoring, "gaps", settings.GAP_RULES, "One difference for a run of gaps, or for each."),
    _flag(Scoring, "min-overlap", float, "Columns needed, as a share of the shorter read."),
)
scores = _gathered(Scoring, *_SCORES)
scoring = _gathered(
    Scoring,
    *_SCORES,
    _flag(Scoring, "aligner", settings.ALIGNERS, "parasail aligns all pairs whole, as a check."),
)

cutoff = _flag(Clustering, "cutoff", float, "Greatest distance of interest.")
linkage = _flag(Clustering, "linkage", settings.LINKAGES, "Distance between clusters.")
step = _flag(Clustering, "step", float, "Distance between levels.")
level = click.option(
    "--level",
    "export",
    type=float,
    multiple=True,
    metavar="X",
    help="Level to export an OTU table for; may be repeated.  "
    f"[default: {settings.USUAL_LEVEL}, or the cutoff if lower]",
)
clustering = _gathered(Clustering, cutoff, linkage, step, level)


def _parse_shard(context: click.Context, option: click.Parameter, text: str) -> Shard:
    if not (parts := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())):
        raise click.BadParameter(f"{text!r} is not I/N, such as 2/8")
    return Shard(*map(int, parts.groups()))


shard = click.option(
    "--shard",
    default="1/1",
    metavar="I/N",
    callback=_parse_shard,
    help="Do part I of N even parts; `hcluster` joins the folders.",
)
