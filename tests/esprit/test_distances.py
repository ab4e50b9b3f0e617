import functools
import random

import numpy as np
import pytest
from esprit.twins import (
    SCORINGS,
    biopython_distance,
    distance_matrix,
    hard_reads,
    mutated,
    random_bases,
)
from support import needs

from seqtools import esprit
from seqtools.esprit import Scoring, stages
from seqtools.esprit.aligner import Aligner
from seqtools.esprit.reference import align_whole
from seqtools.parallel import Workers

pytestmark = pytest.mark.kernels

REAL_SETS = ["sogin_v6_1000.fasta", "qiime_fasting_454_v2.fasta", "miseq_sop_v4_mock.fasta"]


@functools.cache
def hard_case(name, length):
    reads = hard_reads(f"{name}{length}", 60 if length < 200 else 36, length)
    return reads, distance_matrix(reads, SCORINGS[name])


def measured(reads, scoring, limit):
    first, second = map(np.ascontiguousarray, np.triu_indices(len(reads), 1))
    return Aligner(reads, scoring, Workers(1)).measure(first, second, limit)


def upper(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


@pytest.mark.parametrize("length", [12, 60, 250])
@pytest.mark.parametrize("name", SCORINGS)
def test_bands_and_the_kmer_bound_lose_nothing(name, length):
    reads, matrix = hard_case(name, length)
    assert measured(reads, SCORINGS[name], np.inf).tolist() == upper(matrix).tolist()
    aligner = Aligner(reads, SCORINGS[name], Workers(1))
    for level in 0, 0.01, 0.03, 0.1, 0.25, 1:
        found = np.full(matrix.shape, np.inf)
        for lower, higher, distances in stages.close_pairs(aligner, level):
            found[lower, higher] = distances
        assert upper(found).tolist() == upper(np.where(matrix <= level, matrix, np.inf)).tolist()


@pytest.mark.parametrize("name", ["default", "each", "mothur", "linear"])
def test_a_pair_alone_gets_no_help_from_the_wider_bands_of_others(name):
    reads, matrix = hard_case(name, 60)
    aligner = Aligner(reads, SCORINGS[name], Workers(1))
    for (i, j), distance in np.ndenumerate(matrix):
        if i != j:
            limit = min(distance, 0.1)
            found = aligner.measure(np.array([i]), np.array([j]), limit)
            assert found == (distance if distance <= limit else np.inf)


@pytest.mark.parametrize("length", [12, 60, 250])
@pytest.mark.parametrize("name", SCORINGS)
def test_only_a_distance_below_its_floor_is_waved_through(name, length):
    reads, matrix = hard_case(name, length)
    first, second = map(np.ascontiguousarray, np.triu_indices(len(reads), 1))
    floors = np.minimum(upper(matrix), 9)
    aligner = Aligner(reads, SCORINGS[name], Workers(1))
    assert aligner.measure(first, second, np.inf, floors).tolist() == upper(matrix).tolist()


def test_near_pairs_are_waved_through():
    read = random_bases(random.Random(3), 250, "ACG")
    reads = [read, read[:70] + "T" + read[71:], read[:9] + "T" + read[10:170] + read[171:]]
    aligner = Aligner([bases.encode() for bases in reads], Scoring(), Workers(1))
    assert not aligner.measure(np.array([0, 0]), np.array([1, 2]), 1, np.full(2, 3 / 250)).any()


@needs("parasail")
@pytest.mark.parametrize("name", SCORINGS)
def test_parasail_agrees_with_biopython(name):
    reads, matrix = hard_case(name, 60)
    for i, j in zip(*np.triu_indices(len(reads), 1), strict=True):
        distance = align_whole(reads[i], reads[j], SCORINGS[name]).distance
        assert (np.inf if distance is None else distance) == matrix[i, j]


def test_losses_on_either_side_of_the_switch_to_64_bits():
    rng = random.Random(1)
    read = random_bases(rng, 1500)
    swap = str.maketrans("ACGT", "CGTA")
    reads = [read.encode()]
    for changes in range(340, 400, 4):
        places = set(rng.sample(range(1500), changes))
        reads.append(
            "".join(b.translate(swap) if i in places else b for i, b in enumerate(read)).encode()
        )
    others = np.arange(1, len(reads))
    found = Aligner(reads, Scoring(), Workers(1)).measure(others * 0, others, np.inf)
    assert found.tolist() == [biopython_distance(reads[0], other, Scoring()) for other in reads[1:]]


@needs("parasail")
def test_reads_of_4700_bases():
    rng = random.Random(2)
    read = random_bases(rng, 4700)
    relatives = [mutated(rng, read, edits=n, longest_gap=60, stagger=200) for n in (5, 400)]
    reads = [bases.encode() for bases in (read, *relatives, random_bases(rng, 56))]
    expected = upper(distance_matrix(reads, Scoring())).tolist()
    assert measured(reads, Scoring(), np.inf).tolist() == expected
    assert [align_whole(reads[0], other, Scoring()).distance for other in reads[1:3]] == expected[
        :2
    ]


@needs("parasail")
def test_parasail_on_long_unlike_reads_with_dear_gaps():
    scoring = Scoring(match=9, gap_open=11, gap_extend=6, gaps="each", min_overlap=0)
    rng = random.Random(0)
    reads = [random_bases(rng, 900).encode() for _ in range(2)]
    assert align_whole(*reads, scoring).distance == biopython_distance(*reads, scoring)


@pytest.mark.parametrize("name", [*REAL_SETS, "pacbio_fecal_ccs.fastq"])
def test_real_reads(data, name):
    sequences = esprit.prepare(data / "amplicons" / f"{name}.gz").sequences
    reads = sequences[:60] if name in REAL_SETS else [*sequences[:7], max(sequences, key=len)]
    expected = upper(distance_matrix(reads, Scoring()))
    assert measured(reads, Scoring(), np.inf).tolist() == expected.tolist()


@pytest.mark.parametrize("name", REAL_SETS)
def test_the_filter_keeps_every_close_pair_of_real_reads(data, name):
    reads = esprit.prepare(data / "amplicons" / f"{name}.gz").sequences[:500]
    everything = measured(reads, Scoring(), np.inf)
    for level in 0.01, 0.03, 0.1:
        pairs = stages.close_pairs(Aligner(reads, Scoring(), Workers(2)), level)
        found = np.concatenate([distances for *_, distances in pairs])
        assert np.array_equal(np.sort(found), np.sort(everything[everything <= level]))


@needs("parasail")
def test_the_definition_on_small_cases():
    left, right = "GATTACAGGCTTAACCGTGA", "CTAGGTCATGCAAGTCCATG"
    gapped = esprit.align(left + "TTTT" + right, left + right)
    assert (gapped.differences, gapped.columns, gapped.score) == (1, 41, 200 - 11.5)
    assert (
        esprit.align(left + "TTTT" + right, left + right, scoring=Scoring(gaps="each")).columns
        == 44
    )
    assert esprit.align(left + right, left[3:] + right[:-3]).distance == 0
    assert esprit.align(left + "N" + right, left + "N" + right).distance == 1 / 41
    assert esprit.align(left + right, right + left).distance is None
