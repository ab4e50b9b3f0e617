"""What every command leaves behind when the machine, the user or the input stops it."""

import gzip
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import ENVIRONMENT

import seqtools

EXAMPLES = Path(__file__).parent.parent / "examples"
# Each command's words before its input, and that input.
COMMANDS = {
    "cluster": (["esprit", "cluster"], "esprit/gut-1.fastq.gz"),
    "distances": (["esprit", "distances"], "esprit/gut-1.fastq.gz"),
    "scan": (["trhist", "scan"], "trhist/patient_L1_R1.fastq.gz"),
    "kmeans": (["kmeans", "-k", "3"], "kmeans/counts.tsv"),
}
# Root may write anywhere unless it gives that right up.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def launch(*words, prefix=(), **options):
    options = {"env": ENVIRONMENT, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([*prefix, "seqtools", *map(str, words)], **options)


def finish(*words, **options):
    process = launch(*words, **options)
    message = process.communicate(timeout=300)[1].decode()
    assert "Traceback" not in message
    return process.returncode, message


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


class Job:
    def __init__(self, name, folder, run):
        self.words, self.source = COMMANDS[name][0], EXAMPLES / COMMANDS[name][1]
        raw = self.source.read_bytes()
        self.content = gzip.decompress(raw) if self.source.suffix == ".gz" else raw
        self.scratch, self.results, self._run = folder, folder / "results", run
        self.earlier = self.results / "earlier"
        run(*self.words, self.source, "-o", self.earlier)
        self.before = snapshot(self.results)

    def targets(self):
        return ["-o", self.earlier, "--force"], ["-o", self.results / "new"]

    def assert_nothing_changed_and_rerun_works(self):
        assert snapshot(self.results) == self.before
        self.assert_rerun_works()

    def assert_rerun_works(self):
        for target in self.targets():
            self._run(*self.words, self.source, *target)
        shutil.rmtree(self.results / "new")
        assert snapshot(self.results) == self.before


@pytest.fixture(params=COMMANDS)
def job(request, tmp_path, run):
    return Job(request.param, tmp_path, run)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_signals(job, number):
    os.mkfifo(pipe := job.scratch / "pipe")
    for target in job.targets():
        heeding = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        process = launch(*job.words, pipe, *target, preexec_fn=heeding)
        with pipe.open("wb") as writer:
            writer.write(job.content[:3000])
            writer.flush()
            process.send_signal(number)
            # The input never ends, so only the signal can have stopped it.
            assert b"Traceback" not in process.communicate(timeout=30)[1]
        assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    if number == signal.SIGKILL:
        left = snapshot(job.results).items()
        assert {path: raw for path, raw in left if "seqtools-draft" not in str(path)} == job.before
        job.assert_rerun_works()
    else:
        job.assert_nothing_changed_and_rerun_works()


@pytest.mark.parametrize(
    ("nogil", "guard", "code"), [(True, "nullcontext", 143), (False, "signals.fatal", -15)]
)
def test_a_signal_does_not_wait_for_compiled_code(nogil, guard, code):
    script = f"""
from contextlib import nullcontext
from seqtools import signals
import numba
signals.exit_on_arrival()

@numba.njit("int64(int64)", nogil={nogil})
def endless(x):
    while x:
        x = x * 3 | 1
    return x

with {guard}():
    print(flush=True)
    endless(1)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.terminate()
        try:
            assert process.wait(timeout=30) == code
        finally:
            process.kill()


def test_cut_off_gzip(job, run):
    (cut := job.scratch / "cut.gz").write_bytes(gzip.compress(job.content)[:-200])
    for target in job.targets():
        message = run(*job.words, cut, *target, code=1).stderr
        assert "cut.gz" in message and "cut off" in message
    job.assert_nothing_changed_and_rerun_works()


def test_full_disk(job):
    for target in job.targets():
        full = limited(resource.RLIMIT_FSIZE, 300)
        code, message = finish(*job.words, job.source, *target, preexec_fn=full)
        assert code == 1 and "cannot write results" in message
    job.assert_nothing_changed_and_rerun_works()


def test_an_unusable_folder_is_reported_before_the_work(job):
    os.mkfifo(never_written := job.scratch / "pipe")
    for folder in job.results, job.earlier:
        folder.chmod(0o555)
    for target in *job.targets(), ["-o", job.source], ["-o", job.source / "below"]:
        code, message = finish(*job.words, never_written, *target, prefix=UNPRIVILEGED)
        assert code == 1 and "cannot write results" in message
    for folder in job.results, job.earlier:
        folder.chmod(0o755)
    code, message = finish(*job.words, never_written, "-o", job.earlier)
    assert code == 1 and "--force" in message
    job.assert_nothing_changed_and_rerun_works()


def test_standard_input_and_output(job):
    process = launch(*job.words, "-", "-o", "-", "-q", stdin=-1, stdout=-1)
    table, messages = process.communicate(gzip.compress(job.content))
    assert (process.returncode, messages) == (0, b"")
    written = [raw for raw in job.before.values() if raw]
    written += [gzip.decompress(raw) for raw in written if raw.startswith(b"\x1f\x8b")]
    sample = job.source.name.split(".")[0].encode()
    assert table.replace(b"\tstdin\t", b"\t%b\t" % sample) in written


def test_a_closed_pipe_is_quiet(job):
    reader, writer = os.pipe()
    os.close(reader)
    assert finish(*job.words, job.source, "-o", "-", "-q", stdout=writer) == (141, "")
    os.close(writer)


def test_binary_files_are_refused_under_a_memory_cap(job):
    for binary in "/dev/zero", "/dev/urandom", os.path.realpath(sys.executable):
        cap = limited(resource.RLIMIT_AS, 2 << 30)
        code, message = finish(*job.words, binary, *job.targets()[1], preexec_fn=cap)
        assert code == 1 and binary in message
    assert snapshot(job.results) == job.before


def test_a_genome_is_refused_by_esprit_under_a_memory_cap(tmp_path):
    endless = f"echo '>chr1'; yes {'ACGT' * 15}"
    with subprocess.Popen(endless, shell=True, stdout=subprocess.PIPE) as genome:
        cap = limited(resource.RLIMIT_AS, 2 << 30)
        words = "esprit", "cluster", "-", "-o", tmp_path / "out"
        code, message = finish(*words, stdin=genome.stdout, preexec_fn=cap)
    assert code == 1 and "record 1 ('chr1')" in message and "limit" in message


def test_read_only_install_and_home(tmp_path):
    home = tmp_path / "home"
    shutil.copytree(Path(seqtools.__file__).parent, home / "seqtools")
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    before = snapshot(home)
    env = {"PATH": ENVIRONMENT["PATH"], "HOME": str(home), "PYTHONPATH": str(home)}
    words, source = COMMANDS["kmeans"]
    arguments = *words, EXAMPLES / source, "--report", "-o", tmp_path / "out"
    code, message = finish(*arguments, env=env, prefix=UNPRIVILEGED)
    assert code == 0 and "Compiling" in message
    assert snapshot(home) == before
    subprocess.run(["chmod", "-R", "u+w", home], check=True)


@pytest.mark.skipif(not os.environ.get("CI"), reason="compiles twenty times; set CI=true")
def test_twenty_jobs_started_cold_at_once(tmp_path):
    env = {**ENVIRONMENT, "SEQTOOLS_CACHE_DIR": str(tmp_path / "cache")}
    words, source = COMMANDS["scan"]
    jobs = [launch(*words, EXAMPLES / source, "-o", tmp_path / str(n), env=env) for n in range(20)]
    messages = [process.communicate()[1] for process in jobs]
    assert [process.returncode for process in jobs] == [0] * 20, messages
    code, message = finish(*words, EXAMPLES / source, "-o", tmp_path / "20", env=env)
    assert code == 0 and "Compiling" not in message
    assert len({(tmp_path / str(n) / "histogram.tsv").read_bytes() for n in range(21)}) == 1
