import json
import random

import pytest
from Bio.Align import PairwiseAligner
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from esprit.twins import mutated, random_bases, reverse_complement, write_fasta
from support import rows

from seqtools import esprit
from seqtools.errors import InputError, OptionError
from seqtools.esprit import Preparation, Samples
from seqtools.reads import read_batches

pytestmark = pytest.mark.kernels

rng = random.Random(1)
A, B, C = (random_bases(rng, 100) for _ in range(3))


def prepared(reads, **settings):
    return esprit.prepare(reads, preparation=Preparation(**settings))


def dropped(community):
    (fate,) = community.fates.values()
    return {reason: count for reason, count in fate["dropped"].items() if count}


def by_sample(community):
    return {sample: fate["kept"] for sample, fate in community.fates.items()}


def test_each_dropped_read_has_one_reason():
    reads = [A, A, B, B, C, A[:49], A[:50], A[:50], A + "N", A + B, ""]
    community = prepared(reads, max_length=150, min_size=2)
    assert dropped(community) == {"ambiguous": 1, "too_long": 1, "too_short": 2, "rare": 1}
    assert sorted(community.sequences) == sorted(read.encode() for read in (A, B, A[:50]))
    assert dropped(prepared([A, A + "N", A + "NR"], max_ambiguous=1)) == {"ambiguous": 1}


def test_the_median_length_is_that_of_reads_not_of_records():
    reads = [("a;size=9", A), ("b", B[:20]), ("c", C[:20])]
    assert dropped(prepared(reads)) == {"too_short": 2}
    assert dropped(prepared(reads, min_length=20)) == {}


def test_letters_are_normalised_and_protein_is_refused():
    spelled = [A, A.lower(), A.replace("T", "U"), f"..{A[:9]}--{A[9:]}.."]
    assert prepared(spelled).abundances.tolist() == [4]
    with pytest.raises(InputError, match="protein"):
        prepared(["MKVLAAGIEQLPF"])


def test_primers_are_cut_off_on_either_strand():
    forward, closing = "GTGCCAGCAGCCGCGGTAA", reverse_complement("GGACTACCAGGGTATCTAAT")
    whole = "ACAGAGTC" + forward + A + closing + "TTGA"
    reads = [
        whole,
        reverse_complement(whole),
        "CA" + forward[2:] + A + closing,
        "CACA" + forward[4:9] + "TT" + forward[11:] + A + closing,
        forward + A,
    ]
    primers = {"primer": "gtgYcagcMgccgcgguaa", "reverse_primer": "GGACTACIVGGGTWTCTAAT"}
    community = prepared(reads, **primers)
    assert (community.sequences, community.fates["reads"]["turned"]) == ([A.encode()], 1)
    assert dropped(community) == {"no_primer": 1, "no_reverse_primer": 1}
    assert dropped(prepared(reads, **primers, orient=False))["no_primer"] == 2
    only_reverse = prepared(reads[1:2], reverse_primer=primers["reverse_primer"])
    assert only_reverse.sequences == [whole[:127].encode()]
    with pytest.raises(OptionError, match="IUPAC"):
        Preparation(primer="515F")


@pytest.mark.kernels
@pytest.mark.parametrize("allowed", [0, 1, 3])
def test_primers_are_found_at_their_edit_distance(allowed):
    primer, chance = "GTGCCAGCAGCCGCGGTAA", random.Random(allowed)
    aligner = PairwiseAligner(match_score=0, mismatch_score=-1, gap_score=-1)
    aligner.end_deletion_score = 0
    reads = []
    for _ in range(200):
        typed = list(primer)
        for place in chance.sample(range(12), chance.randrange(5)):
            typed[place] = chance.choice(["", "A", "T", typed[place] + "C"])
        reads.append("".join(typed) + A)
    expected = [-aligner.score(read, primer) <= allowed for read in reads]
    community = prepared(reads, primer=primer, primer_mismatches=allowed)
    assert list(community.names) == [str(n) for n, kept in enumerate(expected, 1) if kept]
    assert community.sequences == [A.encode()] and not all(expected)


def test_expected_errors_are_counted_between_the_primers():
    def record(qualities):
        return SeqRecord(Seq(B[:20] + A), "r", letter_annotations={"phred_quality": qualities})

    reads = [record([2] * 20 + [20] * 100), record([40] * 20 + [20] * 99 + [19])]
    assert dropped(prepared(reads, primer=B[:20], max_expected_errors=1)) == {"expected_errors": 1}
    with pytest.raises(InputError, match="needs qualities"):
        prepared([A], max_expected_errors=1)


def test_only_reads_with_clear_relatives_are_turned():
    relative = reverse_complement(mutated(rng, A, edits=4, longest_gap=2, stagger=0))
    reads = [A, A, relative, reverse_complement(B), C]
    community = prepared(reads, max_ambiguous=9)
    kept = [community.sequences[rank].decode() for rank in community.unique_of]
    assert kept == [A, A, reverse_complement(relative), *reads[3:]]
    assert len(prepared([A, reverse_complement(A)], orient=False).sequences) == 2


@pytest.mark.parametrize("linkage", ["complete", "average"])
@pytest.mark.parametrize(
    "name", ["sogin_v6_1000.fasta", "qiime_fasting_454_v2.fasta", "miseq_sop_v4_mock.fasta"]
)
def test_neither_strand_nor_order_changes_an_otu(data, name, linkage):
    batches = read_batches(data / "amplicons" / f"{name}.gz")
    reads = list(enumerate(s.decode() for batch in batches for s in batch.sequences()))
    mixed = [(i, reverse_complement(s) if i % 2 else s) for i, s in reads[::-1]]
    plain, other = (esprit.cluster(given, linkage=linkage) for given in (reads, mixed))
    assert plain.community.fates["reads"]["turned"] == 0
    for level in 0, 0.01, 0.03, 0.05, 0.1:
        assert plain.labels(level).tolist() == other.labels(level)[::-1].tolist()


def test_samples_from_labels(tmp_path):
    headers = ["r1;sample=a-1.x;size=3;", "r2 1:N:0;size=2;sample=b 2", "r3;sample=a-1.x length=9"]
    community = esprit.prepare(
        write_fasta(tmp_path / "in.fa", zip(headers, [A, B, A], strict=True))
    )
    assert by_sample(community) == {"a-1.x": 4, "b 2": 2}
    assert community.names.to_list() == ["r1", "r2", "r3"]
    qiime = esprit.prepare([("PC.6_x_1 FLP", A), ("PC.7_2", A)], samples=Samples(qiime_labels=True))
    assert by_sample(qiime) == {"PC.6_x": 1, "PC.7": 1}


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        (["a;sample=x", "b"], "record 2.*only some records"),
        (["a", "b;size=0"], "record 2.*;size="),
        (["a;size=1e3", "b"], "record 1.*;size="),
    ],
)
def test_faulty_labels_are_refused(headers, message):
    with pytest.raises(InputError, match=message):
        esprit.prepare([(header, A) for header in headers])


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("groups", "r_1\tx\nr2\ty\nr9\tz\n"),
        ("groups", "My samples\r\n\r\nread,sample\r\nr:1,x\r\nr2,y\r\n,\r\nr9,z"),
        (
            "count_table",
            "Representative_Sequence\ttotal\tx\ty\tz\nr_1\t1\t1\t0\t0\nr2\t1\t0\t1\t0\n",
        ),
        (
            "count_table",
            "#Compressed\n#1,x\t2,y\t3,z\t\nName\ttotal\tx\ty\tz\nr_1\t1\t1,1\nr2\t1\t2,1\n",
        ),
    ],
)
def test_samples_from_mothur_files(tmp_path, option, text):
    (tmp_path / "side").write_text(text)
    samples = Samples(**{option: tmp_path / "side"})
    community = esprit.prepare([("r:1", A), ("r2", B)], samples=samples)
    assert by_sample(community) == {"x": 1, "y": 1, "z": 0}
    with pytest.raises(InputError, match=r"record 2 \('r3'\): is not in"):
        esprit.prepare([("r:1", A), ("r3", B)], samples=samples)


def test_two_files_with_one_name_are_refused_unless_they_are_lanes(tmp_path):
    files = [write_fasta(tmp_path / f"gut.1.{suffix}", [("r", A)]) for suffix in ("fa", "fasta")]
    with pytest.raises(InputError, match=r"would give the sample name 'gut\.1'"):
        esprit.prepare(files)
    assert by_sample(esprit.prepare(files, samples=Samples(sample="gut"))) == {"gut": 2}
    with pytest.raises(InputError, match="given twice"):
        esprit.prepare(files[:1] * 2, samples=Samples(sample="gut"))


def test_a_sample_with_no_reads_stays(run, tmp_path):
    contents = {"full": [("r", A), ("s", B)], "filtered": [("r", "N" + A)], "empty": []}
    files = [write_fasta(tmp_path / f"{name}.fa", records) for name, records in contents.items()]
    result = run("esprit", "cluster", *files, "-o", tmp_path / "out", "--report", "--multiqc")
    assert "No reads are left in 'filtered', 'empty'" in result.stderr
    last = [row for row in rows(tmp_path / "out" / "richness.tsv") if row["sample"] == "empty"][-1]
    assert list(last.values()) == ["empty", "0.10", *"0000", *["NA"] * 9]
    table = rows(tmp_path / "out" / "otu_table.0.03.tsv")
    assert table[0] == {"otu": "Otu1", "full": "1", "filtered": "0", "empty": "0"}
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["reads"] == 3 == summary["kept"] + sum(summary["dropped"].values())


def test_no_reads_at_all_and_a_genome_are_refused(run, tmp_path):
    for bases, message in ("N" + A, "no read passed.*ambiguous 1"), (A * 101, "limit of 10,000"):
        with pytest.raises(InputError, match=message):
            esprit.prepare(write_fasta(tmp_path / "in.fa", [("r", bases)]))
    assert dropped(prepared([A, A * 101], max_length=2000)) == {"too_long": 1}
