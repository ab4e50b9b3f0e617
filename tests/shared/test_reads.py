import bz2
import gzip
import io
import lzma
import os
import pickle
import re
import threading

import pytest
from Bio import SeqIO
from Bio.SeqIO.QualityIO import FastqGeneralIterator
from hypothesis import given, settings
from hypothesis import strategies as st
from support import edited, rows

from seqtools import fastx, reads
from seqtools.errors import InputError
from seqtools.files import Peeked

pytestmark = pytest.mark.kernels

FASTQ = b"@a one\nACGT\n+\nII#I\n@b\nGGNCA\n+b\n@+III\n"
RECORDS = [("a one", b"ACGT", b"II#I"), ("b", b"GGNCA", b"@+III")]


def records_of(batches):
    found = []
    for batch in batches:
        starts = batch.spans[:, fastx.QUALITY]
        for header, bases, start in zip(batch.headers(), batch.sequences(), starts, strict=True):
            qualities = batch.text[start : start + len(bases)].tobytes() if start >= 0 else None
            found.append((header, bases, qualities))
    return found


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("reads") / "reads"

    def read_content(content, block=reads.BLOCK_BYTES, **options):
        path.write_bytes(content)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reads, "BLOCK_BYTES", block)
            return records_of(reads.read_batches(path, **options))

    return read_content


def test_public_and_as_saved_files(data):
    for case in rows(data / "read-formats" / "EXPECTED.tsv"):
        path = data / "read-formats" / case["file"]
        try:
            found = records_of(reads.read_batches(path))
        except InputError as error:
            assert case["expected"] != "read", error
            assert str(path) in str(error)
        else:
            assert case["expected"] != "refuse", path
            counts = len(found), sum(len(bases) for _, bases, _ in found)
            assert counts == (int(case["records"]), int(case["bases"])), path


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n\n" + text + b"\n\n",
        lambda text: text.rstrip(),
        lambda text: text.replace(b"\n", b" \t\n \n"),
        lambda text: text.replace(b"ACGT", b"ac\ngu").replace(b"@+III", b"@\n+III"),
        gzip.compress,
        lambda text: gzip.compress(text[:9]) + gzip.compress(text[9:]),
        bz2.compress,
        lzma.compress,
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(read, save):
    assert read(save(FASTQ)) == RECORDS


def test_fasta_is_normalised(read):
    found = read(b"> caf\xe9 x\n..ac-gu\n 61 RYxn\n>empty\n>last\nA")
    assert found == [("caf\\xe9 x", b"ACGTRYNN", None), ("empty", b"", None), ("last", b"A", None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"my reads\n>a\nACGT\n", "starts with 'my reads'"),
        (b"\x7fELF\0\0\0", "binary data"),
        (">a\nACGT\n".encode("utf-16"), "UTF-16"),
        (b">a\nACGT\n>p\nMKVLEQ\n", r"record 2 \('p'\).*protein"),
        (b">a\nACGT>b\nACGT\n", "record 1.*line end is missing"),
        (b">" + b"a" * 2_000_000, "header longer"),
        (FASTQ.replace(b"ACGT", b"AC T"), "record 1.*space or tab"),
        (FASTQ[:-3], r"record 2 \('b'\): is cut off"),
        (FASTQ.replace(b"II#I", b"II#II"), "record 1.*more or fewer"),
        (FASTQ.replace(b"+b", b"+c"), "record 2.*another name"),
        (gzip.compress(FASTQ)[:-4], "cut off"),
        (bz2.compress(FASTQ)[:-4], "cut off"),
        (lzma.compress(FASTQ)[:-4], "cut off"),
        (gzip.compress(FASTQ)[:-8] + bytes(8), "cannot be decompressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(read, content, message):
    with pytest.raises(InputError, match=f"reads.*{message}") as raised:
        read(content)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_length_limit(read):
    assert len(read(b">a\nACGT\n", max_length=4)) == 1
    for length in 5, 9_000_000:
        with pytest.raises(InputError, match=r"record 2 \('b'\).*limit of 4 bases"):
            read(b">a\nACGT\n>b\n" + b"A" * length, max_length=4)


def test_quality_encodings(read):
    def fastq(qualities):
        return b"@a\n%b\n+\n%b\n" % (b"A" * len(qualities), qualities)

    for phred33 in b"!~", b"~~", b";K", b":i":
        assert read(fastq(phred33))[0][2] == phred33
    with pytest.raises(InputError, match="give --phred64"):
        read(fastq(b";Bhi"))
    assert len(read(fastq(b"hh") * 20 + fastq(b"#h"), block=16)) == 21
    assert read(fastq(b";Bhi"), phred64=True)[0][2] == b"!#IJ"
    with pytest.raises(InputError, match="drop --phred64"):
        read(fastq(b"#I"), phred64=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("opener", [str, Peeked])
def test_a_pipe_loses_no_read(tmp_path, pack, opener):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[pack(FASTQ * 9000)], daemon=True).start()
    assert records_of(reads.read_batches(opener(pipe))) == RECORDS * 9000


def test_reads_in_memory():
    assert (
        records_of(reads.batches_of(SeqIO.parse(io.StringIO(FASTQ.decode()), "fastq"))) == RECORDS
    )
    found = records_of(reads.batches_of(["acgu", ("x", b"GG")]))
    assert found == [("1", b"ACGT", None), ("x", b"GG", None)]
    with pytest.raises(InputError, match="record 1"):
        list(reads.batches_of([">x\nACGT"]))


@st.composite
def fastq_files(draw):
    text = b""
    for number in range(draw(st.integers(1, 6))):
        bases = draw(st.text("ACGTNRacgt", min_size=1, max_size=80))
        qualities = "!" + draw(st.text("@+>I~", min_size=len(bases) - 1, max_size=len(bases) - 1))
        width = draw(st.integers(7, 100))
        wrapped = [
            "\n".join(line[at : at + width] for at in range(0, len(line), width))
            for line in (bases, qualities)
        ]
        text += "@r{} x\n{}\n+\n{}\n".format(number, *wrapped).encode()
    return text


def by_biopython(content):
    lines = filter(None, (line.strip(b" \t").decode("latin-1") for line in content.splitlines()))
    parsed = FastqGeneralIterator(io.StringIO("\n".join(lines).lstrip()))
    spelling = str.maketrans("UX.", "TNN")
    return [(s.upper().translate(spelling).encode(), q.encode()) for _, s, q in parsed]


@given(fastq_files(), st.integers(4, 300))
def test_any_block_size_agrees_with_biopython(read, content, block):
    assert [record[1:] for record in read(content, block)] == by_biopython(content)


edits = st.lists(
    st.tuples(
        st.integers(0, 999),
        st.integers(0, 40),
        st.binary(max_size=2) | st.sampled_from([b"\n", b"@", b"+", b">", b"\r", b" "]),
    ),
    min_size=1,
    max_size=3,
)


@settings(max_examples=400)
@given(fastq_files(), edits, st.integers(8, 300))
def test_mutated_fastq_is_refused_or_read_rightly(read, content, changes, block):
    content = content[:1] + edited(content[1:], changes)
    try:
        found = read(content, block)
    except InputError:
        with pytest.raises(InputError):
            read(content)
    else:
        # Biopython has its own ideas about records with no bases.
        if all(bases for _, bases, _ in found):
            assert [record[1:] for record in found] == by_biopython(content)


@settings(max_examples=200)
@given(edits, st.integers(8, 100))
def test_mutated_fasta_is_refused_or_read_rightly(read, changes, block):
    content = b">" + edited(b"a\nACGTAC-GT\nacgu\n>b c\n" + b"GATTACA" * 9 + b"\n>d\nNN\n", changes)
    entries = re.split(rb"\n[ \t]*>", content.replace(b"\r", b"\n")[1:])
    bodies = [entry.partition(b"\n")[2].upper() for entry in entries]
    expected = [b.translate(bytes.maketrans(b"UX?", b"TNN"), b"\n\t -.~0123456789") for b in bodies]
    if set(b"".join(expected)) <= set(b"ACGTRYSWKMBDHVN"):
        assert [bases for _, bases, _ in read(content, block)] == expected
    else:
        with pytest.raises(InputError):
            read(content, block)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
@given(changes=edits)
def test_mutated_archive_is_refused_or_read_rightly(read, pack, changes):
    try:
        found = read(edited(pack(FASTQ * 20), changes))
    except InputError as error:
        assert "reads" in str(error)
    else:
        assert found == RECORDS * 20 or not any(bases for _, bases, _ in found)


def test_an_empty_file_can_be_allowed(read):
    assert read(b"\n", allow_empty=True) == read(gzip.compress(b""), allow_empty=True) == []
