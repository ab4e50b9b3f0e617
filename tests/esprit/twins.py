"""Slow, obvious versions of what esprit computes, and inputs that are hard for its shortcuts."""

import math
import random
from fractions import Fraction
from itertools import combinations

import numpy as np
from Bio import Align
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from seqtools.esprit import Scoring

SCORINGS = {
    "default": Scoring(),
    "each": Scoring(gaps="each"),
    "any-overlap": Scoring(min_overlap=0),
    "half-overlap": Scoring(min_overlap=0.5, gaps="each"),
    "whole-overlap": Scoring(min_overlap=1),
    "mothur": Scoring(match=1, mismatch=-1, gap_open=2, gap_extend=1),
    "vsearch": Scoring(match=2, mismatch=-4, gap_open=20, gap_extend=2, min_overlap=0.7),
    "linear": Scoring(match=1, mismatch=-1, gap_open=1, gap_extend=1),
    "free-extension": Scoring(match=2, mismatch=0, gap_open=1, gap_extend=0),
    "fine": Scoring(match=1.91, mismatch=-3.07, gap_open=7.5, gap_extend=0.01),
}


def biopython_distance(first, second, scoring):
    """The distance as defined, from Biopython's best alignment under tie-breaking weights."""
    first, second = (s.decode() if isinstance(s, bytes) else s for s in (first, second))
    per_difference = len(first) + len(second) + 1
    per_score = per_difference**2
    match, mismatch, gap_open, gap_extend = (
        score // math.gcd(*scoring.hundredths) * per_score for score in scoring.hundredths
    )
    each = scoring.gaps == "each"
    aligner = Align.PairwiseAligner(
        match_score=match + 1,
        mismatch_score=mismatch + 1 - per_difference,
        open_gap_score=-gap_open + 1 - per_difference,
        extend_gap_score=-gap_extend + each * (1 - per_difference),
    )
    aligner.end_gap_score = 0
    apart = [
        "".join(base if base in "ACGT" else unknown for base in read)
        for read, unknown in [(first, "1"), (second, "2")]
    ]
    packed = round(aligner.score(*apart))
    columns = packed % per_difference
    differences = (columns - packed) // per_difference % per_difference
    needed = Fraction(str(scoring.min_overlap)) * min(len(first), len(second))
    return differences / columns if columns and columns >= needed else math.inf


def distance_matrix(sequences, scoring):
    matrix = np.zeros((len(sequences), len(sequences)))
    for i, j in combinations(range(len(sequences)), 2):
        matrix[i, j] = matrix[j, i] = biopython_distance(sequences[i], sequences[j], scoring)
    return matrix


def partition(labels):
    """Labels renumbered by first appearance, so that equal partitions are equal lists."""
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def scipy_partitions(matrix, linkage, levels):
    """Complete or single linkage with pairs taken by (distance, lower rank, higher rank)."""
    condensed = squareform(np.minimum(matrix, 2))
    places = np.argsort(np.argsort(condensed, kind="stable")) + 1.0
    tree = hierarchy.linkage(places, linkage)
    cuts = [np.sum(condensed <= level) + 0.5 for level in levels]
    return [partition(hierarchy.fcluster(tree, cut, "distance")) for cut in cuts]


def average_merges(matrix, weights, cutoff):
    """Weighted average linkage on a full matrix: (best rank, best rank, mean) for each merge."""
    totals = np.array(weights, float)
    sums = np.where(np.isinf(matrix), 1, matrix) * np.outer(totals, totals)
    np.fill_diagonal(sums, np.inf)
    merges = []
    while len(merges) < len(totals) - 1:
        means = (sums / np.outer(totals, totals)).round(10)
        kept, gone = np.unravel_index(np.argmin(means), means.shape)
        if means[kept, gone] > cutoff:
            break
        merges.append((kept, gone, means[kept, gone]))
        sums[kept] = sums[:, kept] = sums[kept] + sums[gone]
        sums[gone] = sums[:, gone] = np.inf
        totals[kept] += totals[gone]
    return merges


def random_bases(rng, length, letters="ACGT"):
    return "".join(rng.choices(letters, k=length))


def mutated(rng, read, *, edits, longest_gap, stagger):
    bases = list(read)
    for _ in range(edits):
        at, kind = rng.randrange(len(bases)), rng.random()
        gap = rng.choice([1, 1, 2, rng.randint(1, longest_gap)])
        if kind < 0.6:
            bases[at] = rng.choice("ACGTACGTACGTNR")
        elif kind < 0.7:
            bases[at:at] = bases[at : at + gap]
        elif kind < 0.8:
            bases[at:at] = random_bases(rng, gap)
        elif len(bases) > gap + 5:
            del bases[at : at + gap]
    for _ in range(2):
        shift = rng.choice([0, 0, rng.randint(-stagger, stagger)])
        bases = [*random_bases(rng, shift), *bases] if shift > 0 else bases[-shift:] or bases
        bases.reverse()
    return "".join(bases)


def hard_reads(seed, count, length):
    """Relatives with long gaps, staggered ends, repeats, ambiguous bases and mixed lengths."""
    rng = random.Random(seed)
    unit = random_bases(rng, rng.randint(1, 12))
    third = length // 3
    reads = [
        random_bases(rng, length),
        random_bases(rng, length, "AAAT"),
        random_bases(rng, third) + (unit * length)[:third] + random_bases(rng, third),
        (unit * length)[:length],
    ]
    while len(reads) < count:
        edits = rng.choice([0, 1, 1, 2, 3, length // 30, length // 10])
        sizes = {"longest_gap": length // 5 + 1, "stagger": length // 8 + 1}
        reads.append(mutated(rng, rng.choice(reads), edits=edits, **sizes))
    return [read.encode() for read in dict.fromkeys(reads)]


def tied_reads(seed, count, length):
    """Clouds of variants of one length, so that most distances tie."""
    rng = random.Random(seed)
    reads = [random_bases(rng, length)]
    while len(reads) < count:
        bases = list(rng.choice(reads[: rng.choice([3, 10, count])]))
        for _ in range(rng.choice([1, 1, 1, 2, 5])):
            bases[rng.randrange(length)] = rng.choice("ACGT")
        reads = list(dict.fromkeys([*reads, "".join(bases)]))
    return [read.encode() for read in reads]


def write_fasta(path, records):
    path.write_text("".join(f">{name}\n{bases}\n" for name, bases in records))
    return path


def reverse_complement(bases):
    return bases.translate(str.maketrans("ACGTRYKMBDHV", "TGCAYRMKVHDB"))[::-1]
