"""Layers drawn in a GIS, as labels."""

import json

import numpy as np
import pytest
from affine import Affine
from helpers import UTM, corners_of, write_files, write_geotiff, write_polygons
from label_files import assert_same_box, coco, counts

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.rasters.raster import Raster

PIXELS = np.ones((80, 100, 1), np.uint8)
SHIP, ALL = (50, 40, 40, 10, 30), (50, 40, 120, 100, 0)


def draw(path, raster, *boxes, **fields):
    with Raster(raster) as opened:
        rings = opened.georeference.to_degrees(corners_of(*boxes))
    return write_polygons(path, rings, "EPSG:4326", **fields)


def test_one_layer_labels_a_row_of_rasters_and_names_what_it_cannot(tmp_path):
    for n in range(4):
        write_geotiff(
            tmp_path / f"{n}.tif",
            PIXELS,
            transform=UTM["transform"] @ Affine.translation(100 * n, 0),
        )
    draw(
        tmp_path / "ships.gpkg", tmp_path / "0.tif", SHIP, (250, 40, 40, 10, 0), (-900, 40, 9, 9, 0)
    )
    data = read_labelled_set(write_files(tmp_path, {"photo.png": (9, 9), "0.xml": "<metadata/>"}))
    assert counts(data) == {"train/0": 1, "train/1": 0, "train/2": 1, "train/3": None}
    assert "features that lie over no raster left out: 1" in data.problems
    assert any("no CRS" in line and "photo.png" in line for line in data.problems)


@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [
        ("EPSG:32660", 833_950, 100),
        ("EPSG:3413", -25, 20),
        ("EPSG:3031", 2e6, 0),
        ("EPSG:27700", 4e5, 3e5),
    ],
    ids=["antimeridian", "north pole", "turned grid", "another datum"],
)
def test_a_layer_finds_its_raster_anywhere_on_earth(tmp_path, crs, x, y):
    raster = write_geotiff(
        tmp_path / "a.tif", PIXELS, crs=crs, transform=Affine(0.5, 0, x, 0, -0.5, y)
    )
    boxes = [(12, 12, 20, 8, 30), (88, 68, 20, 8, 0)]
    draw(tmp_path / "ships.gpkg", raster, *boxes)
    (sample,) = read_labelled_set(tmp_path).samples()
    assert len(sample.labels) == 2
    assert_same_box(sample.labels.corners[1], corners_of(boxes[1]), within=0.05)


@pytest.mark.parametrize(("name", "box"), [("harbour", ALL), ("study_area", (20, 20, 30, 30, 0))])
@pytest.mark.parametrize("real", ["x.json", "ships.geojson"])
def test_an_area_never_replaces_or_joins_the_labels(tmp_path, name, box, real):
    raster = write_geotiff(tmp_path / "a.tif", PIXELS)
    draw(tmp_path / f"{name}.geojson", raster, box)
    draw(tmp_path / "ships.geojson", raster, SHIP, label=["ship"])
    if real == "x.json":
        write_files(tmp_path, {real: coco(["a.tif"])}).joinpath("ships.geojson").unlink()
    data = read_labelled_set(tmp_path)
    assert (counts(data), data.classes) == ({"train/a": 1}, ("ship",))
    assert f"{name}.geojson" in data.problems[0]


def test_rasters_of_one_ground_keep_their_own_layers(tmp_path):
    for year, boxes in (("2023", [SHIP]), ("2024", [SHIP, SHIP])):
        draw(
            tmp_path / year / "a.geojson", write_geotiff(tmp_path / year / "a.tif", PIXELS), *boxes
        )
    assert counts(read_labelled_set(tmp_path)) == {"train/2023-a": 1, "train/2024-a": 2}


def test_a_layer_saved_twice_is_not_read_twice(tmp_path):
    for suffix in ("shp", "gpkg"):
        draw(tmp_path / f"ships.{suffix}", write_geotiff(tmp_path / "a.tif", PIXELS), SHIP)
    with pytest.raises(InputError, match=r"twice; choose one, as with --labels \.shp"):
        read_labelled_set(tmp_path)
    assert counts(read_labelled_set(tmp_path, label_folder=".shp")) == {"train/a": 1}


def test_a_feature_that_gdal_passes_over_is_named(tmp_path):
    layer = draw(tmp_path / "ships.geojson", write_geotiff(tmp_path / "a.tif", PIXELS), SHIP, SHIP)
    document = json.loads(layer.read_text())
    document["features"][1]["type"] = "feture"
    layer.write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"ships\.geojson: feature 2: its type is 'feture'"):
        read_labelled_set(tmp_path)
