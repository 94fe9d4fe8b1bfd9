"""Time and memory at the size of real deliveries, on generated radar scenes with known ships.

./run python benchmarks/scale.py MODEL scene [tiles|strips|deflate]   25,000 × 17,000 px, 16 bits
./run python benchmarks/scale.py MODEL mosaic [RASTERS [ZONES]]       under --mosaic --area
"""

import csv
import json
import math
import resource
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer
from scipy.spatial import KDTree
from timing import measured

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core.memory import reuse_freed_memory

CRS, TRANSFORM = "EPSG:32633", Affine(10, 0, 380_000, 0, -10, 5_000_000)
SCENE_WH, SHIPS, PART, TILE = (25_000, 17_000), 360, 500, 1024
LAYOUTS = {
    "tiles": {"tiled": True},
    "strips": {},
    "deflate": {"tiled": True, "compress": "deflate"},
}
RANDOM = np.random.default_rng(0)


def scatter_ships(size_wh: tuple[int, int], count: int) -> np.ndarray:
    """(N, 5) boxes, each in its own square of 200 px, wherever the tiles' edges may fall."""
    columns, rows = (side // 200 - 1 for side in size_wh)
    y, x = np.divmod(RANDOM.choice(columns * rows, count, replace=False), columns)
    centres = 200 * np.column_stack([x + 1, y + 1]) + RANDOM.uniform(-50, 50, (count, 2))
    lengths = RANDOM.uniform(35, 65, count)
    return np.column_stack([centres, lengths, lengths / 4, RANDOM.uniform(0, np.pi, count)])


def sea(ships: np.ndarray, x: int, y: int, width: int, height: int) -> np.ndarray:
    """Amplitudes like Sentinel-1's: speckle of four looks, on water of 60 and hulls of 900."""
    level = np.full((height, width), 60, np.float32)
    for centre_x, centre_y, length, beam, angle in ships.tolist():
        if -length < centre_y - y < height + length and -length < centre_x - x < width + length:
            hull = (centre_x - x - 0.5, centre_y - y - 0.5), (length, beam), math.degrees(angle)
            cv2.ellipse(level, hull, 900, cv2.FILLED)
    return (level * np.sqrt(RANDOM.standard_gamma(4, level.shape, np.float32) / 4)).astype("u2")


def write(path: Path, ships: np.ndarray, x: int, y: int, size_wh: tuple, **layout: object) -> None:
    width, height = size_wh
    place = {"crs": CRS, "transform": TRANSFORM @ Affine.translation(x, y)}
    with rasterio.open(
        path, "w", "GTiff", width, height, 1, dtype="uint16", **place, **layout
    ) as file:
        for top in range(0, height, 512):
            rows = min(512, height - top)
            file.write(sea(ships, x, y + top, width, rows), 1, ((top, top + rows), (0, width)))


def detect(*arguments: object) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, megabytes = measured("o2dnet", "detect", *map(str, arguments))
    return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes


def as_tiles(model: str, pixels: int) -> tuple[float, float]:
    """Seconds and CPU seconds that so many pixels take as 8-bit tiles in memory."""
    reuse_freed_memory()
    detector, runs = Detector.load(model), 200
    tile = np.dstack([sea(np.empty((0, 5)), 0, 0, TILE, TILE) // 2] * 3).astype(np.uint8)
    detector.detect_tile(tile)
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(runs):
        detector.detect_tile(tile)
    share = pixels / TILE**2 / runs
    return (time.perf_counter() - wall) * share, (time.process_time() - cpu) * share


def report(model: str, layer: Path, ships: np.ndarray, pixels: int, cost: tuple) -> None:
    features = json.loads(layer.read_text())["features"]
    degrees = np.reshape([one["geometry"]["coordinates"][0][:4] for one in features], (-1, 4, 2))
    to_map = Transformer.from_crs("OGC:CRS84", CRS, always_xy=True)
    centres = np.column_stack(~TRANSFORM @ to_map.transform(*degrees.mean(axis=1).T))
    distances, nearest = KDTree(ships[:, :2]).query(centres)
    hits = len({*nearest[distances < 8]})
    (seconds, cpu, megabytes), (bare, bare_cpu) = cost, as_tiles(model, pixels)
    print(f"{hits:,} of {len(ships):,} ships, and {len(features) - hits:,} other boxes")
    print(f"{seconds:.1f} s, {seconds / bare:.2f} times the {bare:.1f} s of tiles in memory")
    print(f"{cpu:.1f} CPU s, {cpu / bare_cpu:.2f} times; {megabytes:,.0f} MB")


def scene(folder: Path, model: str, layout: str = "tiles") -> None:
    ships = scatter_ships(SCENE_WH, SHIPS)
    with rasterio.Env(GDAL_CACHEMAX=2**25):  # a child's peak memory starts from this process's
        write(folder / "scene.tif", ships, 0, 0, SCENE_WH, **LAYOUTS[layout])
    cost = detect(model, folder / "scene.tif", "--out", folder / "out")
    report(model, folder / "out/scene.geojson", ships, math.prod(SCENE_WH), cost)


def mosaic(folder: Path, model: str, rasters: str = "1000", zones: str = "1000") -> None:
    columns = round(math.sqrt(1.6 * int(rasters)))
    size_wh = (columns * PART, int(rasters) // columns * PART)
    ships = scatter_ships(size_wh, 2 * int(rasters))
    (folder / "in").mkdir()
    for y in range(0, size_wh[1], PART):
        for x in range(0, size_wh[0], PART):
            write(folder / f"in/{y}-{x}.tif", ships, x, y, (PART, PART))
    frame = shapely.box(*TRANSFORM @ (0, size_wh[1]), *TRANSFORM @ (size_wh[0], 0))
    seeds = RANDOM.uniform(frame.bounds[:2], frame.bounds[2:], (int(zones), 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds)))
    shapes, area = shapely.to_wkb(shapely.intersection(cells, frame)), folder / "zones.gpkg"
    pyogrio.raw.write(area, shapes, [], [], geometry_type="Polygon", crs=CRS)
    cost = detect(model, folder / "in", "--mosaic", "--area", area, "--out", folder / "out")
    rows = list(csv.DictReader((folder / "out/area_counts.csv").read_text().splitlines()))
    print(
        f"{math.prod(size_wh) // PART**2:,} rasters; {len(rows):,} zones hold "
        f"{sum(int(row['count']) for row in rows):,} boxes, and the least covered has "
        f"{min(float(row['covered']) for row in rows):.1%}"
    )
    report(model, folder / "out/mosaic.geojson", ships, math.prod(size_wh), cost)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"scene": scene, "mosaic": mosaic}[sys.argv[2]](Path(name), sys.argv[1], *sys.argv[3:])
