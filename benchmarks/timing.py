"""Timing that all benchmarks share."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("SEQTOOLS_TEST_DATA", ROOT.parent / "shared" / "data"))
# Generated inputs are kept here between runs.
SCRATCH = Path(
    os.environ.get("SEQTOOLS_BENCHMARK_DIR", Path(tempfile.gettempdir(), "seqtools-bench"))
)
SEQTOOLS = Path(sys.executable).with_name("seqtools")
ONE_THREAD = {name: "1" for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")}


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float = 0.0


def command_cost(*words: object, repeats: int = 1, env: dict[str, str] | None = None) -> Cost:
    """Run a command under GNU time, and return the cost of its fastest run."""
    costs = []
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as peak:
            before, started = os.times(), time.perf_counter()
            done = subprocess.run(
                ["/usr/bin/time", "-f%M", "-o", peak.name, *map(str, words)],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env={**os.environ, **ONE_THREAD, **(env or {})},
            )
            wall, after = time.perf_counter() - started, os.times()
            if done.returncode:
                sys.exit(f"{words[0]} failed:\n{done.stderr.decode()}")
            cpu = sum(after[2:4]) - sum(before[2:4])
            costs.append(Cost(cpu, wall, int(peak.read()) / 1024))
    return min(costs, key=lambda cost: cost.wall)


def in_turns(*measures, rounds: int = 3) -> list[Cost]:
    """Return each measure's fastest cost. They take turns, so a slow spell falls on all alike."""
    costs = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(column, key=lambda cost: cost.wall) for column in zip(*costs, strict=True)]


def call_cost(function, repeats: int = 1) -> Cost:
    costs = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        function()
        costs.append(Cost(time.process_time() - cpu, time.perf_counter() - wall))
    return min(costs, key=lambda cost: cost.wall)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))
