from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from PIL import Image

from o2dnet_mmrotate.core.objects import Detections, Labels
from o2dnet_mmrotate.core.quads import rboxes_to_corners

ROOT = Path(__file__).parent.parent
CONFIGS = ROOT / "configs"
STORED = ROOT / "tests" / "stored"  # files that each released format wrote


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


UTM = dict(crs="EPSG:32633", transform=Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000))


def write_geotiff(path, values, **profile):
    """``values`` is (H, W, bands). By default at 0.5 m a pixel, on UTM's central meridian."""
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = values.shape
    shape = dict(width=width, height=height, count=count, dtype=values.dtype)
    with rasterio.open(path, "w", driver="GTiff", **shape, **{**UTM, **profile}) as file:
        file.write(values.transpose(2, 0, 1))
    return path


def write_polygons(path, rings, crs, **fields):
    shapes = shapely.to_wkb(shapely.polygons(rings))
    columns = [np.array(column, dtype=object) for column in fields.values()]
    pyogrio.raw.write(path, shapes, columns, list(fields), geometry_type="Polygon", crs=crs)
    return path
