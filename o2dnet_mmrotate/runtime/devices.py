"""Which device a process takes when it is not told."""

from __future__ import annotations

import os


def default_device(gpus: int | None) -> str:
    """Under torchrun, each process of a machine takes the next GPU. None: some, uncounted."""
    if gpus == 0:
        return "cpu"
    rank = int(os.environ.get("LOCAL_RANK", 0))
    return f"cuda:{rank % gpus if gpus else rank}"
