"""What known programs add to a plain table. Each rule amends a layout that it recognises."""

import json
import re
from itertools import groupby, pairwise

from seqtools.errors import InputError
from seqtools.kmeans.reading.layout import DEEPTOOLS_VALUES, Layout
from seqtools.kmeans.reading.table import DEEPTOOLS, FEATURECOUNTS, SALMON, numbered_columns

# The totals that htseq-count, STAR and people write among the genes.
_HTSEQ = "no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"
_STAR = "N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"
_TYPED = "Total", "TOTAL", "total", "Grand Total", "Sum"
TALLY_ROWS = {*_HTSEQ, *(f"__{name}" for name in _HTSEQ), *_STAR, *_TYPED}
BED_COLUMNS = ["chrom", "start", "end", "name", "score", "strand"]
_BED_START = re.compile(
    r"(?P<chrom>(?P<prefix>chr)?[\w.]+)\t(?P<start>\d{1,12})\t(?P<end>\d{1,12})\t"
    r"([^\t]*\t[^\t]*\t(?P<strand>[-+.])\t)?"
)


def recognise_format(layout: Layout) -> None:
    for rule in _gct, _deeptools, _deeptools_values, _regions, _treeview, _geo, _counts:
        rule(layout)


def _gct(layout: Layout) -> None:
    """`#1.2` or `#1.3`, then the numbers of rows, samples, and annotation columns and rows."""
    if not (layout.comments and re.fullmatch(r"#1\.[23]\W*", layout.comments[0]) and layout.titles):
        return
    sizes = [int(cell) for cell in layout.titles[0].cells if re.fullmatch(r"\d{1,12}", cell)]
    if len(sizes) not in (2, 4):
        return
    rows, samples, described, extra_rows = (*sizes, 1, 0)[:4]
    if 1 + described + samples != layout.width:
        problem = f"promises {samples} samples, but the table has {layout.width - 1 - described}"
        raise InputError(None, problem, place=f"line {layout.titles[0].number}")
    layout.kind, layout.promised_rows = "GCT file", rows
    layout.id_column, layout.described = 0, range(1 + described)
    del layout.titles[0], layout.rows[:extra_rows]


def _deeptools(layout: Layout) -> None:
    """A line of JSON, then six BED columns and each sample's bins."""
    if not (layout.comments and layout.comments[0].startswith("@{")):
        return
    try:
        about = json.loads(layout.comments[0][1:])
        samples, groups = (
            [
                (str(label), int(stop - start))
                for label, (start, stop) in zip(
                    about[f"{what}_labels"], pairwise(about[f"{what}_boundaries"]), strict=True
                )
            ]
            for what in ("sample", "group")
        )
        if any(size < 0 for _, size in samples + groups):
            raise ValueError("boundaries do not ascend")
        if 6 + sum(size for _, size in samples) != layout.width:
            raise ValueError("its bins are not the table's columns")
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        problem = f"the deepTools header is damaged ({error})"
        raise InputError(None, problem, place="line 1") from None
    layout.kind, layout.names = DEEPTOOLS, BED_COLUMNS + _bins(samples)
    layout.id_column, layout.described = 3, range(6)
    layout.groups, layout.promised_rows = groups, sum(size for _, size in groups)


def _deeptools_values(layout: Layout) -> None:
    """No regions, and a header of the groups' sizes and then each bin's sample."""
    if any(comment.startswith(DEEPTOOLS_VALUES) for comment in layout.comments):
        layout.kind = DEEPTOOLS
        if layout.titles and len(layout.titles[-1].cells) > layout.width:
            labels = layout.titles.pop().cells[-layout.width :]
            layout.names = _bins([(label, len(list(run))) for label, run in groupby(labels)])


def _bins(samples: list[tuple[str, int]]) -> list[str]:
    return [f"{sample}:{number + 1}" for sample, size in samples for number in range(size)]


def _regions(layout: Layout) -> None:
    """No header, and rows that start as in a BED file."""
    if layout.names is not None:
        return
    starts = [_BED_START.match("\t".join(row.cells[:6]) + "\t") for row in layout.rows]
    if not (found := list(filter(None, starts))) or len(found) < len(starts):
        return
    stranded = all(start["strand"] for start in found)
    if stranded or all(start["prefix"] for start in found) or _are_sorted_regions(found):
        named = BED_COLUMNS if stranded else BED_COLUMNS[:3]
        layout.names = named + numbered_columns(layout.width)[len(named) :]


def _are_sorted_regions(found: list[re.Match[str]]) -> bool:
    """Tell regions on chromosomes named 1, 2, ... from three columns of counts."""
    in_order = sum(
        one["chrom"] == following["chrom"] and int(one["start"]) < int(following["start"])
        for one, following in pairwise(found)
    )
    forwards = all(int(region["start"]) < int(region["end"]) for region in found)
    return forwards and in_order >= max(10, 0.8 * len(found))


def _treeview(layout: Layout) -> None:
    """PCL and CDT: annotation up to GWEIGHT, and rows of weights and array ids under the header."""
    names = [name.upper() for name in layout.names or ()]
    while layout.rows and layout.rows[0].cells[0].upper() in ("AID", "EWEIGHT", "EORDER"):
        layout.kind = "PCL or CDT file"
        del layout.rows[0]
    if "GWEIGHT" in names:
        layout.kind = "PCL or CDT file"
        layout.id_column, layout.described = int(names[0] == "GID"), range(names.index("GWEIGHT"))


def _geo(layout: Layout) -> None:
    """Only the GSM columns are samples."""
    names = layout.names or [""]
    others = [i for i, name in enumerate(names) if not re.match(r"GSM\d", name)]
    if names[0] == "ID_REF" and any("table_begin" in comment for comment in layout.comments):
        layout.kind = "GEO table"
        layout.described = others if len(others) < len(names) else ()


def _counts(layout: Layout) -> None:
    names = [name.lower() for name in layout.names or ()]
    if names[:6] == ["geneid", "chr", "start", "end", "strand", "length"]:
        layout.kind = FEATURECOUNTS
    elif names[:2] in (["gene_id", "gene_name"], ["tx", "gene_id"]):
        layout.kind = SALMON
