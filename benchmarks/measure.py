"""Wall time and peak memory, for the benchmarks."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import psutil


@contextlib.contextmanager
def measured(name: str) -> Iterator[list[float]]:
    """Print a step's seconds, and the peak GB of this process and all that it has started. The
    list holds those two afterwards."""
    peak, done, seen = 0, threading.Event(), {psutil.Process()}

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.25):
            seen.update(psutil.Process().children(recursive=True))
            total = 0
            for process in seen:
                with contextlib.suppress(psutil.Error):
                    total += process.memory_info().rss
            peak = max(peak, total)

    threading.Thread(target=watch, daemon=True).start()
    start, figures = time.perf_counter(), []
    try:
        yield figures
    finally:
        done.set()
    figures += [time.perf_counter() - start, peak / 1e9]
    print(f"{name:<40}{figures[0]:8.1f} s{figures[1]:8.2f} GB", flush=True)


def timings(work: Callable[[], object], repeats: int) -> list[float]:
    """Seconds for each run after a first, shortest first."""
    work()
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return sorted(seconds)
