import os
import threading

import pytest

from seqtools import reads
from seqtools.errors import InputError
from seqtools.pairs import read_pairs
from seqtools.parallel import Workers

pytestmark = pytest.mark.kernels


@pytest.fixture(params=[1, 2])
def pair(request, tmp_path, monkeypatch):
    monkeypatch.setattr(reads, "BLOCK_BYTES", 50)
    monkeypatch.chdir(tmp_path)

    def read(firsts, seconds=None, second_bases="GGGGGGGGGGG"):
        for path, names, bases in ("R1", firsts, "ACGT"), ("R2", seconds or [], second_bases):
            (tmp_path / path).write_text("".join(f">{name}\n{bases}\n" for name in names))
        with Workers(request.param) as workers:
            batches = read_pairs("R1", "R2" if seconds else None, workers)
            return [ids for a, b in batches for ids in zip(a.ids(), b.ids(), strict=True)]

    return read


@pytest.mark.parametrize(
    "endings", [("", ""), ("/1", "/2"), (".1", ".2"), (" 1:N:0:ACGT", " 2:N:0:ACGT")]
)
def test_mates_pair_up(pair, endings):
    firsts, seconds = ([f"{'x' * n}.{n}{end}" for n in range(40)] for end in endings)
    expected = [(a.split()[0], b.split()[0]) for a, b in zip(firsts, seconds, strict=True)]
    assert pair(firsts, seconds) == expected
    assert pair([name for both in zip(firsts, seconds, strict=True) for name in both]) == expected


@pytest.mark.parametrize("names", [("r1", "r2"), ("a/1", "b/2"), ("a", "ab"), ("s.4", "s.5")])
def test_other_names_show_both_files_and_the_record(pair, names):
    with pytest.raises(InputError, match=rf"R1, record 2 .'{names[0]}.*R2, record 2 .'{names[1]}"):
        pair(["ok", names[0]], ["ok", names[1]])


def test_unequal_numbers(pair):
    names = [f"r{n}" for n in range(30)]
    with pytest.raises(InputError, match=r"R1, record 30 .*R2 ends after 29"):
        pair(names, names[:-1])
    with pytest.raises(InputError, match=r"R2, record 11 .*R1 ends after 10"):
        pair(names[:10], names)
    with pytest.raises(InputError, match=r"record 3 .*even number"):
        pair(["a", "a", "b"])


def test_one_file_as_both_mates(pair):
    with pytest.raises(InputError, match=r"R1 and R2.*copy"):
        pair(["a", "b"], ["a", "b"], second_bases="ACGT")
    with pytest.raises(InputError, match="one file"):
        read_pairs("R1", "./R1", Workers(1))


def test_one_program_can_feed_both_pipes(tmp_path):
    pipes = tmp_path / "R1", tmp_path / "R2"
    for pipe in pipes:
        os.mkfifo(pipe)
    counts = []

    def write():
        with pipes[1].open("w") as second, pipes[0].open("w") as first:
            for number in range(100_000):
                first.write(f">{number}\n{'A' * 28}\n")
                second.write(f">{number}\n{'C' * 150}\n")

    def read():
        counts.append(sum(len(batch) for batch, _ in read_pairs(*pipes, Workers(1))))

    threads = [threading.Thread(target=job, daemon=True) for job in (write, read)]
    for thread in threads:
        thread.start()
    threads[1].join(timeout=120)
    assert counts == [100_000]
