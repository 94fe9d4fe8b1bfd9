"""Progress on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class Bar(tqdm):
    """A progress bar."""

    def reach(self, done: int, total: int) -> None:
        """Show that ``done`` of ``total`` are finished."""
        self.total = total
        self.update(done - self.n)


def progress(
    items: Iterable[Any] | None,
    unit: str,
    total: int | None = None,
    *,
    leave: bool = True,
    is_shown: bool = True,
) -> Any:
    """A bar that appears after a second, and writes seldom into a log file."""
    interval = 0.2 if sys.stderr.isatty() else 10
    return Bar(
        items,
        total=total,
        unit=unit,
        leave=leave,
        delay=1,
        mininterval=interval,
        maxinterval=60,
        disable=not is_shown,
    )
