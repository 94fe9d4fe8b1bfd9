"""Join what the levels of an image pyramid found. Each answers for its own sizes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.levels import Levels, extent
from ..core.objects import Detections
from .agreement import blended, matches


def join_levels(by_level: Sequence[Detections], levels: Levels, finest_scale: float) -> Detections:
    """One list, best first. ``finest_scale`` takes their pixels to the finest level's.

    Near a handover two levels answer. Their detections are matched one to one, and each has its
    level's share of the say in the score and the box.
    """
    if len(levels) == 1:
        return by_level[0]
    parts = []
    for level, found in enumerate(by_level):
        weight = levels.weight(finest_scale * extent(found.corners), level)
        parts.append((replace(found, scores=found.scores * weight)[weight > 0], weight[weight > 0]))
    joined, (finer, finer_weight) = [], parts[0]
    for coarser, weight in parts[1:]:
        shared, theirs = np.flatnonzero(finer_weight < 1), np.flatnonzero(weight < 1)
        one, other = matches(finer[shared], coarser[theirs])
        one, other = shared[one], theirs[other]
        both = blended(finer[one], coarser[other])
        total = np.maximum(finer_weight[one] + weight[other], 1)
        joined += [replace(both, scores=both.scores / total), finer[_others(one, len(finer))]]
        rest = _others(other, len(coarser))
        finer, finer_weight = coarser[rest], weight[rest]
    found = Detections.concatenate([*joined, finer])
    return found[np.argsort(-found.scores, kind="stable")]


def _others(taken: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(taken, minlength=count) == 0
