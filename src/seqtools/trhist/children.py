"""Library calls that hold the GIL for hours, and so run in a process of their own."""

import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any


@contextmanager
def child(job: str, *arguments: object, explain: Callable[[str], Exception]) -> Iterator[IO[bytes]]:
    """Yield the output of a job. If the job fails, raise `explain(its messages)`."""
    # htslib looks for a missing reference on the network unless it has a path of its own.
    environment = {**os.environ, "REF_PATH": os.devnull, "REF_CACHE": os.devnull}
    words = [sys.executable, "-P", __file__, job, *map(str, arguments)]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryFile() as messages,
        subprocess.Popen(words, stderr=messages, env=environment, **pipes) as process,
    ):

        def check(seconds: float | None) -> None:
            with suppress(subprocess.TimeoutExpired):
                if process.wait(seconds):
                    messages.seek(0)
                    raise explain(messages.read().decode(errors="replace").strip()) from None

        assert process.stdout
        try:
            yield process.stdout
        except Exception:
            check(0.5)  # If the job has failed, that is the cause.
            raise
        else:
            if not process.stdout.read(1):
                check(None)
        finally:
            process.kill()


def _run(job: str, source: str, *others: str) -> None:
    # However the parent ends, its pipe closes, and the SIGIO that follows ends this process.
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    if job == "index":
        import pybwa

        pybwa.BwaIndex.index(source, prefix=others[0])
    else:
        import pysam

        pysam.samtools.view("-u", "--no-PG", *others, "-o", "/dev/fd/1", source, catch_stdout=False)


if __name__ == "__main__":
    _run(*sys.argv[1:])
