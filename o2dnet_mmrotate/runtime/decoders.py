"""A decoder with its options, for the plugin and for exported models alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.decoding import Decoded, Votes, decode_peaks, decode_plain, decode_uphill
from ..core.middle_lines import MiddleLines
from ..core.quads import corners_to_hboxes

METHODS = ("uphill", "plain", "peaks")
BOX_TYPES = ("rbox", "qbox", "hbox")


@dataclass(frozen=True)
class Decoder:
    """Turns a network's votes into boxes.

    Args:
        threshold: A cell whose heatmap is above this is foreground.
        method: ``uphill`` (uphill, then join), ``plain`` (the paper's 8-connected regions) or
            ``peaks`` (CenterNet's ``top_k`` best cells that no neighbour beats).
        box_type: ``rbox`` (N, 5), ``qbox`` (N, 8) or ``hbox`` (N, 4).
    """

    threshold: float = 0.1
    method: str = "uphill"
    box_type: str = "rbox"
    top_k: int = 100

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ValueError(f"method must be one of {METHODS}, not {self.method!r}")
        if self.box_type not in BOX_TYPES:
            raise ValueError(f"box_type must be one of {BOX_TYPES}, not {self.box_type!r}")
        if not 0 < self.threshold < 1:
            raise ValueError(f"threshold must lie between 0 and 1, not {self.threshold!r}")

    def find_objects(self, votes: Votes) -> Decoded:
        """One image's objects, in cells and in no order."""
        if self.method == "peaks":
            return decode_peaks(votes, limit=self.top_k)
        return decode_uphill(votes) if self.method == "uphill" else decode_plain(votes)

    def boxes(
        self, votes: Votes, pixels_per_cell_xy: FloatArray | float
    ) -> tuple[FloatArray, IntArray, FloatArray]:
        """One image's boxes, labels and scores, best first."""
        found = self.find_objects(votes)
        order = np.argsort(-found.scores, kind="stable")
        lines = found.lines[order]
        lines = MiddleLines(lines.centre * pixels_per_cell_xy, lines.halves * pixels_per_cell_xy)
        return self.as_boxes(lines), found.labels[order], found.scores[order]

    def as_boxes(self, lines: MiddleLines) -> FloatArray:
        """In the form that ``box_type`` names."""
        if self.box_type == "rbox":
            return lines.to_rboxes()
        if self.box_type == "hbox":
            return corners_to_hboxes(lines.corners)
        return lines.corners.reshape(-1, 8)
