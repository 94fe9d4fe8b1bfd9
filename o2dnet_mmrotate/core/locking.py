"""One run at a time in a folder. The system lifts the lock of a process that is killed."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import InputError

LOCKS = ".o2dnet-locks"


def rank_and_size() -> tuple[int, int]:
    """This process's number among those of one ``torchrun``, and how many they are."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


@contextmanager
def occupied(
    folder: Path, *, name: object, tidy: Callable[[], None], shared: bool = False
) -> Iterator[None]:
    """Hold ``folder`` for this run, or refuse it, as ``name``, if another run is at work there.

    Args:
        tidy: Called if no other process is in the folder, before any can enter.
        shared: Let in the other ranks of the same ``torchrun``.
    """
    from filelock import FileLock, Timeout  # slow to load

    locks, (run, rank) = folder / LOCKS, _run_and_rank() if shared else ("alone", 0)
    locks.mkdir(parents=True, exist_ok=True)
    own = FileLock(locks / f"{run}-{rank}.lock", timeout=0)
    with FileLock(locks / "door"):
        held = []
        for path in locks.glob("*.lock"):
            try:
                with FileLock(path, timeout=0):
                    pass
                path.unlink(missing_ok=True)
            except Timeout:
                held.append(path.stem)
        if any(other == f"{run}-{rank}" or not other.startswith(f"{run}-") for other in held):
            raise InputError(f"{name}: another run is writing there; wait, or give another --out")
        if not held:
            tidy()
        own.acquire()
    try:
        yield
    finally:
        own.release()


def _run_and_rank() -> tuple[str, int]:
    rank, size = rank_and_size()
    if size == 1:
        return "alone", 0
    launch = [os.environ.get(key) for key in ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT")]
    return hashlib.sha256(repr([launch, size]).encode()).hexdigest()[:16], rank
