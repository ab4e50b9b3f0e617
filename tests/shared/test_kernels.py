import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

import seqtools
from seqtools import simd
from seqtools.parallel import Workers


@numba.njit
def lanewise(a, b, out):
    x, y = simd.load(a, 0, 8), simd.load(b, 0, 8)
    simd.store(out, 0, simd.select(x < y, x * y - 3, max(x + y, min(x, 5))))
    return simd.bits(x >= y), simd.total(simd.convert(x, np.float64)), simd.largest(x)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_vectors_agree_with_numpy(dtype):
    a, b = np.random.default_rng(1).integers(-300, 300, (2, 8)).astype(dtype)
    out = np.empty_like(a)
    mask, total, largest = lanewise(a, b, out)
    assert (out == np.where(a < b, a * b - 3, np.maximum(a + b, np.minimum(a, 5)))).all()
    assert mask == np.packbits(a >= b, bitorder="little")[0]
    assert (total, largest) == (a.sum(dtype=float), a.max())


def test_the_kernel_cache(tmp_path):
    package = shutil.copytree(Path(seqtools.__file__).parent, tmp_path / "seqtools")
    head = "from seqtools.jit import kernel\n"
    body = "@kernel\ndef {}():\n    return {}\n"
    (package / "outer.py").write_text(
        head + "from seqtools.inner import g\n" + body.format("f", "g()")
    )

    def call(cache=tmp_path / "cache"):
        script = "from seqtools.outer import f; print(f(), len(f.stats.cache_hits))"
        env = {**os.environ, "SEQTOOLS_CACHE_DIR": str(cache)}
        words = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(words, cwd=tmp_path, env=env, text=True).split()

    (package / "inner.py").write_text(head + body.format("g", 1))
    assert call() == ["1", "0"]
    assert call() == ["1", "1"]
    (package / "inner.py").write_text(head + body.format("g", 2))
    assert call() == ["2", "0"], "a changed callee in another file is compiled again"
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[:-9] + b"damaged!!")
    assert call() == ["2", "0"]
    assert call(cache=package / "inner.py" / "unwritable") == ["2", "0"]


@pytest.mark.parametrize("threads", [1, 3])
def test_workers_keep_order_and_stop_at_a_failure(threads):
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.002 * (item % 3))
        return 100 // (20 - item)

    results = []
    with pytest.raises(ZeroDivisionError), Workers(threads) as workers:
        results.extend(workers.map(work, workers.prefetch(range(1000))))
    assert results == [100 // (20 - item) for item in range(20)]
    assert len(started) <= 20 + 2 * threads
