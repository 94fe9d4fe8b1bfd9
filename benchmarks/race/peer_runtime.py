"""A peer's graph as a network for ``Detector``, so that all share one tiler and one runtime."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from o2dnet_mmrotate import Detections, Detector
from o2dnet_mmrotate.core.levels import Levels
from o2dnet_mmrotate.core.overlap import nearby_pairs, paired_iou
from o2dnet_mmrotate.core.quads import corners_to_hboxes, rboxes_to_corners
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.runtime.onnx_network import open_session
from o2dnet_mmrotate.runtime.settings import ModelSettings
from o2dnet_mmrotate.scoring.dota import score_dota

# For each exported file, the IoU of its NMS: the makers' defaults.
NMS_IOU = {"yolo": None, "yolo-nms": 0.7, "rtmdet": 0.1}
SETTINGS = "settings.json"  # beside a peer's graph: its classes, scale and levels
SCORED_FROM = 0.01
TIMED_FROM = 0.25  # Ultralytics' default; it leaves NMS less to do than scoring would


class PeerNetwork:
    def __init__(self, graph: Callable, path: Path, min_score: float, *, levels: bool) -> None:
        """With ``levels``, it looks at each level that it was trained on; otherwise at one."""
        self.graph, self.nms_iou, self.min_score = graph, NMS_IOU[path.stem], min_score
        plain = json.loads(path.with_name(SETTINGS).read_text())
        settings = replace(ModelSettings.from_plain(plain, path), min_score=min_score)
        self.settings = settings if levels else replace(settings, levels=Levels())

    def __call__(self, pixels: np.ndarray, scale: float) -> Detections:
        below, right = (-side % 32 for side in pixels.shape[:2])
        if below or right:
            pixels = np.pad(pixels, [(0, below), (0, right), (0, 0)])
        boxes, scores = self.graph(pixels[None])
        if not isinstance(boxes, np.ndarray):
            boxes, scores = boxes.cpu().numpy(), scores.cpu().numpy()
        kept = scores.max(axis=0) > self.min_score
        boxes, labels, scores = boxes[kept], scores[:, kept].argmax(0), scores[:, kept].max(0)
        corners = rboxes_to_corners(boxes.astype(np.float64))
        found = Detections(self.settings.classes, corners, labels, scores.astype(float))
        return suppressed(found, self.nms_iou) if self.nms_iou else found


def suppressed(found: Detections, most_iou: float) -> Detections:
    """Greedy NMS among neighbours. mmcv's tries every pair, which takes seconds on a CPU."""
    found, kept = found[np.argsort(-found.scores)], np.ones(len(found), bool)
    hboxes = corners_to_hboxes(found.corners + 4096 * found.labels[:, None, None])
    better, worse = nearby_pairs(hboxes, hboxes)
    better, worse = better[better < worse], worse[better < worse]
    close = paired_iou(found.corners[better], found.corners[worse]) > most_iou
    for one, other in zip(better[close].tolist(), worse[close].tolist()):  # best first
        kept[other] &= not kept[one]
    return found[kept]


def open_model(path: Path, min_score: float, *, levels: bool = False) -> Detector:
    """Any file that training leaves, on the CPU."""
    if path.stem not in NMS_IOU:
        return Detector.load(path, device="cpu")
    session = open_session(path, "cpu")

    def graph(images: np.ndarray) -> list:
        return session.run(None, {"images": images})

    return Detector(PeerNetwork(graph, path, min_score, levels=levels))


def score(model: Path, data: Path) -> list[float]:
    """AP50 and AP75 on the test split, in percent."""
    detector = open_model(model, SCORED_FROM, levels=True)
    samples = read_labelled_set(data, splits=["test"]).splits["test"]
    found = {sample.name: detector.detect(sample.image, min_score=0) for sample in samples}
    truth = {sample.name: sample.labels for sample in samples}
    scores = score_dota(truth, found, detector.classes)
    return [100 * scores.mean(name) for name in ("ap50_area", "ap75")]
