"""Detection in large GeoTIFFs: accuracy against images taken one by one, time and memory.

./run python benchmarks/rasters.py MODEL SSDD [SIDE...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from timing import measured

from o2dnet_mmrotate import Detections, Detector
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.formats.labels.gis import read_layers
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.formats.records import Sample
from o2dnet_mmrotate.rasters.raster import Raster, read_image
from o2dnet_mmrotate.scoring.dota import score_dota

PROFILE = {
    "driver": "GTiff", "count": 3, "dtype": "uint8", "tiled": True, "crs": "EPSG:32633",
    "transform": Affine(10, 0, 400_000, 0, -10, 5_000_000),
}  # fmt: skip
GAP, MOSAIC_WIDTH = 16, 8000  # pixels


def pasted(samples: list[Sample]) -> tuple[np.ndarray, Labels]:
    """The images in rows, with black between them."""
    places, parts, x, y, bottom = [], [], 0, 0, 0
    for sample in samples:
        pixels, labels = read_image(sample.image), sample.labels
        if x + pixels.shape[1] > MOSAIC_WIDTH:
            x, y = 0, bottom + GAP
        places.append((x, y, pixels))
        parts.append(Labels(labels.corners + np.array([x, y]), labels.labels, labels.difficulty))
        x, bottom = x + pixels.shape[1] + GAP, max(bottom, y + pixels.shape[0])
    mosaic = np.zeros((bottom, MOSAIC_WIDTH, 3), np.uint8)
    for x, y, pixels in places:
        mosaic[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
    return mosaic, Labels.concatenate(parts)


def write_repeated(path: Path, pixels: np.ndarray, width: int, height: int) -> None:
    with rasterio.open(path, "w", width=width, height=height, **PROFILE) as file:
        for top in range(0, height, 512):
            rows = np.arange(top, min(top + 512, height))
            strip = pixels[rows % pixels.shape[0]][:, np.arange(width) % pixels.shape[1]]
            file.write(strip.transpose(2, 0, 1), window=((top, rows[-1] + 1), (0, width)))


def read_back(layer_path: Path, image: Path) -> Detections:
    (layer,) = read_layers(layer_path)
    with Raster(image) as raster:
        corners = shapely.get_coordinates(layer.in_pixels(raster.georeference)).reshape(-1, 5, 2)
    return Detections(("ship",), corners[:, :4], np.zeros(len(corners), int), layer.fields["score"])


def show(what: str, truth: dict[str, Labels], found: dict[str, Detections]) -> None:
    figures = score_dota(truth, found, ["ship"]).summary
    print(
        f"{what}: AP50 {100 * figures['map_area']:.1f}, AP75 {100 * figures['map75']:.1f}",
        flush=True,
    )


def main(model: Path, ssdd: Path, sides: list[int]) -> None:
    samples = read_labelled_set(ssdd, splits=["test"]).splits["test"]
    mosaic, labels = pasted(samples)
    with tempfile.TemporaryDirectory() as name:
        image, out = Path(name, "scene.tif"), Path(name, "out")
        for side in sides:
            write_repeated(image, mosaic, side, side)
            seconds, megabytes = measured("o2dnet", "detect", model, image, "--out", out)
            print(f"{side:,} px a side: {seconds:.1f} s, {megabytes:,.0f} MB", flush=True)
        if sides:
            return
        write_repeated(image, mosaic, mosaic.shape[1], mosaic.shape[0])
        measured("o2dnet", "detect", model, image, "--out", out, "--min-score", "0")
        show("one GeoTIFF", {"scene": labels}, {"scene": read_back(out / "scene.geojson", image)})
    detector, truth = Detector.load(model), {sample.name: sample.labels for sample in samples}
    for what, tta in (("one by one", False), ("one by one, 8 views", True)):
        found = {item.name: detector.detect(item.image, min_score=0, tta=tta) for item in samples}
        show(what, truth, found)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), [int(side) for side in sys.argv[3:]])
