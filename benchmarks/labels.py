"""Time and memory of ``o2dnet inspect`` on large data sets, which it generates.

./run python benchmarks/labels.py [KIND:COUNT ...]

KIND is dota, yolo, voc or labelme, for COUNT images with a label file each; coco, for one file;
or gis, for one layer over COUNT rasters.
"""

import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from PIL import Image
from pyproj import Transformer
from timing import measured

from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.quads import rboxes_to_corners
from o2dnet_mmrotate.formats.labels.coco import write_coco
from o2dnet_mmrotate.formats.labels.dota import write_dota
from o2dnet_mmrotate.formats.labels.labelme import write_labelme
from o2dnet_mmrotate.formats.labels.yolo import write_yolo, write_yolo_yaml

DEFAULT = [f"{kind}:100000" for kind in ("dota", "yolo", "voc", "labelme", "coco")]
DEFAULT += ["gis:1000", "gis:10000"]
SIDE, OBJECTS, FEATURES = 256, 5, 50  # pixels; objects an image; features a raster
LINKS_A_FILE = 50_000  # a file has at most 65,000 hard links


def random_labels(count: int) -> Labels:
    random = np.random.default_rng(0)
    boxes = random.uniform((30, 30, 20, 8, 0), (SIDE - 30, SIDE - 30, 50, 16, 3), (count, 5))
    return Labels(rboxes_to_corners(boxes), *np.zeros((2, count), int))


def write_voc(path: Path, labels: Labels) -> None:
    tags = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    objects = "".join(
        "<object><name>ship</name><difficult>0</difficult><polygon>"
        + "".join(f"<{tag}>{value:.1f}</{tag}>" for tag, value in zip(tags, quad.ravel()))
        + "</polygon></object>\n"
        for quad in labels.corners
    )
    size = f"<size><width>{SIDE}</width><height>{SIDE}</height></size>"
    path.write_text(f"<annotation>{size}\n{objects}</annotation>")


def write_copies(folder: Path, first: Path, count: int) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        if number % LINKS_A_FILE == 0:
            (linked := folder / f"{number}{first.suffix}").write_bytes(first.read_bytes())
        else:
            os.link(linked, folder / f"{number}{first.suffix}")


def write_set(root: Path, kind: str, count: int) -> None:
    labels, size_wh, first = random_labels(OBJECTS), (SIDE, SIDE), root.parent / "first"
    Image.new("RGB", size_wh).save(first.with_suffix(".jpg"))
    write_copies(root / "images/train", first.with_suffix(".jpg"), count)
    if kind == "coco":
        images = [(f"{number}.jpg", size_wh, labels) for number in range(count)]
        return write_coco(root / "train.json", images, ["ship"])
    first = first.with_suffix({"voc": ".xml", "labelme": ".json"}.get(kind, ".txt"))
    {
        "dota": lambda: write_dota(first, labels, ["ship"]),
        "yolo": lambda: write_yolo(first, labels, size_wh),
        "voc": lambda: write_voc(first, labels),
        "labelme": lambda: write_labelme(first, labels, ["ship"], "", size_wh),
    }[kind]()
    write_copies(root / "labels/train", first, count)
    if kind == "yolo":
        write_yolo_yaml(root / "data.yaml", ["train"], ["ship"])


def write_rasters(root: Path, count: int) -> None:
    """A grid of rasters in UTM, and one layer in degrees over them all."""

    root.mkdir()
    corners, rings = random_labels(FEATURES).corners, []
    profile = {"width": SIDE, "height": SIDE, "count": 1, "dtype": "uint8", "sparse_ok": True}
    for number in range(count):
        x, y = 400_000 + SIDE * (number % 100), 5_000_000 - SIDE * (number // 100)
        place = {"crs": "EPSG:32633", "transform": Affine(1, 0, x, 0, -1, y)}
        rasterio.open(root / f"{number}.tif", "w", **profile, **place).close()
        rings.append(corners * (1, -1) + (x, y))
    to_degrees = Transformer.from_crs("EPSG:32633", "EPSG:4326", always_xy=True)
    rings = np.stack(to_degrees.transform(*np.concatenate(rings).T)).T
    shapes = shapely.to_wkb(shapely.polygons(rings))
    pyogrio.raw.write(
        root / "ships.geojson", shapes, [], [], geometry_type="Polygon", crs="EPSG:4326"
    )


def generate(root: Path, job: str) -> None:
    kind, count = job.split(":")
    write_rasters(root, int(count)) if kind == "gis" else write_set(root, kind, int(count))


def main(jobs: list[str]) -> None:
    for job in jobs:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder, "data")
            # In a process of its own: a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(generate, root, job).result()
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            seconds, megabytes = measured("o2dnet", "inspect", root)
            busy = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"{job}: {seconds:.1f} s ({busy:.1f} s of CPU), {megabytes:,.0f} MB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or DEFAULT)
