"""A peer's graph as a network for ``Detector``, so that all share one tiler and one runtime."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from o2dnet_mmrotate import Detections, Detector
from o2dnet_mmrotate.core.quads import rboxes_to_corners
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.rasters.raster import Imagery
from o2dnet_mmrotate.runtime.onnx_network import open_session
from o2dnet_mmrotate.runtime.settings import ModelSettings, Sizing
from o2dnet_mmrotate.scoring.dota import score_dota

# For each exported file, the IoU of its NMS: the makers' defaults.
NMS_IOU = {"yolo": None, "yolo-nms": 0.7, "rtmdet": 0.1}
SCORED_FROM = 0.01
TIMED_FROM = 0.25  # Ultralytics' default; it leaves NMS less to do than scoring would


class PeerNetwork:
    settings = ModelSettings(("object",), {}, Imagery(), 1024, 200, Sizing())

    def __init__(self, graph: Callable, nms_iou: float | None, min_score: float) -> None:
        self.graph, self.nms_iou, self.min_score = graph, nms_iou, min_score

    def __call__(self, pixels: np.ndarray, scale: float) -> Detections:
        below, right = (-side % 32 for side in pixels.shape[:2])
        if below or right:
            pixels = np.pad(pixels, [(0, below), (0, right), (0, 0)])
        boxes, scores = self.graph(pixels[None])
        kept = scores > self.min_score
        boxes, scores = boxes[kept], scores[kept]
        if self.nms_iou:
            import torch
            from mmcv.ops import nms_rotated

            rows, _ = nms_rotated(torch.as_tensor(boxes), torch.as_tensor(scores), self.nms_iou)
            boxes, scores = rows[:, :5], rows[:, -1]
        if not isinstance(boxes, np.ndarray):
            boxes, scores = boxes.cpu().numpy(), scores.cpu().numpy()
        corners = rboxes_to_corners(boxes.astype(np.float64))
        return Detections(("object",), corners, np.zeros(len(boxes), int), scores.astype(float))


def open_model(path: Path, min_score: float) -> Detector:
    """Any file that training leaves, on the CPU."""
    if path.stem not in NMS_IOU:
        return Detector.load(path, device="cpu")
    session = open_session(path, "cpu")
    network = PeerNetwork(
        lambda images: session.run(None, {"images": images}), NMS_IOU[path.stem], min_score
    )
    return Detector(network)


def score(model: Path, data: Path) -> list[float]:
    """AP50 and AP75 on the test split, in percent."""
    detector = open_model(model, SCORED_FROM)
    samples = read_labelled_set(data, splits=["test"]).splits["test"]
    found = {sample.name: detector.detect(sample.image, min_score=0) for sample in samples}
    truth = {sample.name: sample.labels for sample in samples}
    scores = score_dota(truth, found, detector.classes)
    return [100 * scores.mean(name) for name in ("ap50_area", "ap75")]
