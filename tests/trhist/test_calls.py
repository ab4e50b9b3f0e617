import math
import random
import shutil

import numpy as np
import pytest
from scipy import stats
from support import rows
from trhist.genomes import Genome, random_bases, reverse_complement

from seqtools import trhist
from seqtools.trhist import sizing
from seqtools.trhist.grubbs import grubbs_test
from seqtools.trhist.lengths import ReadLengths

CAG, AAAAT, NEW_SITE, CGG, GGGGCC, LONG = range(6)
REPEATS = ["CAG" * 18, "AAAAT" * 12, "", "CGG" * 20, "GGGGCC" * 4, "GATA" * 22]
EXPANSION = {CAG: "CAG" * 200}


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("genome"), REPEATS)


@pytest.fixture(scope="module")
def controls(genome):
    return [genome.scan(f"control{i}", {CAG: "CAG" * (17 + 2 * i)}) for i in range(3)]


@pytest.fixture(scope="module")
def case(genome):
    return genome.scan("case", EXPANSION)


def test_the_papers_p_values():
    assert trhist.grubbs_p(5.27, 51) == pytest.approx(4.82e-9, rel=0.005)
    assert trhist.grubbs_p(6.415, 51) == pytest.approx(1.07e-19, rel=0.005)


def test_grubbs_follows_its_definition():
    bins = np.append(np.random.default_rng(1).poisson(0.5, 50), 9)
    t = (9 - bins.mean()) / bins.std(ddof=1)
    p = 51 * stats.t.sf(math.sqrt(51 * 49 * t**2 / (50**2 - 51 * t**2)), 49)
    assert grubbs_test([n for n in bins[:-1] if n], 9, 100) == pytest.approx((t, p))


def test_an_expansion_is_called_placed_and_sized(genome, case, controls):
    (call,) = genome.calls([case], controls)
    assert (call["sample"], call["motif"], call["familiar"], call["test"]) == (
        "case",
        "AGC",
        "CAG",
        "both",
    )
    assert abs(call["start"] - genome.start_of(CAG)) <= 3
    assert call["size_low"] < 600 < call["size_high"] < 2 * call["size_low"]
    assert (call["case_reads"] > 30, call["control_reads"], call["covered_controls"]) == (
        True,
        0,
        3,
    )
    for test in "grubbs", "depth":
        assert [c["test"] for c in genome.calls([case], controls, test=test)] == [test]
    assert genome.calls([case], controls, test="grubbs", grubbs_p=1e-200) == []


def test_one_full_read_is_no_call_and_its_p_is_not_zero(genome, controls):
    stray = ["AAGGC" * 30, genome.spacers[NEW_SITE][-300:-150]]
    sample = genome.scan("one read", pairs=[stray, *genome.pairs("one read")])
    (locus,) = sample.table("loci").filter(motif="AAGGC").to_dicts()
    assert (locus["full_reads"], locus["grubbs_p"]) == (1, 1)
    assert genome.calls([sample], controls) == []
    assert trhist.grubbs_p(50 / math.sqrt(51), 51) > 0


@pytest.mark.parametrize("size", [186, 114])
def test_alleles_near_and_below_the_read_length(genome, controls, size):
    samples = [genome.scan(f"{size}-{i}", {CAG: "CAG" * (size // 3)}) for i in range(6)]
    calls = genome.calls(samples, controls)
    assert sorted(call["sample"] for call in calls) == [f"{size}-{i}" for i in range(6)]
    assert np.median([call["size"] for call in calls]) == pytest.approx(size, rel=0.12)
    assert len(genome.calls(samples, controls, test="grubbs")) < 6


def test_a_control_without_coverage_is_not_a_normal_control(genome, case):
    shallow = genome.scan("shallow", depth=0.3)
    assert genome.calls([case], [shallow]) == []
    result = trhist.Result(genome.folder / "calls")
    assert result.summary["uncovered"] == 1
    (row,) = result.table("loci").filter(sample="shallow", motif="AGC").to_dicts()
    assert (row["reads"], row["full_reads"], row["depth"] < 1) == (0, 0, True)


def test_a_control_sequenced_elsewhere_has_no_depth_here(tmp_path):
    genome = Genome(tmp_path, ["GATA" * 22])
    elsewhere = [[random_bases(150, i), random_bases(150, -i)] for i in range(1, 400)]
    control = genome.scan("elsewhere", pairs=elsewhere)
    assert genome.calls([genome.scan("case", {0: "GATA" * 100})], [control]) == []
    assert rows(tmp_path / "calls" / "loci.tsv")[1]["depth_source"] == "none"


def test_a_call_stands_while_few_controls_carry_it(genome, case, controls):
    carriers = [genome.scan(f"carrier{i}", EXPANSION) for i in range(2)]
    many = [shutil.copytree(controls[i % 3], genome.folder / f"copy{i}") for i in range(19)]
    (call,) = genome.calls([case], [*many, carriers[0]])
    assert (call["carriers"], call["control_reads"] > 30) == (1, True)
    assert genome.calls([case], [*many, carriers[0]], max_carriers=0) == []
    assert genome.calls([case], [*many, *carriers]) == []
    assert genome.calls([case], [*controls, carriers[0]]) == []


def test_a_stray_read_in_a_control_hides_nothing(genome, case):
    stray = ["CTG" * 50, genome.spacers[CAG][-300:-150]]
    control = genome.scan("stray", pairs=[stray, *genome.pairs("stray")])
    (call,) = genome.calls([case], [control])
    assert (call["test"], call["control_reads"]) == ("depth", 1)
    assert genome.calls([case], [control], max_control_full=1)[0]["test"] == "both"


def test_a_much_shorter_allele_in_a_control_hides_nothing(genome):
    case, control = (genome.scan(f"n{units}", {CGG: "CGG" * units}) for units in (700, 60))
    assert [call["motif"] for call in genome.calls([case], [control])] == ["CCG"]
    assert genome.calls([control], [case]) == []


def test_a_repeat_of_ten_is_one_call_and_not_also_one_of_five(genome, controls):
    sample = genome.scan("ten", {AAAAT: "AAAAT" * 6 + "AAAATAGAAT" * 100 + "AAAAT" * 6})
    assert [call["motif"] for call in genome.calls([sample], controls)] == ["AAAATAGAAT"]


@pytest.mark.parametrize("main_unit", ["TGGAA", "TAGAA"])
def test_the_compound_insertion_of_sca31(genome, controls, main_unit):
    mixed = "".join(random.Random(1).choices(["TAGAA", "TGGAA", "TGGGAA"], k=10))
    insertion = "TCAC" + "TAAAA" * 2 + main_unit * 270 + mixed + "TAGAA" * 46 + "TAAAATAGAA" * 100
    sample = genome.scan(main_unit, {AAAAT: "AAAAT" * 2 + insertion + "TAAAA" * 10})
    calls = genome.calls([sample], controls)
    assert sorted(c["motif"] for c in calls) == ["AAAATAGAAT", trhist.canonical_motif(main_unit)]
    assert all(abs(call["start"] - genome.start_of(AAAAT)) < 200 for call in calls)


def test_a_pathogenic_motif_is_called_beside_a_like_one_with_more_reads(tmp_path):
    genome = Genome(tmp_path, ["TTTTA" * 20] * 2)
    alleles = {0: "TTTTA" * 20 + "TTTCA" * 25, 1: "TTTTA" * 50 + "TTTCA" * 60 + "TTTTA" * 30}
    calls = genome.calls([genome.scan("case", alleles, depth=50)], [genome.scan("control")])
    assert sorted(call["familiar"] for call in calls) == ["TTTCA", "TTTCA", "TTTTA"]


def test_sequencer_artefacts_make_no_call_and_hide_none(genome, controls):
    def spoiled(name, *alleles):
        rng, pairs = random.Random(name), genome.pairs(name, *alleles, depth=40)
        for pair in pairs:
            cut, luck = rng.randrange(150), rng.random()
            dark = "".join(rng.choices("GACT", [94, 2, 2, 2], k=150))
            if luck < 0.2:
                pair[1] = (pair[1][:cut] + dark)[:150]
            elif luck < 0.4:
                inserts = pair[0][:cut], reverse_complement(pair[0][:cut])
                pair[:] = ((i + "AGATCGGAAGAGCACACGTCTGAACTCC" + dark)[:150] for i in inserts)
        return genome.scan(name, pairs=pairs)

    assert genome.calls([spoiled("spoiled")], controls) == []
    expanded = spoiled("spoiled GC", {CGG: "CGG" * 150, GGGGCC: "GGGGCC" * 90})
    assert {call["familiar"] for call in genome.calls([expanded], controls)} == {"CGG", "GGGGCC"}


def test_samples_may_differ_in_depth_and_read_length(genome):
    shared = {LONG: "GATA" * 33}
    deep = genome.scan("deep", {**shared, NEW_SITE: "TTTCA" * 80}, depth=60)
    short = [genome.scan(f"short{i}", shared, depth=20, length=100) for i in range(2)]
    assert [call["familiar"] for call in genome.calls([deep], short)] == ["TTTCA"]
    assert genome.calls(short, [deep]) == []


def test_sizes_hold_for_both_alleles_and_for_regional_data(genome, tmp_path):
    def size(sample):
        return sample.table("loci").filter(motif="AGC").row(0, named=True)

    assert size(genome.scan("homozygous", EXPANSION, EXPANSION))["size"] == pytest.approx(
        600, rel=0.25
    )
    regional = Genome(tmp_path, REPEATS)
    with regional.reference.open("a") as file:
        file.write(f">unsequenced\n{random_bases(200_000, 9)}\n")
    loci = [size(regional.scan(f"regional{i}", EXPANSION)) for i in range(7)]
    assert "mean" not in {locus["depth_source"] for locus in loci}
    assert np.median([locus["size"] for locus in loci]) == pytest.approx(600, rel=0.15)
    assert sum(locus["size_low"] < 600 < locus["size_high"] for locus in loci) >= 6


def test_a_mean_depth_too_low_even_for_two_expanded_alleles_is_not_used():
    locus = sizing.Evidence("AGC", 36, [150] * 38, [], 5, 5, inside=28, deep=9, has_mates=True)
    reads = ReadLengths(np.array([150]), np.array([1_000]))
    sources = [sizing.depth_at(locus, sizing.Depth(mean, "mean"), reads).source for mean in (4, 15)]
    assert sources == ["locus", "mean"]


def test_a_motif_is_spelled_as_in_its_disease(genome, controls):
    sample = genome.scan("sca10", {NEW_SITE: "TAGAA" * 80})
    assert [call["familiar"] for call in genome.calls([sample], controls)] == ["ATTCT"]


def test_without_mates_a_size_is_a_lower_bound(genome, case, controls, tmp_path):
    files = sorted(genome.folder.glob("case_R?.fq"))
    single = trhist.scan(files, tmp_path / "single", reference=genome.reference, single_end=True)
    (call,) = genome.calls([single], controls)
    assert (call["lower_bound"], call["size_high"], call["size"] <= 150) == ("yes", None, True)


def test_a_sheet_outliers_and_awkward_names(run, genome, case, controls, tmp_path):
    names = ['=a "b",\tc', "<i>$x$</i>", "NA", "007"]
    quoted = ('"' + name.replace('"', '""') + '"' for name in names)
    lines = (
        f"{name};{scan.folder}\r\n" for name, scan in zip(quoted, [case, *controls], strict=True)
    )
    (sheet := tmp_path / "sheet.csv").write_text("My cohort\r\nSample;Scan\r\n" + "".join(lines))
    words = "trhist", "compare", "--sheet", sheet, "-o", tmp_path / "out"
    assert "group" in run(*words, code=1).stderr
    run(*words, "--outliers", "--report", "--multiqc")
    result = trhist.Result(tmp_path / "out")
    assert result.table("expansions")["sample"].to_list() == names[:1]
    assert rows(result.folder / "expansions.tsv")[0]["sample"] == "'" + names[0]
    loci = result.table("loci")
    assert loci["sample"].to_list() == np.repeat(names, result.summary["tested_loci"]).tolist()
    assert "<i>" not in (result.folder / "report.html").read_text()


def test_motifs_are_compared_without_a_reference(run, genome, case, controls, tmp_path):
    for name in "case", "control0":
        trhist.scan(sorted(genome.folder.glob(f"{name}_R?.fq")), tmp_path / name)
    words = "trhist", "compare", "--case", tmp_path / "case", "--control"
    run(*words, tmp_path / "control0", "-o", tmp_path / "out", "--report")
    ours, theirs = rows(tmp_path / "out" / "motifs.tsv")
    assert (ours["motif"], int(ours["full_reads"]) > 30, float(ours["p"]) < 1e-9) == (
        "AGC",
        True,
        True,
    )
    assert (theirs["sample"], theirs["full_reads"]) == ("control0", "0")
    assert not (tmp_path / "out" / "expansions.tsv").exists()
    assert "trhist locate" in run(*words, controls[0].folder, code=1).stderr


def test_scans_that_do_not_belong_together_are_refused(run, genome, case, tmp_path):
    files = sorted(genome.folder.glob("case_R?.fq"))
    other = Genome(tmp_path, REPEATS, seed=2).reference
    trhist.scan(files, tmp_path / "bases", reference=other)
    trhist.scan(
        files,
        tmp_path / "units",
        reference=genome.reference,
        settings=trhist.ScanSettings(max_unit=6),
    )
    other.write_text(genome.reference.read_text().replace("chr1", "1"))
    trhist.scan(files, tmp_path / "names", reference=other)
    for words, code, message in [
        (["--control", tmp_path / "bases"], 1, "the bases differ"),
        (["--control", tmp_path / "names"], 1, "the names or lengths differ"),
        (["--control", tmp_path / "units"], 1, "different settings"),
        (["--control", case.folder], 1, "given twice"),
        ([], 2, "--outliers"),
    ]:
        result = run(
            "trhist", "compare", "--case", case.folder, *words, "-o", tmp_path / "out", code=code
        )
        assert message in result.stderr


def test_the_real_tnrc6a_case_and_the_normal_bean1_samples(data, tmp_path):
    folder, scans = data / "reads", {}
    for first in [
        *sorted(folder.glob("TNRC6A_*_R1.fq.gz")),
        *sorted(folder.glob("BEAN1_*_R1.fq.gz")),
    ]:
        files = [first, first.with_name(first.name.replace("_R1", "_R2"))]
        name = first.name.split("_")[1]
        scans[name] = trhist.scan(
            files, tmp_path / name, reference=folder / "TNRC6A_BEAN1_flanks.fa"
        )
    case, *others = scans.values()
    (call,) = trhist.compare([case], others[:2], tmp_path / "a").table("expansions").to_dicts()
    assert (call["chrom"], call["motif"], call["test"]) == ("TNRC6A_flanks", "AAAAT", "both")
    assert 200 <= call["size"] <= 400
    assert trhist.compare(others[2:], [], tmp_path / "b", outliers=True).summary["calls"] == 0
    assert trhist.compare([case], others[2:], tmp_path / "c").summary["calls"] == 0
