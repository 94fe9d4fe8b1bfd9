"""Shared by the benchmarks."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any


def median_ms(work: Callable[[], Any], runs: int = 15) -> float:
    work()
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def measured(*command: Any) -> tuple[float, float]:
    """A command's seconds and peak megabytes."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024
