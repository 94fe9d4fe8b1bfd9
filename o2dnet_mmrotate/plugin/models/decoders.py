"""The decoders as MMRotate components. The algorithms are in ``core.decoding``."""

from __future__ import annotations

import torch
from mmdet.structures.bbox import get_box_tensor
from mmengine.structures import InstanceData
from mmrotate.registry import TASK_UTILS

from ...core.arrays import Array, FloatArray
from ...core.decoding import Votes
from ...core.middle_lines import MiddleLines
from ...core.objects import Detections
from ...core.quads import boxes_to_corners
from ...runtime.decoders import Decoder


@TASK_UTILS.register_module()
class ConnectedComponentDecoder(Decoder):
    """One object for each connected group of foreground cells. ``Decoder`` has the options."""

    def decode(self, votes: Votes, pixels_per_cell_xy: FloatArray) -> InstanceData:
        """One image's ``pred_instances``, best first."""
        return _instances(*self.boxes(votes, pixels_per_cell_xy))

    def from_detections(self, found: Detections) -> InstanceData:
        """The same form, from detections."""
        boxes = self.as_boxes(MiddleLines.from_corners(found.corners))
        return _instances(boxes, found.labels, found.scores)


def _instances(*columns: Array) -> InstanceData:
    boxes, labels, scores = map(torch.from_numpy, columns)
    return InstanceData(bboxes=boxes.float(), scores=scores.float(), labels=labels)


@TASK_UTILS.register_module()
class PeakDecoder(ConnectedComponentDecoder):
    """CenterNet's decoder: the ``top_k`` best cells that no neighbour beats."""

    def __init__(
        self, *, top_k: int = 100, threshold: float = 0.01, box_type: str = "rbox"
    ) -> None:
        super().__init__(threshold, "peaks", box_type, top_k)


def to_detections(instances: dict, classes: tuple[str, ...]) -> Detections:
    """From ``pred_instances`` of any box type."""
    corners = boxes_to_corners(get_box_tensor(instances["bboxes"]).cpu().double().numpy())
    scores = instances["scores"].cpu().double().numpy()
    return Detections(classes, corners, instances["labels"].cpu().numpy(), scores)
