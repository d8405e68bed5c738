"""Times two or more ways of doing the same work, and prints how they compare."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

OURS = "urbankg"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any


def once(work: Callable[[], Any]) -> Run:
    """The memory is how far this process's peak rose, as Linux counts it."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = peak_megabytes(), time.perf_counter()
    answer = work()
    return Run(time.perf_counter() - start, peak_megabytes() - before, answer)


def peak_megabytes(process: int | str = "self") -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1000


def race(ways: dict[str, Callable[[], Any]], rounds: int) -> dict[str, Run]:
    """Median times. The ways take turns, after a run to warm up and one to measure memory."""
    for work in ways.values():
        work()
    runs = {name: once(work) for name, work in ways.items()}
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(rounds):
        for name, work in ways.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {n: run._replace(seconds=statistics.median(seconds[n])) for n, run in runs.items()}


def report(work: str, runs: dict[str, Run]) -> None:
    print(f"\n{work}")
    for name, (seconds, megabytes, _) in runs.items():
        times = seconds / runs[OURS].seconds
        ratio = (
            f"we are {times:.2f}x as fast" if times >= 1 else f"we take {1 / times:.2f}x as long"
        )
        ratio = "" if name == OURS else f"   {ratio}"
        print(f"  {name:<38}{1000 * seconds:11,.1f} ms{megabytes:8,.0f} MB{ratio}", flush=True)
