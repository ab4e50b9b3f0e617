import os
import subprocess
import sys

import click
import pytest
from support import ENVIRONMENT

from seqtools.cli import cli


def all_commands(command=cli, words=()):
    yield words
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from all_commands(command.get_command(context, name), (*words, name))


def output_and_imports(*words):
    command = [sys.executable, "-X", "importtime", "-m", "seqtools", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("words", list(all_commands()), ids=" ".join)
def test_help_has_an_example_and_loads_nothing_heavy(words):
    text, imported = output_and_imports(*words, "-h")
    assert "Example" in text
    assert "click" in imported and not imported & {"numpy", "numba", "polars"}


def test_matplotlib_is_loaded_only_for_a_report(examples, tmp_path):
    for words in (
        ["esprit", "cluster", examples / "esprit/gut-1.fastq.gz"],
        ["trhist", "scan", examples / "trhist/mother_R1.fastq.gz"],
        ["kmeans", examples / "kmeans/counts.tsv", "-k", 3],
    ):
        _, imported = output_and_imports(*words, "--multiqc", "-o", tmp_path / words[0])
        assert "numba" in imported and "matplotlib" not in imported


@pytest.mark.parametrize(
    "line", ["esprit cluster esprit/gut-1.fastq.gz", "kmeans kmeans/counts.tsv -k 20"]
)
def test_a_cpu_with_narrow_vectors_gives_the_same_bytes(examples, tmp_path, line):
    results = []
    for name, cpu in ("own", {}), ("plain", {"NUMBA_CPU_NAME": "generic"}):
        words = "seqtools", *line.split(), "-o", tmp_path / name
        subprocess.run(words, cwd=examples, env=ENVIRONMENT | cpu, check=True)
        results.append({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()})
    assert results[0] == results[1]


def test_the_default_folder_is_named_after_the_input(run, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("esprit", "cluster", examples / "esprit/gut-1.fastq.gz")
    assert os.listdir() == ["gut-1.esprit-cluster"]


@pytest.mark.parametrize(
    ("typed", "offered"), [("seqtools esprit hc", "hcluster"), ("seqtools kmeans --ini", "--init")]
)
def test_completion_in_bash(typed, offered):
    script = f"""
        eval "$(_SEQTOOLS_COMPLETE=bash_source seqtools)"
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _seqtools_completion seqtools
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], env=ENVIRONMENT).split() == [
        offered.encode()
    ]
