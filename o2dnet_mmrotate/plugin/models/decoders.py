"""The decoders as MMRotate components. The algorithms are in ``core.decoding``."""

from __future__ import annotations

import numpy as np
import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from mmrotate.registry import TASK_UTILS

from ...core.arrays import FloatArray
from ...core.decoding import Decoded, Votes, decode_peaks, decode_plain, decode_uphill
from ...core.middle_lines import MiddleLines
from ...core.objects import Detections
from ...core.quads import boxes_to_corners, corners_to_hboxes

METHODS = {"uphill": decode_uphill, "plain": decode_plain}
BOX_TYPES = ("rbox", "qbox", "hbox")


def to_detections(instances: dict, classes: tuple[str, ...]) -> Detections:
    """From ``pred_instances`` of any box type."""
    corners = boxes_to_corners(get_box_tensor(instances["bboxes"]).cpu().double().numpy())
    scores = instances["scores"].cpu().double().numpy()
    return Detections(classes, corners, instances["labels"].cpu().numpy(), scores)


@TASK_UTILS.register_module()
class ConnectedComponentDecoder:
    """One object for each connected group of foreground cells.

    Args:
        threshold: A cell that scores above this is foreground.
        method: ``uphill`` (uphill, then join) or ``plain`` (the paper's 8-connected regions).
        box_type: ``rbox`` (N, 5), ``qbox`` (N, 8) or ``hbox`` (N, 4).
    """

    def __init__(
        self, *, threshold: float = 0.1, method: str = "uphill", box_type: str = "rbox"
    ) -> None:
        if method not in METHODS:
            raise ValueError(f"method must be one of {list(METHODS)}, not {method!r}")
        if box_type not in BOX_TYPES:
            raise ValueError(f"box_type must be one of {list(BOX_TYPES)}, not {box_type!r}")
        if not 0 < threshold < 1:
            raise ValueError(f"threshold must lie between 0 and 1, not {threshold!r}")
        self.threshold, self.method, self.box_type = threshold, method, box_type

    def find_objects(self, votes: Votes) -> Decoded:
        return METHODS[self.method](votes)

    def decode(self, votes: Votes, pixels_per_cell_xy: FloatArray) -> InstanceData:
        """One image's boxes, scores and labels, best first."""
        found = self.find_objects(votes)
        order = np.argsort(-found.scores, kind="stable")
        lines = found.lines[order]
        lines = MiddleLines(lines.centre * pixels_per_cell_xy, lines.halves * pixels_per_cell_xy)
        return InstanceData(
            bboxes=torch.from_numpy(self._boxes(lines)).float(),
            scores=torch.from_numpy(found.scores[order]),
            labels=torch.from_numpy(found.labels[order]),
        )

    def _boxes(self, lines: MiddleLines) -> FloatArray:
        if self.box_type == "rbox":
            return lines.to_rboxes()
        if self.box_type == "hbox":
            return corners_to_hboxes(lines.corners)
        return lines.corners.reshape(-1, 8)


@TASK_UTILS.register_module()
class PeakDecoder(ConnectedComponentDecoder):
    """CenterNet's decoder: the ``top_k`` best cells that no neighbour beats."""

    def __init__(
        self, *, top_k: int = 100, threshold: float = 0.01, box_type: str = "rbox"
    ) -> None:
        super().__init__(threshold=threshold, box_type=box_type)
        self.top_k = top_k

    def find_objects(self, votes: Votes) -> Decoded:
        return decode_peaks(votes, limit=self.top_k)
