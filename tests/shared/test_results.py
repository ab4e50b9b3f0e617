import itertools
import json
import os
from contextlib import suppress
from pathlib import Path

import pytest

from seqtools.errors import SeqtoolsError
from seqtools.results import amended_result, new_result, read_summary


def publish(folder, files, *, force=False, inputs=()):
    with new_result(folder, "kmeans", inputs=inputs, writes=["*.tsv"], force=force) as draft:
        for name, text in files.items():
            (draft.folder / name).write_text(text)


def contents(folder):
    return {p.name: p.read_text() for p in folder.iterdir() if p.name != "summary.json"}


def test_force_replaces_the_whole_result_and_nothing_else(tmp_path):
    (tmp_path / "log.txt").write_text("mine")
    publish(tmp_path, {"a.tsv": "1", "b.tsv": "1"})
    with pytest.raises(SeqtoolsError, match="--force"):
        publish(tmp_path, {"a.tsv": "2"})
    publish(tmp_path, {"a.tsv": "2"}, force=True)
    assert contents(tmp_path) == {"log.txt": "mine", "a.tsv": "2"}
    assert read_summary(tmp_path, "kmeans")["files"] == ["a.tsv"]


@pytest.mark.parametrize("name", ["a.tsv", "summary.json"])
def test_a_strangers_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(SeqtoolsError, match="would be overwritten"):
        publish(tmp_path, {"a.tsv": "1"}, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_a_strangers_file_that_is_not_in_the_way_stays(tmp_path):
    (tmp_path / "input.txt").write_text("mine")
    publish(tmp_path, {"a.tsv": "1"}, inputs=[tmp_path / "input.txt"])
    assert contents(tmp_path) == {"input.txt": "mine", "a.tsv": "1"}


def test_an_input_inside_the_result_is_never_removed(tmp_path):
    publish(tmp_path, {"a.tsv": "1"})
    with pytest.raises(SeqtoolsError, match="remove the input"):
        publish(tmp_path, {"b.tsv": "2"}, force=True, inputs=[tmp_path / "a.tsv"])


def test_a_summary_cannot_name_files_outside_its_folder(tmp_path):
    publish(tmp_path / "out", {"a.tsv": "1"})
    summary = {**read_summary(tmp_path / "out"), "files": ["../precious"]}
    (tmp_path / "out" / "summary.json").write_text(json.dumps(summary))
    (tmp_path / "precious").touch()
    with pytest.raises(SeqtoolsError):
        publish(tmp_path / "out", {"a.tsv": "2"}, force=True)
    assert (tmp_path / "precious").exists()


def test_two_runs_cannot_share_a_folder(tmp_path):
    with new_result(tmp_path / "out", "kmeans", inputs=[], writes=[], force=False):
        with pytest.raises(SeqtoolsError, match="another seqtools run"):
            publish(tmp_path / "out", {"a.tsv": "1"})
        assert not (tmp_path / "out").exists()
    assert os.listdir(tmp_path / "out") == ["summary.json"]


def test_amending_keeps_the_other_files(tmp_path):
    publish(tmp_path, {"a.tsv": "1", "figure-x.png": "1"})
    with amended_result(tmp_path, writes=["figure-*"]) as draft:
        (draft.folder / "figure-x.svg").write_text("2")
    assert contents(tmp_path) == {"a.tsv": "1", "figure-x.svg": "2"}


def test_summaries_that_cannot_be_used(tmp_path):
    with pytest.raises(SeqtoolsError, match="not a finished"):
        read_summary(tmp_path)
    publish(tmp_path, {})
    with pytest.raises(SeqtoolsError, match="not of `seqtools trhist scan`"):
        read_summary(tmp_path, "trhist scan")
    later = {**read_summary(tmp_path), "format_version": 99}
    (tmp_path / "summary.json").write_text(json.dumps(later))
    with pytest.raises(SeqtoolsError, match="upgrade"):
        read_summary(tmp_path)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("last_step", range(7))
def test_dying_at_any_step_of_a_commit_leaves_one_whole_result(tmp_path, monkeypatch, last_step):
    old, new = {"a.tsv": "old", "b.tsv": "old"}, {"a.tsv": "new", "c.tsv": "new"}
    publish(tmp_path, old)
    steps = itertools.count()

    def mortal(method):
        def call(*arguments, **options):
            if next(steps) >= last_step:
                raise Killed
            return method(*arguments, **options)

        return call

    with monkeypatch.context() as patch, suppress(Killed):
        for name in "rename", "replace", "unlink":
            patch.setattr(Path, name, mortal(getattr(Path, name)))
        publish(tmp_path, new, force=True)
    files = read_summary(tmp_path)["files"]
    assert contents(tmp_path) == (new if last_step else old)
    assert files == sorted(contents(tmp_path))
