import gzip
import http.server
import io
import random
import shutil
import subprocess
import threading
import zlib

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import needs
from trhist.genomes import Genome, write_fastq

from seqtools import trhist
from seqtools.errors import InputError
from seqtools.parallel import Workers
from seqtools.trhist import bam

pytestmark = [pytest.mark.kernels, needs("bwa")]

ALLELES = {"case": {0: "CAG" * 40, 1: "TTTCA" * 150, 3: "GATA" * 70}, "control": {3: "GATA" * 70}}


def tables(scan):
    return {p.name: p.read_bytes() for p in scan.folder.iterdir() if p.name != "summary.json"}


def rewritten(source, target, change, mode="wb", **options):
    with pysam.AlignmentFile(str(source)) as old:
        header, records = options.pop("header", old.header), change(list(old))
    with pysam.AlignmentFile(str(target), mode, header=header, **options) as new:
        for record in records:
            new.write(record)
    return target


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """Has case.bam and control.bam, sorted by position, and case.cram."""
    genome = Genome(tmp_path_factory.mktemp("aligned"), ["CAG" * 18, "", "CA" * 40, "GATA" * 10])
    subprocess.run(["bwa", "index", genome.reference], check=True, capture_output=True)
    for name, alleles in ALLELES.items():
        files = write_fastq(genome.folder / name, genome.pairs(name, alleles))
        sam = subprocess.run(
            ["bwa", "mem", genome.reference, *files], check=True, capture_output=True
        )
        (genome.folder / f"{name}.sam").write_bytes(sam.stdout)
        pysam.sort("-o", str(genome.folder / f"{name}.bam"), str(genome.folder / f"{name}.sam"))
    cram, reference = genome.folder / "case.cram", str(genome.reference)
    rewritten(genome.folder / "case.bam", cram, list, "wc", reference_filename=reference)
    return genome


@pytest.mark.parametrize("has_reference", [True, False])
def test_bam_and_fastq_give_the_same_counts_and_calls(genome, tmp_path, has_reference):
    calls, counts = [], []
    for pattern in "{}_R?.fq", "{}.bam":
        reference = genome.reference if has_reference or pattern.endswith("fq") else None
        case, control = (
            trhist.scan(
                sorted(genome.folder.glob(pattern.format(name))),
                tmp_path / name,
                reference=reference,
                force=True,
            )
            for name in ALLELES
        )
        calls.append(sorted(genome.calls([case], [control]), key=lambda call: call["start"]))
        counts.append([tables(case)[name] for name in ("histogram.tsv", "motifs.tsv")])
    assert counts[0] == counts[1]
    assert [call["familiar"] for call in calls[1]] == ["CAG", "TTTCA"]
    for ours, theirs in zip(*calls, strict=True):
        assert (ours["motif"], theirs["depth_source"]) == (theirs["motif"], "counted")
        assert ours["start"] == pytest.approx(theirs["start"], abs=10)
        assert ours["size"] == pytest.approx(theirs["size"], rel=0.25)


def test_any_order_format_and_threads_give_the_same_bytes(run, genome, tmp_path, monkeypatch):
    def scan(path, **options):
        return trhist.scan(
            path, tmp_path / "out", reference=genome.reference, force=True, **options
        )

    source = genome.folder / "case.bam"
    expected = tables(scan(source, threads=1))
    monkeypatch.setattr(bam, "_PIECE_BYTES", 1)
    shuffled = rewritten(
        source, tmp_path / "shuffled", lambda r: random.Random(1).sample(r, len(r))
    )
    packed = tmp_path / "case.sam.gz"
    packed.write_bytes(gzip.compress((genome.folder / "case.sam").read_bytes(), 1))
    for path in shuffled, genome.folder / "case.sam", packed, genome.folder / "case.cram":
        assert tables(scan(path, threads=2)) == expected
    packed.write_bytes(packed.read_bytes()[:-1000])
    with pytest.raises(InputError, match="cut off"):
        scan(packed)
    run(
        "trhist",
        "scan",
        "-",
        "--reference",
        genome.reference,
        "-o",
        tmp_path / "piped",
        stdin=source.read_bytes(),
    )
    assert tables(trhist.Result(tmp_path / "piped")) == expected


def test_each_read_counts_once(genome, tmp_path):
    def with_copies(records):
        for number, record in enumerate(records):
            yield record
            record.flag |= (0x100, 0x400, 0x800)[number % 3]
            yield record

    source = genome.folder / "case.bam"
    plain = trhist.scan(source, tmp_path / "plain")
    doubled = trhist.scan(rewritten(source, tmp_path / "x.bam", with_copies), tmp_path / "doubled")
    assert tables(plain) == tables(doubled)
    records = doubled.summary["lanes"][0]["records"]
    assert min(records.values()) > 100
    assert records.pop("read") == doubled.summary["reads"] + sum(records.values())


def test_lanes_of_bam_merge(genome, tmp_path):
    lanes = [
        rewritten(
            genome.folder / "case.bam",
            tmp_path / f"{i}.bam",
            lambda rs, i=i: [r for r in rs if int(r.query_name[4:]) % 2 == i],
        )
        for i in range(2)
    ]
    parts = [trhist.scan(lane, lane.with_suffix("")) for lane in lanes]
    assert tables(trhist.merge(parts, tmp_path / "merged")) == tables(
        trhist.scan(lanes, tmp_path / "whole")
    )


def test_depth_is_counted_at_the_locus(genome, tmp_path):
    def with_hole(records):
        return [r for r in records if abs(r.reference_start - genome.start_of(1)) > 1_100]

    holed = rewritten(genome.folder / "control.bam", tmp_path / "holed.bam", with_hole)
    scans = [
        trhist.scan(path, tmp_path / path.stem) for path in (genome.folder / "case.bam", holed)
    ]
    assert [call["familiar"] for call in genome.calls(scans[:1], scans[1:])] == ["CAG"]
    loci = trhist.Result(genome.folder / "calls").table("loci")
    assert loci.filter(sample="holed", motif="AAATG").select("reads", "depth", "depth_source").row(
        0
    ) == (0, 0, "counted")


def test_the_parser_reads_what_pysam_does(data):
    path = data / "reads" / "NA12878_chr20.bam"
    with pysam.AlignmentFile(str(path)) as file:
        expected = [(r.query_name, r.get_forward_sequence().encode(), r.flag) for r in file]
    assert parsed(path.read_bytes()) == expected


def parsed(content):
    found = []
    with Workers(1) as workers:
        for records in bam.BamReader(io.BytesIO(content), "x.bam", workers):
            batch, flags = records.reads("x.bam"), records.fields[:, bam.FLAG].tolist()
            found += zip(batch.ids(), batch.sequences(), flags, strict=True)
    return found


def blocks_of(content):
    while content:
        size = int.from_bytes(content[16:18], "little") + 1
        yield content[:size]
        content = content[size:]


@pytest.mark.parametrize("suffix", ["bam", "cram"])
def test_a_cut_off_file_is_refused(run, genome, tmp_path, suffix):
    content = (genome.folder / f"case.{suffix}").read_bytes()
    cuts = [
        len(content) // 2,
        len(content) - 1,
        len(content) - (28 if suffix == "bam" else 38),
        100,
    ]
    for cut in cuts + ([len(b"".join([*blocks_of(content)][:3]))] if suffix == "bam" else []):
        (path := tmp_path / f"cut.{suffix}").write_bytes(content[:cut])
        result = run(
            "trhist", "scan", path, "--reference", genome.reference, "-o", tmp_path / "out", code=1
        )
        assert f"cut.{suffix}" in result.stderr
        assert "cut off" in result.stderr
        assert not (tmp_path / "out").exists()


@given(st.lists(st.tuples(st.integers(0, 1_500), st.integers(0, 255)), min_size=1, max_size=4))
def test_mutated_records_are_scanned_or_refused(genome, tmp_path_factory, changes):
    folder, blocks = (
        tmp_path_factory.mktemp("mutated"),
        blocks_of((genome.folder / "case.bam").read_bytes()),
    )
    inflated = bytearray(b"".join(zlib.decompress(block, 31) for block in blocks))
    for at, byte in changes:
        inflated[at] = byte
    with pysam.BGZFile(str(folder / "x.bam"), "wb", None) as file:
        file.write(bytes(inflated))
    try:
        scan = trhist.scan(folder / "x.bam", folder / "out", threads=1)
    except InputError as error:
        assert "x.bam" in str(error)
    else:
        assert scan.summary["reads"] > 1_000


@pytest.fixture
def mock_server():
    """A server on loopback that notes each request."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def log_message(self, *arguments):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_cram_needs_its_own_local_reference(run, genome, tmp_path, mock_server, monkeypatch):
    url, requests = mock_server
    monkeypatch.setenv("REF_PATH", f"{url}/%s")
    monkeypatch.setenv("REF_CACHE", str(tmp_path / "cache" / "%s"))
    # The FASTA that the header names is gone, as on another machine.
    made_with, cram = shutil.copy(genome.reference, tmp_path / "gone.fa"), tmp_path / "x.cram"
    rewritten(genome.folder / "case.bam", cram, list, "wc", reference_filename=str(made_with))
    made_with.unlink()
    requests.clear()

    words = "trhist", "scan", cram, "-o", tmp_path / "out"
    assert "needs --reference" in run(*words, code=1).stderr
    right = genome.reference.read_text()
    for number, (wrong, reason) in enumerate(
        [
            (right.replace("chr1", "1"), "no sequence named chr1"),
            (right + "ACGT\n", "bases, not"),
            (right.replace("CAGCAG", "CAGCAA"), "the bases of chr1 differ"),
        ]
    ):
        (path := tmp_path / f"wrong{number}.fa").write_text(wrong)
        message = run(*words, "--reference", path, code=1).stderr
        assert f"{path}: is the wrong reference" in message
        assert reason in message
    run(*words, "--reference", genome.reference)
    assert requests == []
