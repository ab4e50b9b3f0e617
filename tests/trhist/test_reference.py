import gzip
import os
import signal
import subprocess
import sys
import time

import pytest
from support import needs
from trhist.genomes import Genome, random_bases, write_fastq

from seqtools import jit


@pytest.fixture
def genome(tmp_path):
    (folder := tmp_path / "reference").mkdir()
    genome = Genome(folder, ["CAG" * 25])
    genome.words = ["trhist", "scan", *write_fastq(tmp_path / "x", genome.pairs("x")), "--force"]
    genome.words += ["--reference", genome.reference]
    return genome


def start(genome, folder):
    words = [sys.executable, "-m", "seqtools", *genome.words, "-o", folder, "-t", "1"]
    return subprocess.Popen(words, stderr=subprocess.PIPE, text=True)


def test_an_index_is_built_once_and_not_beside_the_reference(run, genome, tmp_path):
    first = run(*genome.words, "-o", tmp_path / "out").stderr
    assert f"Building a bwa index of {genome.reference} in {jit.cache_folder()}" in first
    assert "Building" not in run(*genome.words, "-o", tmp_path / "out").stderr
    assert os.listdir(genome.folder) == ["reference.fa"]


@needs("bwa")
def test_an_existing_index_is_used_unless_it_is_stale_or_cut_off(run, genome, tmp_path):
    subprocess.run(["bwa", "index", genome.reference], check=True, capture_output=True)
    before, words = set(genome.folder.iterdir()), [*genome.words, "-o", tmp_path / "out"]
    assert "Building" not in run(*words).stderr
    assert set(genome.folder.iterdir()) == before
    expected = (tmp_path / "out" / "loci.tsv").read_text()

    suffix_array = genome.folder / "reference.fa.sa"
    whole = suffix_array.read_bytes()
    suffix_array.write_bytes(whole[:100])
    assert "unfinished or of other sequences" in run(*words).stderr
    assert (tmp_path / "out" / "loci.tsv").read_text() == expected
    suffix_array.write_bytes(whole)
    genome.reference.write_text(genome.reference.read_text().replace("CAG" * 25, "CTG" * 25))
    assert "unfinished or of other sequences" in run(*words).stderr


def test_a_reference_as_people_have_it(run, genome, tmp_path):
    run(*genome.words, "-o", tmp_path / "plain")
    bases = genome.haplotype({})
    lines = [">chr1 a comment", *(bases[at : at + 70] for at in range(0, len(bases), 70)), ""]
    for number, content in enumerate(
        [
            "\r\n".join(lines).encode(),
            "\n".join(lines).lower().encode(),
            gzip.compress("\n".join(lines).encode()),
            f"\ufeff>chr1\n{bases[:10]}\n{bases[10:]}\n\n".encode(),
        ]
    ):
        (path := tmp_path / f"{number}.fa").write_bytes(content)
        run(*genome.words, "--reference", path, "-o", tmp_path / "out")
        assert (tmp_path / "out" / "loci.tsv").read_text() == (
            tmp_path / "plain" / "loci.tsv"
        ).read_text()


@pytest.mark.parametrize(
    "content", [b"", b"\0\1\2" * 99, b">only a name\n", b"@r\nAC\n+\nII\n", b">a\nACGT\n>a\nGGTT\n"]
)
def test_a_file_that_is_no_reference(run, genome, tmp_path, content):
    genome.reference.write_bytes(content)
    assert "reference.fa" in run(*genome.words, "-o", tmp_path / "out", code=1).stderr
    assert not (tmp_path / "out").exists()


def test_without_a_writable_cache_the_index_lasts_one_run(run, genome, tmp_path, monkeypatch):
    run(*genome.words, "-o", tmp_path / "kept")
    monkeypatch.setenv("SEQTOOLS_CACHE_DIR", str(genome.reference / "not a folder"))
    assert "will not be kept" in run(*genome.words, "-o", tmp_path / "out").stderr
    assert sorted(os.listdir(tmp_path / "out")) == sorted(os.listdir(tmp_path / "kept"))


def test_of_many_jobs_one_builds_and_a_killed_one_leaves_no_trace(genome, tmp_path):
    with genome.reference.open("a") as file:
        file.write(f">large\n{random_bases(3_000_000, 1)}\n")
    with start(genome, tmp_path / "killed") as killed:
        building = next(line for line in killed.stderr if line.startswith("Building"))
        store = jit.cache_folder() / "references" / building.split("/")[-2]
        while not list(store.glob("index-partial-*/index/index.pac")):
            time.sleep(0.01)
        killed.send_signal(signal.SIGKILL)
    assert not (store / "index").exists()

    jobs = [start(genome, tmp_path / str(number)) for number in range(3)]
    messages = [job.communicate()[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0, 0, 0], messages
    assert sum("Building" in message for message in messages) == 1
    assert len({(tmp_path / str(number) / "loci.tsv").read_text() for number in range(3)}) == 1
    assert not list(store.glob("*partial*"))
