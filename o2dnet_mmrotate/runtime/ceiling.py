"""The most that a model could find: labels made into perfect maps, and decoded again."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.decoding import Decoded, Votes, decode_uphill
from ..core.drift import HULL_CORE, drift_regions
from ..core.levels import Levels, extent
from ..core.middle_lines import MiddleLines
from ..core.objects import Detections, Labels
from ..core.quads import is_horizontal
from ..scenes.pyramid import join_levels
from ..scoring.dota import best_overlap
from .settings import ResizeRule

DOTA_RESIZE = ResizeRule(scale=511 / 800)


@dataclass(frozen=True)
class Encoding:
    """The settings that decide it. The defaults are those of ``o2dnet_hg104_dota.py``."""

    sizing: ResizeRule = DOTA_RESIZE
    stride: int = 4
    radius: float = 16.0
    stretch: float = 0.0
    centre_cell: bool = True
    nearest_wins: bool = False
    per_class: bool = True
    levels: Levels = field(default_factory=Levels)
    hulls: bool = False  # whether an image's horizontal labels are taken as hulls
    decode: Callable[[Votes], Decoded] = decode_uphill


def perfect_votes(labels: Labels, size_wh: FloatArray, encoding: Encoding) -> Votes:
    """The votes of a network that is never wrong. ``labels`` and ``size_wh`` are in cells."""
    lines = MiddleLines.from_corners(labels.corners)
    core = HULL_CORE if encoding.hulls and is_horizontal(labels.corners, 0.01).all() else 1
    cells = drift_regions(
        MiddleLines(lines.centre, core * lines.halves),
        labels.labels * encoding.per_class,
        (math.ceil(size_wh[1]), math.ceil(size_wh[0])),
        limit=encoding.radius / encoding.stride,
        stretch=encoding.stretch,
        centre_cell=encoding.centre_cell,
        nearest_wins=encoding.nearest_wins,
    )
    cells = cells[np.argsort(labels.labels[cells.owner], kind="stable")]
    offsets = lines.endpoints[cells.owner] - (cells.xy[:, None] + 0.5)
    return Votes(labels.labels[cells.owner], cells.xy, np.ones(len(offsets)), offsets)


def perfect_detections(labels: Labels, size_wh: tuple[int, int], encoding: Encoding) -> Detections:
    """What those votes decode to, at every level, in the image's pixels."""
    scale, levels, by_level = encoding.sizing.factor(size_wh), encoding.levels, []
    extents = scale * extent(labels.corners)
    for level, factor in enumerate(levels.factors):
        own = labels[~(levels.too_small(extents, level) | levels.too_large(extents, level))]
        to_cells = scale * factor / encoding.stride
        own = replace(own, corners=own.corners * to_cells)
        found = encoding.decode(perfect_votes(own, np.multiply(size_wh, to_cells), encoding))
        by_level.append(Detections((), found.lines.corners / to_cells, found.labels, found.scores))
    return join_levels(by_level, levels, scale)


def recovered(labels: Labels, size_wh: tuple[int, int], encoding: Encoding) -> tuple[int, int]:
    """How many labels come back with an IoU above one half, and how many boxes come back."""
    iou, target = best_overlap(perfect_detections(labels, size_wh, encoding), labels)
    return len(np.unique(target[iou > 0.5])), len(iou)
