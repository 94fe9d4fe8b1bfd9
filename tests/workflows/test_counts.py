"""Counts in zones, and many rasters as one map."""

import csv
import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from helpers import write_polygons
from imagery import radar, write_raster
from pyproj import Transformer
from rasterio.control import GroundControlPoint
from rasterio.warp import Resampling, calculate_default_transform, reproject

from o2dnet_mmrotate.rasters import mosaic
from o2dnet_mmrotate.rasters.headers import Header
from o2dnet_mmrotate.rasters.raster import Raster, RasterPreprocessing

CRS, GRID = "EPSG:32631", Affine(10, 0, 500_000, 0, -10, 6_000_000)
SHIPS = np.array([(80, 60), (200, 150), (320, 70), (200, 250), (90, 150)])  # 3 on the parts' edges
SCENE = radar((400, 300), *SHIPS)
TO_DEGREES = Transformer.from_crs(CRS, "OGC:CRS84", always_xy=True).transform


def write_part(path, left, top, right, bottom, scene=SCENE, grid=GRID):
    transform = grid @ Affine.translation(left, top)
    return write_raster(path, scene[top:bottom, left:right], crs=CRS, transform=transform)


def write_quarters(folder, scene=SCENE, overlap=0):
    return [
        write_part(folder / f"{x}-{y}.tif", x, y, x + 200 + overlap, y + 150 + overlap, scene)
        for y in (0, 150)
        for x in (0, 200)
    ]


def zones_at(path, crs=CRS, **boxes):
    """Boxes in the scene's pixels, or in degrees."""
    rings = [shapely.get_coordinates(shapely.box(*box)) for box in boxes.values()]
    rings = [np.column_stack(GRID @ ring.T) if crs == CRS else ring for ring in rings]
    return write_polygons(path, rings, crs, name=list(boxes))


def counts_in(out):
    rows = csv.DictReader((out / "area_counts.csv").read_text().splitlines())
    return {
        (row["area"], row["raster"]): (int(row["count"]), float(row["covered"])) for row in rows
    }


def assert_each_ship_once_and_whole(layer):
    features = json.loads(layer.read_text())["features"]
    centres = [shapely.geometry.shape(one["geometry"]).centroid.coords[0] for one in features]
    expected = np.column_stack(TO_DEGREES(*GRID @ SHIPS.T))
    assert len(centres) == len(SHIPS)
    assert abs(np.array(centres)[:, None] - expected).max(axis=2).min(axis=0).max() < 5e-4
    assert all(430 < one["properties"]["length_m"] < 600 for one in features)


def test_a_zone_tells_none_found_from_not_covered(o2dnet, tmp_path):
    image = write_part(tmp_path / "a.tif", 0, 0, 400, 300)
    boxes = dict(west=(0, 0, 150, 300), empty=(300, 200, 400, 300), half=(300, 0, 500, 100))
    zones = zones_at(tmp_path / "zones.gpkg", **boxes, away=(900, 0, 999, 99))
    said = o2dnet("detect", "ships-sar", image, "--area", zones, "--out", tmp_path / "out")
    assert counts_in(tmp_path / "out") == {
        ("west", "a"): (2, 1),
        ("empty", "a"): (0, 1),
        ("half", "a"): (1, 0.5),
        ("away", ""): (0, 0),
    }
    assert said.out.startswith("3 objects") and "no raster covers 1 of the 4 zones" in said.err


@pytest.mark.parametrize("store", [np.uint8, np.uint16, lambda a: np.where(a, a / 255, np.nan)])
def test_a_border_with_no_data_covers_nothing(o2dnet, tmp_path, store):
    scene = np.where(np.arange(400) < 100, 0, SCENE)
    scene[::7, 150::5] = 0  # dark speckle is no gap
    image = write_part(tmp_path / "a.tif", 0, 0, 400, 300, store(scene))
    zones = zones_at(tmp_path / "zones.gpkg", all=(0, 0, 400, 300), border=(0, 0, 90, 300))
    o2dnet("detect", "ships-sar", image, "--area", zones, "--out", tmp_path / "out")
    counts = counts_in(tmp_path / "out")
    assert counts["all", "a"][1] == pytest.approx(0.75, abs=0.002)
    assert counts["border", ""] == (0, 0)


def test_a_long_edge_stays_on_its_parallel_and_a_zone_may_be_the_world(o2dnet, tmp_path):
    image = write_part(tmp_path / "a.tif", 0, 0, 400, 300)
    _, latitude = TO_DEGREES(*GRID @ (200, 110))  # a chord of 20° would pass 46 km to the north
    boxes = dict(north=(-7, latitude, 13, 60), world=(-180, -90, 180, 90))
    zones = zones_at(tmp_path / "zones.geojson", "EPSG:4326", **boxes)
    o2dnet("detect", "ships-sar", image, "--area", zones, "--out", tmp_path / "out")
    counts = counts_in(tmp_path / "out")
    assert (counts["north", "a"][0], counts["world", "a"][0]) == (2, 5)
    assert counts["world", "a"][1] == pytest.approx(12 / 510e6, rel=0.01)  # square kilometres


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32660"])
def test_a_scene_across_the_antimeridian_is_counted_and_drawn_on_both_sides(o2dnet, tmp_path, crs):
    x, y = Transformer.from_crs("OGC:CRS84", crs, always_xy=True).transform(180, 10)
    pixel = 1e-4 if crs == "EPSG:4326" else 10
    transform = Affine(pixel, 0, x - 200 * pixel, 0, -pixel, y + 200 * pixel)
    image = write_raster(tmp_path / "a.tif", SCENE, crs=crs, transform=transform)
    boxes = dict(both=(179, 9, 181, 11), east=(-179.995, 9, -179, 11), west=(179, 9, 179.995, 11))
    zones = zones_at(tmp_path / "zones.geojson", "EPSG:4326", **boxes)
    o2dnet("detect", "ships-sar", image, "--area", zones, "--out", tmp_path / "out")
    assert [count for count, _ in counts_in(tmp_path / "out").values()] == [5, 1, 2]
    shapes = shapely.from_wkb(pyogrio.raw.read(tmp_path / "out/a.geojson")[2])
    assert sorted(shapely.get_num_geometries(shapes)) == [1, 1, 1, 2, 2]
    assert abs(shapely.get_coordinates(shapes)).max() == 180 and shapely.area(shapes).max() < 2e-5


def test_rasters_are_summed_only_if_they_do_not_overlap(o2dnet, tmp_path):
    zones = zones_at(tmp_path / "zones.gpkg", all=(0, 0, 400, 300))
    twice = [write_part(tmp_path / name, 0, 0, 400, 300) for name in ("a.tif", "b.tif")]
    said = o2dnet("detect", "ships-sar", *twice, "--area", zones, "--out", tmp_path / "out")
    assert counts_in(tmp_path / "out") == {("all", "a"): (5, 1), ("all", "b"): (5, 1)}
    assert "a: 5 objects" in said.out and "10 objects" not in said.out
    halves = [write_part(tmp_path / f"{x}.tif", x, 0, x + 140, 300) for x in (0, 140)]
    assert "4 objects in 2" in o2dnet("detect", "ships-sar", *halves, "--out", tmp_path / "2").out


@pytest.mark.parametrize("overlap", [0, 15, 400])
def test_a_mosaic_has_each_object_once_and_whole(o2dnet, tmp_path, overlap):
    write_quarters(tmp_path / "in", SCENE * np.uint16(40), overlap)
    zones = zones_at(tmp_path / "zones.gpkg", wide=(0, 0, 800, 300))
    command = ("detect", "ships-sar", tmp_path / "in", "--mosaic", "--area", zones, "--out")
    assert "5 objects in 4 images (0" in o2dnet(*command, tmp_path / "out").out
    assert_each_ship_once_and_whole(tmp_path / "out/mosaic.geojson")
    assert counts_in(tmp_path / "out") == {("wide", "mosaic"): (5, 0.5)}
    assert "(4 finished before)" in o2dnet(*command, tmp_path / "out").out


def test_a_mosaic_shows_the_pixels_of_the_uncut_scene_with_few_files_open(tmp_path, monkeypatch):
    monkeypatch.setattr(mosaic, "OPEN_FILES", 2)
    scene = np.dstack([SCENE * 0, SCENE, SCENE[::-1], SCENE[:, ::-1]]) * np.uint16(9)
    collared = write_part(
        tmp_path / "collar.tif",
        0,
        0,
        400,
        300,
        scene * (np.arange(400) < 90)[:, None].astype(np.uint16),
    )
    headers = [Header.read(path) for path in (collared, *write_quarters(tmp_path, scene))]
    imagery = RasterPreprocessing(bands=(4, 3, 2))
    with Raster(mosaic.Mosaic(headers, imagery), imagery) as raster:
        assert (raster.whole() == scene[..., :0:-1] // 9).all()
        assert len(raster.source._open) == 2


def reprojected(path, crs, metres):
    with rasterio.open(path) as file:
        transform, width, height = calculate_default_transform(
            file.crs, crs, file.width, file.height, *file.bounds, resolution=metres
        )
        values = np.zeros((height, width), np.uint8)
        to = dict(dst_transform=transform, dst_crs=crs, resampling=Resampling.bilinear)
        reproject(rasterio.band(file, 1), values, **to)
    write_raster(path, values, crs=crs, transform=transform)


def with_control_points(path):
    with rasterio.open(path) as file:
        values, grid = file.read(1), [(x, y) for x in (0, 100, 200) for y in (0, 75, 150)]
        gcps = [GroundControlPoint(y, x, *TO_DEGREES(*file.transform @ (x, y))) for x, y in grid]
    write_raster(path, values * np.uint16(4), gcps=gcps, crs="EPSG:4326")


@pytest.mark.parametrize("rectified", [True, False])
def test_a_mosaic_joins_other_projections_resolutions_and_depths(o2dnet, tmp_path, rectified):
    parts = write_quarters(tmp_path / "in")
    for part in parts[3 if rectified else 0 :]:
        with_control_points(part)
    if rectified:
        reprojected(parts[1], "EPSG:32632", 10)
        reprojected(parts[2], CRS, 2.5)
    o2dnet("detect", "ships-sar", tmp_path / "in", "--mosaic", "--out", tmp_path / "out")
    assert_each_ship_once_and_whole(tmp_path / "out/mosaic.geojson")


def test_a_mosaic_spans_the_globe_and_goes_past_a_bad_raster(o2dnet, tmp_path):
    write_quarters(tmp_path / "in")
    write_raster(tmp_path / "in/far.tif", SCENE, crs="EPSG:32760", transform=GRID)
    write_raster(tmp_path / "in/nowhere.tif", SCENE)
    command = ("detect", "ships-sar", tmp_path / "in", "--mosaic", "--out", tmp_path / "out")
    said = o2dnet(*command, "--format", "gpkg", "--format", "csv", fails=True)
    assert "nowhere.tif: has no CRS" in said.err and "10 objects in 5 images" in said.out
    about = pyogrio.read_info(tmp_path / "out/mosaic.gpkg")
    assert (about["features"], about["crs"]) == (10, "EPSG:4326")
    assert "writes one layer" in o2dnet(*command, "--format", "dota", fails=True).err
