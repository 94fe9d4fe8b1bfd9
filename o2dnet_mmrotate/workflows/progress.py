"""Progress on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, unit: str, total: int | None = None) -> Any:
    """A bar that appears after a second, and writes seldom into a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, total=total, unit=unit, delay=1, mininterval=interval, maxinterval=60)
