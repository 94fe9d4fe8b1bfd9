"""The most that a model could find: labels made into perfect maps, and decoded again."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.decoding import Decoded, Votes, decode_uphill
from ..core.drift import drift_regions
from ..core.middle_lines import MiddleLines
from ..core.objects import Detections, Labels
from ..scoring.dota import best_overlap
from .settings import Sizing

DOTA_SIZING = Sizing(scale=511 / 800)


@dataclass(frozen=True)
class Encoding:
    """The settings that decide it. The defaults are those of ``o2dnet_hg104_dota.py``."""

    sizing: Sizing = DOTA_SIZING
    stride: int = 4
    radius: float = 16.0
    stretch: float = 0.0
    centre_cell: bool = True
    per_class: bool = True
    decode: Callable[[Votes], Decoded] = decode_uphill


def perfect_votes(labels: Labels, size_wh: tuple[int, int], encoding: Encoding) -> Votes:
    cells_per_pixel = encoding.sizing.factor(size_wh) / encoding.stride
    lines = MiddleLines.from_corners(labels.corners * cells_per_pixel)
    width, height = (math.ceil(side * cells_per_pixel) for side in size_wh)
    cells = drift_regions(
        lines,
        labels.labels * encoding.per_class,
        (height, width),
        limit=encoding.radius / encoding.stride,
        stretch=encoding.stretch,
        centre_cell=encoding.centre_cell,
    )
    cells = cells[np.argsort(labels.labels[cells.owner], kind="stable")]
    offsets = lines.endpoints[cells.owner] - (cells.xy[:, None] + 0.5)
    return Votes(labels.labels[cells.owner], cells.xy, np.ones(len(offsets)), offsets)


def recovered(labels: Labels, size_wh: tuple[int, int], encoding: Encoding) -> tuple[int, int]:
    """How many labels come back with an IoU above one half, and how many boxes come back."""
    decoded = encoding.decode(perfect_votes(labels, size_wh, encoding))
    corners = decoded.lines.corners * encoding.stride / encoding.sizing.factor(size_wh)
    iou, target = best_overlap(Detections((), corners, decoded.labels, decoded.scores), labels)
    return len(np.unique(target[iou > 0.5])), len(iou)
