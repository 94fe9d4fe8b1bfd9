"""How many processor cores this process has."""

import os


def usable_cores() -> int:
    """Those that it may run on, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
