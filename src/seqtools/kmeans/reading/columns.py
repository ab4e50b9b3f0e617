"""Which columns of a table are its ids, its data and its annotation."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

from seqtools.errors import InputError

GAP_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none")
INFINITE_WORDS = ("inf", "infinity")

# Wider than what the parser takes: `1,234.5`, `<0.1` and `12%` mark a column of numbers too, so
# that they end in an error rather than in a column taken for annotation.
_NUMBER = re.compile(
    r"[<>$]?[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|\d{1,3}([\s,.']\d{3})+([.,]\d+)?|inf)\s?%?",
    re.IGNORECASE,
)
# Names of id columns, written as `_plain` makes them.
_ID_NAME = re.compile(
    r"((id|identifier|name|symbol|gene|probe|probeset|y?orf|uid|feature|transcript|target|protein|"
    r"region|peak|locus|otu|accession|entrez|ensembl|ncbi|hgnc|row|index|sample|time|cluster)s?)+|"
    r"idref|locustag|mirna|mz|unnamed0|indexlevel0"
)
_ID_ENDING = re.compile(r"(?i:[\W_](id|name|symbol))$|[a-z](ID|Id|Name)$")
# Columns that hold numbers, or some, and are never samples.
_NOT_SAMPLES = re.compile(
    r"(effective|gene|transcript|exon)?length|width|strand|gweight|gorder|description|"
    r"(gene|entrez|entrezgene|tax)?id|entrez(gene)?|(gene)?(name|symbol)|gene|probe|"
    r"index|level0|unnamed0|indexlevel0|copies|gccontent|(row)?(mean|sum)s?|average|variance|"
    r"basemean|log2foldchange|lfcse|stat|logfc|logcpm|aveexpr|pval(ue)?|padj|adjpval|qval(ue)?|fdr"
)
# limma's and edgeR's one-letter statistics could name samples, except after these columns.
_STATISTIC_PAIRS = {
    *(("aveexpr", "t"), ("aveexpr", "f"), ("adjpval", "b")),
    *(("logcpm", "f"), ("logcpm", "lr")),
}
_CHROMOSOME = re.compile(r"chr|chrom|chromosome(name)?|seqnames?|contig")
_POSITION = re.compile(r"(chrom|tx|gene)?(start|end|stop)(position)?|pos|position|score")


@dataclass(frozen=True)
class Roles:
    """Column numbers, from 0."""

    id: int | None
    data: list[int]
    annotation: list[int]
    # Annotation that was recognised by its first cells alone, and must be checked as a whole.
    unsure: list[int]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_gap(cell: str) -> bool:
    return cell.lower() in GAP_WORDS


def is_word(cell: str) -> bool:
    return not (is_number(cell) or is_gap(cell))


def is_id_name(name: str) -> bool:
    if len(name) < 40 and _ID_NAME.fullmatch(_plain(name)):
        return True
    return not name or _ID_ENDING.search(name) is not None


def is_text(cells: Iterable[str]) -> bool:
    """A column is text if it has more different words than it has numbers."""
    balance = 0
    for cell, count in Counter(cells).items():
        balance += -count if is_number(cell) else not is_gap(cell)
    return balance > 0


def stray_word(cell: str, column: str, place: str) -> InputError:
    shown = cell if len(cell) <= 40 else cell[:40] + "..."
    problem = (
        f"{shown!r} is not a plain number. Correct it, or write NA for a missing value; "
        "if this column is not data, choose the data with --columns"
    )
    return InputError(None, problem, place=f"{place}, column {column!r}")


def check_annotation(name: str, cells: Sequence[str]) -> None:
    """Refuse a column that began with words but is, on the whole, one of numbers."""
    if not is_text(cells):
        row = next(row for row, cell in enumerate(cells) if is_word(cell))
        raise stray_word(cells[row], name, f"data row {row + 1}")


def choose_roles(
    names: Sequence[str],
    samples: Sequence[Sequence[str]],
    *,
    chosen: Sequence[str] = (),
    id_column: int | None = None,
    described: Iterable[int] = (),
    guess_ids: bool = True,
) -> Roles:
    """Decide from each column's name and first cells.

    `chosen` is --columns. `id_column` and `described` are what the file's format lays down.
    """
    used = [i for i, name in enumerate(names) if name or any(samples[i])]
    plain = [_plain(name) for name in names]
    chromosomes = {i for i in used if _CHROMOSOME.fullmatch(plain[i])}
    counters = {i for i in used if _is_row_counter(plain[i], samples[i])}
    known = {*described, *chromosomes, *counters} | {
        i
        for i in used
        if _NOT_SAMPLES.fullmatch(plain[i])
        or _holds_labels(names[i], samples[i])
        or (plain[i - 1], plain[i]) in _STATISTIC_PAIRS
        or (chromosomes and _POSITION.fullmatch(plain[i]))
    }
    texts = {i for i in used if i not in known and is_text(samples[i])}
    selected = select_columns(names, chosen)
    if id_column is None and used:
        first, others = used[0], [i for i in used[1:4] if i not in known | texts]
        labelled = [
            i
            for i in sorted((known | texts) - counters)
            if is_id_name(names[i]) and plain[i] != "cluster"
        ]
        if first in chromosomes | counters and labelled:
            id_column = labelled[0]
        elif first in known | texts or is_id_name(names[first]):
            id_column = first
        elif labelled:
            id_column = labelled[0]
        elif selected or (guess_ids and _numbers_are_ids(first, others, names, samples)):
            id_column = first
        else:
            id_column = min(texts, default=None)
    if id_column in selected:
        id_column = None
    data = selected or [i for i in used if i not in known and i not in texts and i != id_column]
    annotation = sorted((known | texts) - {*data, id_column})
    return Roles(id_column, data, annotation, [] if selected else sorted(texts - {id_column}))


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _holds_labels(name: str, cells: Sequence[str]) -> bool:
    """Under these names whole numbers are labels, but fractions are a sample's values."""
    if not (_plain(name) == "cluster" or _ID_ENDING.search(name)):
        return False
    numbers = list(filter(is_number, cells))
    # A sample may be called WT_ID, but then its counts repeat.
    if not (_ID_NAME.fullmatch(_plain(name)) or _mostly_differ(numbers)):
        return False
    # pandas writes whole numbers with .0 in a column that has gaps.
    return all(cell.lstrip("-").removesuffix(".0").isdecimal() for cell in numbers)


def _is_row_counter(plain_name: str, cells: Sequence[str]) -> bool:
    """Recognise the row numbers that R and pandas write, also when read and written again."""
    if plain_name not in ("", "x", "index", "level0", "unnamed0") or len(cells) < 3:
        return False
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def _mostly_differ(cells: Sequence[str]) -> bool:
    return 10 * len(set(cells)) >= 9 * len(cells)


def _numbers_are_ids(
    first: int, others: list[int], names: Sequence[str], samples: Sequence[Sequence[str]]
) -> bool:
    """Tell a first column of numbers that are ids from one that is a sample."""
    cells = [cell for cell in samples[first] if not is_word(cell) and not is_gap(cell)]
    if not cells or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    if any(len(cell) > 1 and cell[0] == "0" for cell in cells):
        return True
    numbers = [int(cell) for cell in cells]
    if len(numbers) > 3 and all(after == before + 1 for before, after in pairwise(numbers)):
        return True
    stems = {re.sub(r"\d+", "", names[i]) for i in others}
    named_like_a_sample = re.sub(r"\d+", "", names[first]) in stems
    if not _mostly_differ(cells):
        return False
    beside = [cell for i in others for cell in samples[i] if is_number(cell)]
    are_counts = all(cell.lstrip("-").isdecimal() for cell in beside)
    if not are_counts and len(numbers) > 10:
        return True
    # htseq sorts Entrez ids as text.
    is_sorted = len(numbers) > 10 and (numbers == sorted(numbers) or cells == sorted(cells))
    alone_unique = len(set(cells)) == len(cells) > 50 and not any(
        _mostly_differ(samples[i]) for i in others
    )
    if named_like_a_sample and (is_sorted or not alone_unique):
        return is_sorted
    problem = (
        f"the first column, {names[first]!r}, could hold ids or a sample's values; "
        "give --columns 2- if they are ids, or --columns 1- if they are values"
    )
    raise InputError(None, problem)


def select_columns(names: Sequence[str], chosen: Sequence[str]) -> list[int]:
    """Resolve names, patterns, FIRST..LAST, and numbers or ranges counted from 1."""
    selected: list[int] = []
    for words in chosen:
        for word in [words] if words in names else map(str.strip, words.split(",")):
            found = [i for i, name in enumerate(names) if name == word] or _expand(word, names)
            if not found:
                known = ", ".join(map(repr, names[:6])) + (", ..." if len(names) > 6 else "")
                problem = f"--columns {word!r} matches none of the {len(names)} columns: {known}"
                raise InputError(None, problem)
            selected += found
    return list(dict.fromkeys(selected))


def _expand(word: str, names: Sequence[str]) -> Sequence[int]:
    first, dots, last = word.partition("..")
    if dots and first in names and last in names:
        return range(names.index(first), len(names) - names[::-1].index(last))
    if span := re.fullmatch(r"(\d{1,9})(?:(-|\.\.)(\d{0,9}))?", word):
        start = int(span[1])
        stop = int(span[3] or len(names)) if span[2] else start
        return range(start - 1, stop) if 1 <= start <= stop <= len(names) else ()
    return [i for i, name in enumerate(names) if fnmatchcase(name, word)]
