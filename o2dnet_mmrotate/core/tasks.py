"""Work on the next small image while this one is finished.

A network spreads over the cores, but reading, decoding and writing do not. For a small image
those are half of the work.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

from .cores import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
AT_ONCE = 2


@dataclass(frozen=True)
class Task(Generic[Result]):
    """Work to do. A light task may run in another thread; any other runs alone, in the caller's."""

    work: Callable[[], Result]
    is_light: bool


def overlapped(
    begin: Callable[[Item], Task[Result]], items: Iterable[Item]
) -> Iterator[tuple[Item, Callable[[], Result]]]:
    """Yield each item in turn, with a function that gives its result or raises its error.

    ``begin`` runs in the caller's thread. The next item is taken early only after a light task.
    """
    has_threads = usable_cores() > 1 and os.environ.get("OMP_NUM_THREADS") != "1"
    waiting: deque[tuple[Item, Callable[[], Result]]] = deque()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            for item in items:
                task = _begun(begin, item)
                is_early = task.is_light and has_threads
                waiting.append((item, pool.submit(task.work).result if is_early else task.work))
                while len(waiting) > AT_ONCE * is_early:
                    yield waiting.popleft()
        except Exception:  # of the items themselves, which comes after the results before it
            yield from waiting
            raise
        yield from waiting


def _begun(begin: Callable[[Item], Task[Result]], item: Item) -> Task[Result]:
    try:
        return begin(item)
    except Exception as error:
        failed: Future[Result] = Future()
        failed.set_exception(error)
        return Task(failed.result, is_light=False)
