"""An image pyramid: one network looks at each level, and each level answers for some sizes.

Sizes here are in the pixels of the finest level.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import BoolArray, FloatArray, IntArray
from .middle_lines import MiddleLines

MAX_LEVELS = 4
BLEND = 1.4  # within this factor of a handover, both levels answer
LEARNED = 1.9  # and within this, both are trained


def extent(corners: FloatArray) -> FloatArray:
    """The size that decides an object's level, shape (N,).

    It is mostly the length, which the network must span. The width counts too, so that a thin
    object stays at a level where its neighbours come apart.
    """
    lengths = MiddleLines.from_corners(corners).lengths
    return np.maximum(lengths.max(axis=1) ** 0.7 * lengths.min(axis=1) ** 0.3, 1e-6)


@dataclass(frozen=True)
class Levels:
    """``factors`` shrink the finest level, and start with 1.

    An object goes on to the next level where its extent passes ``handover`` pixels of its own.
    """

    factors: Sequence[float] = (1.0,)
    handover: float = 96.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", factors := tuple(map(float, self.factors)))
        falls = all(finer > coarser > 0 for finer, coarser in itertools.pairwise(factors))
        if not (factors[:1] == (1,) and falls and len(factors) <= MAX_LEVELS and self.handover > 0):
            raise ValueError(f"levels are up to {MAX_LEVELS} factors that fall from 1: {factors}")

    def __len__(self) -> int:
        return len(self.factors)

    @property
    def bounds(self) -> FloatArray:
        """Level k answers for extents from ``bounds[k]`` to ``bounds[k + 1]``."""
        return np.array([1e-12, *(self.handover / factor for factor in self.factors[:-1]), 1e12])

    def level_of(self, extents: FloatArray) -> IntArray:
        """The level that answers most for each extent."""
        return np.searchsorted(self.bounds[1:-1], extents)

    def weight(self, extents: FloatArray, level: int) -> FloatArray:
        """How much a level answers for each extent. The levels' weights add up to 1."""
        past = np.log(extents[:, None] / self.bounds[level : level + 2]) / np.log(BLEND)
        above_low, above_high = np.clip((past + 1) / 2, 0, 1).T
        return above_low - above_high

    def too_small(self, extents: FloatArray, level: IntArray | int) -> BoolArray:
        """Which objects are left to a finer level in training."""
        return extents < self.bounds[level] / LEARNED

    def too_large(self, extents: FloatArray, level: IntArray | int) -> BoolArray:
        """Which objects are left to a coarser level in training."""
        return extents > self.bounds[level + 1] * LEARNED
