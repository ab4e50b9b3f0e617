"""The example workflow under the real Snakemake."""

import csv
import os
import signal
import subprocess

import pytest
from support import ENVIRONMENT, needs, rows

pytestmark = needs("snakemake")

PRIMERS = ["--primer", "GTGYCAGCMGCCGCGGTAA", "--reverse-primer", "GGACTACNVGGGTWTCTAAT"]


@pytest.fixture
def snakemake(examples, tmp_path):
    def start(*options, env=ENVIRONMENT):
        snakefile = examples / "workflow" / "Snakefile"
        words = ["snakemake", "-s", snakefile, "-d", tmp_path / "work", "-c2", *options]
        return subprocess.run(words, env=env, capture_output=True, text=True)

    return start


def test_a_killed_job_resumes_and_equals_single_runs(snakemake, run, examples, tmp_path):
    # The second shard reads from a pipe first, and is killed while it waits there.
    os.mkfifo(pipe := tmp_path / "pipe")
    (stand_in := tmp_path / "bin" / "seqtools").parent.mkdir()
    stand_in.write_text(f"""#!/bin/sh
PATH=${{PATH#*:}}
case "$*" in *"--shard 2/3"*)
    shift 2
    seqtools esprit distances {pipe} "$@" &
    exec 3> {pipe}
    kill -{signal.SIGKILL.value} $!
    wait $!
    exit
esac
exec seqtools "$@"
""")
    stand_in.chmod(0o755)
    path = f"{stand_in.parent}:{ENVIRONMENT['PATH']}"
    first = snakemake("--keep-going", env={**ENVIRONMENT, "PATH": path})
    work = tmp_path / "work"
    assert first.returncode == 1
    assert not (work / "esprit/shards/2-of-3").exists()
    assert not (work / "esprit/otus").exists()
    finished = (work / "esprit/shards/1-of-3/summary.json").stat().st_mtime_ns

    second = snakemake()
    assert second.returncode == 0, second.stderr
    assert (work / "esprit/shards/1-of-3/summary.json").stat().st_mtime_ns == finished

    run("esprit", "cluster", *sorted(examples.glob("esprit/*.gz")), *PRIMERS, "-o", tmp_path / "e")
    cohort = examples / "trhist"
    run(
        *("trhist", "scan", *sorted(cohort.glob("patient_*")), "-o", tmp_path / "t"),
        *("--reference", cohort / "reference.fa", "--catalog", cohort / "catalog.bed"),
    )
    for single, joined in ("e", "esprit/otus"), ("t", "trhist/samples/patient"):
        for name in set(os.listdir(tmp_path / single)) - {"summary.json"}:
            assert (work / joined / name).read_bytes() == (tmp_path / single / name).read_bytes()
    assert {call["sample"] for call in rows(work / "trhist/calls/expansions.tsv")} == {"patient"}


def test_awkward_names_break_nothing(snakemake, examples, tmp_path):
    case, control = '=a b,\t"c" <i>{x}</i> $(touch ran) \'%j', "../-mother"
    (folder := tmp_path / "the lab's reads").symlink_to(examples / "trhist")
    with (tmp_path / "sheet.csv").open("w", newline="") as sheet:
        csv.writer(sheet).writerows(
            [
                ["Sample", "Group", "R1", "R2"],
                *([case, "Case", *sorted(folder.glob(f"patient_L{n}*"))] for n in (1, 2)),
                [control, "control", *sorted(folder.glob("mother*"))],
            ]
        )
    config = tmp_path / "config.yaml"
    config.write_text(f"trhist:\n  samples: sheet.csv\n  reference: {folder.name}/reference.fa\n")
    done = snakemake("--configfile", config)
    assert done.returncode == 0, done.stderr
    calls = rows(tmp_path / "work/trhist/calls/expansions.tsv")
    assert {call["sample"] for call in calls} == {f"'{case}"}
    assert not list(tmp_path.glob("work/**/ran"))
    assert not (tmp_path / "work/esprit").exists()
