from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from o2dnet_mmrotate.core.objects import Detections, Labels
from o2dnet_mmrotate.core.quads import rboxes_to_corners

ROOT = Path(__file__).parent.parent
CONFIGS = ROOT / "configs"


class Outcome(NamedTuple):
    out: str
    err: str
    json: Any


def corners_of(*rboxes):
    """From (cx, cy, length, width, degrees)."""
    boxes = np.array(rboxes, dtype=float).reshape(-1, 5)
    boxes[:, 4] = np.radians(boxes[:, 4])
    return rboxes_to_corners(boxes)


def labels_of(*rboxes, labels=0, difficulty=0):
    ones = np.ones(len(rboxes), dtype=int)
    return Labels(corners_of(*rboxes), ones * labels, ones * difficulty)


def detections_of(*rboxes, scores=1.0, labels=0, classes=("ship", "boat")):
    ones = np.ones(len(rboxes), dtype=int)
    return Detections(classes, corners_of(*rboxes), ones * labels, ones * np.array(scores, float))


def write_files(root, files):
    """Values are text, bytes, or the (width, height) of a grey image."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            Image.new("RGB", content, "grey").save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root
