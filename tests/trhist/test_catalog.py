import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from trhist.genomes import Genome, reverse_complement

from seqtools.errors import InputError
from seqtools.trhist.catalog import read_catalog

pytestmark = pytest.mark.kernels

HEADER = (
    "#chrom\tstart\tstop\tid\tgene\treference_motif_reference_orientation\t"
    "pathogenic_motif_reference_orientation\tpathogenic_min\tinheritance\tdisease\n"
)
LONG_UNIT = "GGTGGTGGCTGGGGGCAGCCTCAT"


def alanines(count):
    return "".join("GC" + base for base in random.Random(1).choices("ACGT", k=count))


# The allele of the reference, its motif, the pathogenic motif and the threshold.
LOCI = {
    "tiny": ("GTC" * 5, "GTC", "CGT", 6),
    "cag": ("CAG" * 19, "CAG", "CAG", 36),
    "alanine": (alanines(15), "GCN", "NGC", 22),
    "switch": ("AAAAG" * 11, "AAAAG", "AAGGG,ACAGG", 100),
    "inner": ("TTTTA" * 12, "TTTTA", "TTTCA", 60),
    "long unit": (LONG_UNIT * 3, LONG_UNIT, LONG_UNIT, 5),
    "past": ("GGCGCGGAGC" * 2, "GGCGCGGAGC", "AGCGGCGCGG", 1),
    "unknown": ("CTG" * 11, "CTG", "CTG", None),
    "far": ("GAA" * 9, "GAA", "AAG", 300),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    genome = Genome(tmp_path_factory.mktemp("catalog"), [locus[0] for locus in LOCI.values()])
    places = [("1", genome.start_of(i), len(locus[0])) for i, locus in enumerate(LOCI.values())]
    entries = {**LOCI, "other build": LOCI["cag"], "absent": LOCI["cag"]}
    places += [("1", 500, 57), ("chr9", 500, 57)]
    lines = (
        f"{chrom}\t{start}\t{start + size}\t{name}\tG\t{motif}\t{bad}\t{least}\t\t=Ataxia, 1\n"
        for (chrom, start, size), (name, (_, motif, bad, least)) in zip(
            places, entries.items(), strict=True
        )
    )
    (catalog := genome.folder / "catalog.bed").write_text(HEADER + "".join(lines))

    def scan(name, alleles, **reads):
        numbered = {list(LOCI).index(locus): allele for locus, allele in alleles.items()}
        table = genome.scan(name, numbered, catalog=catalog, **reads).table("catalog")
        return {row["id"]: row for row in table.to_dicts()}

    scan.genome = genome
    return scan


def test_a_normal_sample_and_what_cannot_be_judged(verdicts):
    found = verdicts("normal", {"cag": "CAG" * 35, "switch": "AAAAG" * 20})
    assert {name: row["reason"] for name, row in found.items() if row["status"] != "normal"} == {
        "past": "the reference itself reaches the threshold",
        "unknown": "the catalog gives no threshold",
        "other build": "the reference has no such repeat here; is the catalog for its build?",
        "absent": "the locus is not in the reference",
    }
    assert [found[name]["size"] for name in ("tiny", "cag", "switch")] == [15, 105, 100]
    assert [found[name]["pathogenic_units"] for name in ("tiny", "cag", "switch")] == [5, 35, 0]
    assert (found["cag"]["threshold"], found["cag"]["disease"]) == (36, "=Ataxia, 1")


def test_expanded_alleles_of_every_kind(verdicts):
    alleles = {
        "tiny": "GTC" * 6,
        "cag": "CAG" * 44,
        "alanine": alanines(25),
        "switch": "AAGGG" * 250,
        "inner": "TTTTA" * 20 + "TTTCA" * 200 + "TTTTA" * 10,
        "long unit": LONG_UNIT * 8,
        "far": "GAA" * 600,
    }
    found = verdicts("expanded", alleles)
    assert found["long unit"]["status"] in ("expanded", "not assessed")
    del alleles["long unit"]
    assert {found[name]["status"] for name in alleles} == {"expanded"}
    assert found["far"]["size_low"] < 1800 < found["far"]["size_high"]

    calls = verdicts.genome.calls(
        [verdicts.genome.folder / "expanded"], [verdicts.genome.scan("control")]
    )
    assert {call["catalog_id"] for call in calls} == {"cag", "switch", "inner", "far"}


def test_a_long_allele_is_normal_only_if_it_is_bounded_below_the_threshold(verdicts):
    alleles = {
        "far": "GAA" * 80,
        "switch": "AAAAG" * 45,
        "inner": "TTTTA" * 150 + "TTTCA" * 99 + "TTTTA" * 150,
    }
    found = verdicts("long", alleles)
    assert [found[name]["status"] for name in alleles] == ["normal", "normal", "not assessed"]
    assert found["far"]["size"] == pytest.approx(240, rel=0.3)


def test_an_allele_that_short_reads_cannot_span_is_not_normal(verdicts):
    assert verdicts("short", {"alanine": alanines(33)}, length=100)["alanine"]["status"] != "normal"


def test_few_reads_are_not_normal(verdicts):
    statuses = [row["status"] for row in verdicts("shallow", {}, depth=0.7).values()]
    assert {"no reads", "not assessed"} == set(statuses)


def one_locus(folder, allele, motif, pathogenic, threshold):
    """Return a genome with one catalog locus, and a function from a scan's options to its row."""
    genome = Genome(folder, [allele])
    start = genome.start_of(0)
    line = f"chr1\t{start}\t{start + len(allele)}\tL\tG\t{motif}\t{pathogenic}\t{threshold}\t\t\n"
    (catalog := folder / "catalog.bed").write_text(HEADER + line)

    def verdict(name, *alleles, **reads):
        return genome.scan(name, *alleles, catalog=catalog, **reads).table("catalog").to_dicts()[0]

    return genome, verdict


@pytest.mark.parametrize(
    ("units", "flank", "copies", "status"),
    [(46, 8, 2, "expanded"), (46, 8, 1, "not assessed"), (38, 26, 1, "not assessed")],
)
def test_the_few_reads_that_outrun_a_long_normal_allele_count(
    tmp_path, units, flank, copies, status
):
    genome, verdict = one_locus(tmp_path, "CAG" * 34, "CAG", "CAG", 38)
    longer, start = genome.haplotype({0: "CAG" * units}), genome.start_of(0) - flank
    pair = [longer[start : start + 150], reverse_complement(longer[start + 250 : start + 400])]
    assert verdict("normal")["status"] == "normal"
    assert verdict("case", pairs=genome.pairs("normal") + [pair] * copies)["status"] == status


def test_an_insertion_shorter_than_the_normal_allele(tmp_path):
    _, verdict = one_locus(tmp_path, "TTTTA" * 20, "TTTTA", "TTTCA", 9)
    rows = [verdict(f"case{i}", {0: "TTTTA" * 20 + "TTTCA" * 12}) for i in range(4)]
    assert {(row["status"], row["pathogenic_units"]) for row in rows} == {("expanded", 12)}


def test_a_normal_allele_longer_than_the_reads_is_not_expanded(tmp_path):
    _, verdict = one_locus(tmp_path, "CAG" * 35, "CAG", "CAG", 38)
    assert {verdict(f"normal{i}", length=100)["status"] for i in range(8)} == {"not assessed"}


def test_another_copy_of_the_flanks_does_not_stand_for_the_locus(tmp_path):
    genome, verdict = one_locus(tmp_path, "GAA" * 9, "GAA", "GAA", 56)
    copy = genome.spacers[0][-75:] + genome.spacers[1][:75]
    assert verdict("copy", pairs=[[copy, genome.spacers[0][:150]]] * 9)["status"] == "no reads"


@pytest.mark.parametrize("build", ["hg19", "hg38"])
def test_strchive_as_downloaded(data, build):
    loci = {
        locus.id: locus
        for locus in read_catalog(data / "reads" / f"STRchive-disease-loci.{build}.general.bed")
    }
    assert len(loci) == 80
    assert (loci["HD_HTT"].threshold, loci["CPEO_POLG"].threshold) == (36, None)
    assert loci["CANVAS_RFC1"].pathogenic_motifs == ["AAGGG", "ACAGG", "AAAGG", "CAGGG"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1\tten\t20\ta\tG\tCAG\tCAG\t5", "its start is 'ten'"),
        ("1\t30\t20\ta\tG\tCAG\tCAG\t5", "after its start"),
        ("1\t10\t20\ta\tG\tCAG\t(CAG)n\t5", "IUPAC"),
        ("1\t10\t20\ta\tG\tCAG\tCAG\t5\n1\t40\t50\ta\tG\tCAG\tCAG\t5", "line 3"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (path := tmp_path / "catalog.bed").write_text(HEADER + line)
    with pytest.raises(InputError, match=message):
        read_catalog(path)


@given(st.integers(0, 400), st.integers(0, 8), st.binary(max_size=4))
def test_a_mutated_catalog_is_read_or_refused(examples, tmp_path_factory, at, size, inserted):
    content = (examples / "trhist" / "catalog.bed").read_bytes()
    path = tmp_path_factory.getbasetemp() / "mutated.bed"
    path.write_bytes(content[:at] + inserted + content[at + size :])
    try:
        loci = read_catalog(path)
    except InputError as error:
        assert error.path == str(path)
    else:
        assert all(0 <= locus.start <= locus.end and all(locus.motifs) for locus in loci)
