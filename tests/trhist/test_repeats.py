import itertools
import random
from collections import Counter

import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from hypothesis import given
from hypothesis import strategies as st
from trhist import twins
from trhist.genomes import random_bases, reverse_complement

from seqtools import trhist
from seqtools.errors import OptionError
from seqtools.fastx import SEQUENCE
from seqtools.reads import batches_of, read_batches
from seqtools.trhist import screen, tracts
from seqtools.trhist.motifs import label

pytestmark = pytest.mark.kernels

LEFT, RIGHT = "TTGTCATCTTACTTTGTCTT", "TTGTCTCATTGTTACTTCTT"
units = st.text("ACGT", min_size=1, max_size=24)
pieces = st.builds(lambda unit, size: (unit * 60)[:size], units, st.integers(1, 60))
repetitive = st.lists(pieces | st.just("N"), min_size=1, max_size=8).map("".join)


def found(sequence, qualities=None, **settings):
    record = SeqRecord(Seq(sequence), id="read")
    if qualities:
        record.letter_annotations["phred_quality"] = qualities
    return [repeat[1:] for repeat in trhist.find_repeats([record], trhist.ScanSettings(**settings))]


def test_the_papers_repetitions():
    assert (0, 11, "CAG") in trhist.maximal_repetitions("CAGCAGCAGCA")
    repetitions = trhist.maximal_repetitions("CAGCAGCACAGCAGCA")
    assert {(0, 8, "CAG"), (8, 16, "CAG"), (0, 16, "CAGCAGCA")} <= set(repetitions)


def test_the_papers_numbers_of_motifs():
    spellings = (map("".join, itertools.product("ACGT", repeat=size)) for size in range(1, 9))
    motifs = set(map(trhist.canonical_motif, itertools.chain(*spellings)))
    sizes = Counter(map(len, motifs))
    assert [sizes[size] for size in range(1, 9)] == [2, 4, 10, 33, 102, 350, 1170, 4140]


def test_any_spelling_names_the_motif():
    assert {trhist.canonical_motif(m) for m in ("CAG", "ctg", "GCAGCA", "CUG")} == {"AGC"}
    assert trhist.canonical_motif("GGGTTA") == "AACCCT"
    assert label("AGC") == "AGC (CAG)"
    with pytest.raises(OptionError):
        trhist.canonical_motif("GCN")


def test_repetitions_of_every_short_binary_string():
    for letters in itertools.chain(*(itertools.product("AC", repeat=n) for n in range(12))):
        sequence = "".join(letters)
        assert trhist.maximal_repetitions(sequence) == twins.maximal_repetitions(sequence)


@given(repetitive, st.none() | st.integers(1, 30), st.integers(2, 20))
def test_repetitions_equal_brute_force(sequence, max_unit, min_length):
    expected = [
        repetition
        for repetition in twins.maximal_repetitions(sequence, max_unit, min_length)
        if "N" not in sequence[repetition[0] : repetition[1]]
    ]
    assert (
        trhist.maximal_repetitions(sequence, max_unit=max_unit, min_length=min_length) == expected
    )


def test_repetitions_of_a_fibonacci_word():
    shorter, word = "A", "AC"
    while len(word) < 600:
        shorter, word = word, word + shorter
    assert trhist.maximal_repetitions(word) == twins.maximal_repetitions(word)


def seeds_kept(batch, max_unit):
    """Check that each seed lies in a window, and that Main's algorithm finds it there."""
    windows = screen.windows(batch.text, batch.spans, int(batch.lengths.max()), max_unit)
    seeds = 0
    for row, sequence in enumerate(bases.decode() for bases in batch.sequences()):
        screened = [
            (start + a, start + b, unit)
            for start, end in windows[windows[:, 0] == row, 1:] - batch.spans[row, SEQUENCE]
            for a, b, unit in trhist.maximal_repetitions(
                sequence[start:end], max_unit=max_unit, min_length=16
            )
        ]
        assert screened == twins.maximal_repetitions(sequence, max_unit, 16)
        seeds += len(screened)
    return seeds


@pytest.mark.parametrize("max_unit", [1, 3, 6, 20, 23, 70])
def test_the_screen_loses_no_shortest_seed_at_any_offset(max_unit):
    rng, reads = random.Random(max_unit), []
    for period, offset in itertools.product(
        range(1, max_unit + 1), range(0, 90, max_unit // 12 + 1)
    ):
        seed = (random_bases(period, rng.random()) * 16)[: max(16, 2 * period)]
        reads.append(random_bases(offset, rng.random()) + seed + random_bases(offset % 3, 0))
    assert sum(seeds_kept(batch, max_unit) for batch in batches_of(reads)) >= len(reads)


def test_the_screen_loses_no_seed_of_real_reads(data):
    batch = next(read_batches(data / "reads" / "NA12885_scattered_R2.fq.gz"))[:2500]
    assert seeds_kept(batch, 20) > 100


@given(st.lists(repetitive, min_size=1, max_size=5))
def test_repeats_keep_their_promises(reads):
    for name, motif, start, end, mutations in trhist.find_repeats(reads):
        bases = reads[int(name) - 1][start:end]
        assert motif == trhist.canonical_motif(motif)
        assert 2 <= len(motif) <= 20 <= len(bases) == end - start
        assert 5 * mutations <= len(bases)
        # An alignment that the extension did not make needs no more edits than it counted.
        best = max(twins.tract_score(s, motif, 1) for s in (bases, reverse_complement(bases)))
        assert best >= len(bases) - 3 * mutations


@pytest.mark.parametrize("flip", [str, reverse_complement])
@pytest.mark.parametrize(
    ("repeat", "mutations"),
    [
        ("CAG" * 20, 0),
        ("CAG" * 10 + "CAA" + "CAG" * 3, 1),
        ("CAG" * 10 + "T" + "CAG" * 3, 1),
        ("CAG" * 10 + "CG" + "CAG" * 3, 1),
        ("CAG" * 10 + "TAT" + "CAG" * 6, 2),
        ("CAG" * 10 + "TAGCG" + "CAG" * 6, 2),
    ],
)
def test_a_repeat_passes_mutations(repeat, mutations, flip):
    assert found(flip(LEFT + repeat + RIGHT)) == [("AGC", 20, 20 + len(repeat), mutations)]


def test_a_mutation_needs_four_bases_after_it_or_the_end_of_the_read():
    assert found(LEFT + "CAG" * 10 + "TAGC" + RIGHT) == [("AGC", 20, 50, 0)]
    assert found(LEFT + "CAG" * 10 + "TAG") == [("AGC", 20, 53, 1)]


def test_a_low_quality_base_may_differ():
    read = LEFT + "CAG" * 10 + "TAGTAGTAGC" + RIGHT
    qualities = [10 if at in (50, 53, 56) else 35 for at in range(len(read))]
    assert found(read, qualities) == [("AGC", 20, 60, 3)]
    assert found(read) == [("AGC", 20, 50, 0)]


def test_a_seed_in_junk_does_not_become_a_full_read():
    read = "CAG" * 6 + "".join(random.Random(1).choices("CAG", k=132))
    for qualities in [2] * 150, [35] * 18 + [2] * 132, [35] * 100 + [2] * 50:
        assert all(end - start < 40 for _, start, end, _ in found(read, qualities))


def test_low_qualities_throughout_do_not_hide_a_repeat():
    assert found("CAG" * 50, [2] * 150) == [("AGC", 0, 150, 0)]


def test_homopolymers_only_on_request():
    read = "CT" + "A" * 40 + "CT"
    assert found(read) == []
    assert found(read, min_unit=1) == [("A", 2, 42, 0)]


def test_poly_g_is_no_repeat_even_with_errors():
    assert found(LEFT + "G" * 20 + "GGGGGGGT" * 2 + "G" * 60 + RIGHT) == []
    assert found("CGG" * 20 + "G" * 90, [35] * 60 + [8] * 90) == [("CCG", 0, 58, 0)]
    assert found("GGGGCC" * 25) == [("CCCCGG", 0, 150, 0)]


def test_the_motif_that_explains_a_stretch_best_names_it():
    assert found("AAAATAGAAT" * 15) == [("AAAATAGAAT", 0, 150, 0)]
    assert [r[0] for r in found("AAAAT" * 14 + "AAAATAGAAT" * 8)] == ["AAAAT", "AAAATAGAAT"]


def test_two_copies_that_share_a_mutation_do_not_name_the_repeat():
    unit, variant = "ACTTCGAGAGCAAGG", "ACTTCGAGAGCATGG"
    read = unit + "ACTTCAAGAGCAAGG" + variant * 2 + unit + "ACTTCGAGAGCGAGG" + unit
    assert found(read) == [(trhist.canonical_motif(unit), 0, 105, 4)]


@given(units)
def test_the_kernel_spells_motifs_as_the_definition_does(unit):
    motif = trhist.canonical_motif(unit)
    assert [r[0] for r in found(unit * 30, min_unit=1, max_unit=24)] == [motif]


def test_long_units_and_long_reads():
    unit = random_bases(171, 1)
    read = random_bases(300_000, 2) + "N" * 50 + unit * 600 + "N" + "AT" * 100_000
    long = [repeat for repeat in found(read, max_unit=250) if repeat[2] - repeat[1] > 100]
    assert long == [
        (trhist.canonical_motif(unit), 300_050, 402_650, 0),
        ("AT", 402_651, 602_651, 0),
    ]


@given(repetitive, st.text("ACGT", min_size=1, max_size=8), st.sampled_from([3, 5]))
def test_tracts_score_as_biopython_does(sequence, motif, mismatch):
    tract = tracts.best_tract(sequence.encode(), motif, mismatch)
    assert tract.score == twins.tract_score(sequence, motif, mismatch)
    if tract.score:
        assert tract.score == twins.tract_score(sequence[tract.start : tract.end], motif, mismatch)


def test_an_anchor_is_free_of_repeats():
    start, end, repeated = tracts.plain_stretch("CAG" * 20 + random_bases(70, 3) + "G" * 20)
    assert (abs(start - 60) <= 2, abs(end - 130) <= 2, abs(repeated - 80) <= 4) == (True,) * 3
