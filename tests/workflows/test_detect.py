import csv
import dataclasses
import json
import re
import shutil
import subprocess
import sys

import cv2
import numpy as np
import onnx
import onnxruntime
import pyogrio
import pytest
import shapely
from affine import Affine
from helpers import UTM, corners_of, write_files, write_geotiff, write_polygons

from o2dnet_mmrotate import Detections, Detector
from o2dnet_mmrotate.core.overlap import paired_iou
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.plugin.engine.checkpoints import open_checkpoint, save_model
from o2dnet_mmrotate.rasters.images import rescaled, write_image
from o2dnet_mmrotate.rasters.raster import Raster, RasterPreprocessing
from o2dnet_mmrotate.scoring.dota import score_dota
from o2dnet_mmrotate.workflows.synthetic import CLASSES, generate_scene

PIXELS, LABELS = generate_scene(np.random.default_rng(7), 400)


@pytest.fixture(scope="module")
def detector(demo):
    return Detector.load(demo.model)


def mean_ap(found, labels=LABELS):
    return score_dota({"a": labels}, {"a": found}, CLASSES).summary["map_area"]


def changed_model(demo, path, **changes):
    model, settings = open_checkpoint(demo.model)
    save_model(path, model.state_dict(), dataclasses.replace(settings, **changes))
    return path


def test_the_demo_learns_draws_and_prints_no_import_noise(demo):
    assert float(re.search(r"Held-out mAP: ([\d.]+)", demo.said)[1]) >= 0.9
    assert (demo.folder / "detections.png").stat().st_size > 100_000
    assert "OneDL" not in demo.said and "NMS" not in demo.said


def test_detections_give_boxes_names_and_a_picture(detector):
    found = detector.detect(PIXELS)
    assert found.rboxes.shape == (len(found), 5) and {*found.names} == {*CLASSES}
    assert found[found.labels == 0]._repr_png_().startswith(b"\x89PNG")
    assert repr(found[:0]) == "<Detections: none>"


@pytest.mark.parametrize("options", [dict(tta=True), dict(scales=(0.9, 1.1))])
def test_more_views_find_each_object_once(detector, options):
    found = detector.detect(PIXELS[:, :390], **options)
    assert mean_ap(found) > 0.85
    assert len(found) <= len(LABELS) + 1


def test_small_tiles_give_what_one_pass_gives(demo, detector, tmp_path):
    tiled = Detector.load(changed_model(demo, tmp_path / "a.pth", tile_size=224, overlap=96))
    assert mean_ap(tiled.detect(PIXELS)) > mean_ap(detector.detect(PIXELS)) - 0.03


def test_a_finer_raster_is_rescaled_to_the_models_ground_resolution(demo, tmp_path):
    model = changed_model(
        demo, tmp_path / "a.pth", imagery=RasterPreprocessing(ground_resolution=1.5)
    )
    found = Detector.load(model).detect(write_geotiff(tmp_path / "a.tif", rescaled(PIXELS, 3)))
    assert mean_ap(found.with_corners(found.corners / 3)) > 0.85


def test_map_layers_put_each_box_where_it_is(o2dnet, demo, detector, tmp_path):
    turned = UTM["transform"] @ Affine.rotation(25)
    image = write_geotiff(tmp_path / "in/a.tif", PIXELS, transform=turned)
    formats = [word for name in ("geojson", "gpkg", "csv") for word in ("--format", name)]
    o2dnet("detect", demo.model, image, "--out", tmp_path / "out", *formats)
    found = detector.detect(image)
    centres = np.array([turned @ tuple(centre) for centre in found.rboxes[:, :2]])

    about, _, shapes, _ = pyogrio.raw.read(tmp_path / "out/a.gpkg")
    assert about["crs"] == "EPSG:32633"
    np.testing.assert_allclose(
        shapely.get_coordinates(shapely.centroid(shapely.from_wkb(shapes))),
        centres,
        atol=1e-3,
        rtol=0,
    )

    features = json.loads((tmp_path / "out/a.geojson").read_text())["features"]
    rings = shapely.linearrings([feature["geometry"]["coordinates"][0] for feature in features])
    assert shapely.is_ccw(rings).all()
    np.testing.assert_allclose(shapely.get_coordinates(rings).mean(0), [15, 45.152], atol=2e-3)
    first = features[0]["properties"]
    assert (first["class"], first["score"]) == (found.names[0], found.scores[0])
    assert first["length_m"] == pytest.approx(found.rboxes[0, 2] / 2, abs=0.05)
    assert first["bearing"] == pytest.approx((np.degrees(found.rboxes[0, 4]) + 115) % 180, abs=0.1)
    assert len(list(csv.DictReader((tmp_path / "out/a.csv").open()))) == len(features) == len(found)


@pytest.mark.parametrize("kind", ["dota", "yolo", "coco", "labelme"])
def test_label_formats_read_back_as_labels(o2dnet, demo, detector, tmp_path, kind):
    write_image(tmp_path / "in/a.png", PIXELS)
    o2dnet("detect", demo.model, tmp_path / "in", "--out", tmp_path / "out", "--format", kind)
    shutil.copy(tmp_path / "in/a.png", tmp_path / "out")
    (sample,) = read_labelled_set(tmp_path / "out").samples()
    corners = detector.detect(PIXELS).corners
    # YOLO's labels are trimmed to the image.
    whole = ((corners > 0) & (corners < PIXELS.shape[1::-1])).all(axis=(1, 2)) | (kind != "yolo")
    assert whole.mean() > 0.8
    np.testing.assert_allclose(sample.labels.corners[whole], corners[whole], atol=0.01)


def test_task1_scores_and_gives_a_report_in_which_names_stay_text(o2dnet, demo, tmp_path):
    model = changed_model(demo, tmp_path / "a.pth", classes=("car", "../<script>", "=roof"))
    formats = ("--format", "task1", "--format", "csv", "--format", "picture")
    o2dnet("detect", model, demo.scenes / "test", "--out", tmp_path / "out", *formats)
    page = tmp_path / "report.html"
    scores = o2dnet("score", demo.scenes, tmp_path / "out", "--json", "--report", page).json
    assert scores["per_class"]["car"]["ap50_area"] > 0.85
    assert "../&lt;script&gt;" in page.read_text() and "<script" not in page.read_text()
    assert "data:image/png" in page.read_text()
    assert "'=roof" in (tmp_path / "out/test000.csv").read_text()


def test_areas_limit_and_count(o2dnet, demo, detector, tmp_path):
    image = write_geotiff(tmp_path / "in/a.tif", PIXELS)
    with Raster(image) as raster:
        rings = raster.georeference.to_degrees(
            corners_of((100, 200, 200, 400, 0), (900, 0, 9, 9, 0))
        )
    areas = write_polygons(tmp_path / "areas.geojson", rings, "EPSG:4326", name=["west", "away"])
    o2dnet("detect", demo.model, image, "--out", tmp_path / "out", "--area", areas)
    found = detector.detect(image)
    west = found[found.rboxes[:, 0] < 200]
    counts = {
        (row[0], row[1]): row[2] for row in csv.reader((tmp_path / "out/area_counts.csv").open())
    }
    assert [counts["west", name] for name in CLASSES] == [
        str(sum(west.names == name)) for name in CLASSES
    ]
    assert counts["away", "car"] == "0"
    assert len(json.loads((tmp_path / "out/a.geojson").read_text())["features"]) == len(west)


def test_an_empty_raster_gives_empty_layers_without_running_the_network(
    o2dnet, demo, tmp_path, monkeypatch
):
    monkeypatch.setattr(Detector, "detect_tile", None)
    image = write_geotiff(tmp_path / "in/a.tif", PIXELS * 0, nodata=0)
    o2dnet(
        "detect",
        demo.model,
        image,
        "--out",
        tmp_path / "out",
        "--format",
        "gpkg",
        "--format",
        "geojson",
    )
    assert pyogrio.read_info(tmp_path / "out/a.gpkg")["features"] == 0


def test_a_batch_goes_past_bad_files_and_a_rerun_does_only_what_changed(o2dnet, demo, tmp_path):
    write_geotiff(tmp_path / "in/b.tif", PIXELS)
    write_files(tmp_path, {"in/a.tif": "not an image", "in/c.png": (64, 64)})
    command = (
        "detect",
        demo.model,
        tmp_path / "in",
        "--out",
        tmp_path / "out",
        "--format",
        "geojson",
    )
    error = o2dnet(*command, fails=True).err
    assert "a.tif: cannot read" in error and "c.png: has no CRS" in error
    assert [path.name for path in (tmp_path / "out").glob("*.geojson")] == ["b.geojson"]
    write_geotiff(tmp_path / "in/a.tif", PIXELS)
    (tmp_path / "in/c.png").unlink()
    assert "2 images (1 finished before)" in o2dnet(*command).out
    assert "(0 finished before)" in o2dnet(*command, "--min-score", 0.6).out


@pytest.fixture(scope="module")
def exported(demo):
    subprocess.run(["o2dnet", "export", demo.model, "--out", demo.folder / "demo.onnx"], check=True)
    return demo.folder / "demo.onnx"


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[:131, :257], PIXELS[:5, :3] * 0])
def test_onnx_agrees_with_torch_at_any_size(detector, exported, pixels):
    ours, theirs = (model.detect(pixels) for model in (detector, Detector.load(exported)))
    assert isinstance(theirs, Detections) and [*ours.names] == [*theirs.names]
    np.testing.assert_allclose(theirs.corners, ours.corners, atol=0.1)


def test_onnx_has_standard_operators_and_takes_a_batch(exported):
    assert {node.domain for node in onnx.load(exported).graph.node} == {""}
    session, images = (
        onnxruntime.InferenceSession(exported),
        np.stack([PIXELS[:96], PIXELS[96:192], PIXELS[192:288]]),
    )
    cells, _, offsets = session.run(None, {"images": images})
    alone = session.run(None, {"images": images[2:]})[2]
    assert len(alone) > 0
    np.testing.assert_allclose(offsets[cells[:, 0] == 2], alone, atol=1e-3)


def test_onnx_detects_with_no_torch(exported, demo, tmp_path):
    program = (
        "import sys; from o2dnet_mmrotate.cli.main import main; status = main(sys.argv[1:]);"
        "sys.exit(status or sorted({'torch', 'mmengine', 'mmcv'} & {*sys.modules}) or 0)"
    )
    arguments = ["detect", exported, demo.scenes / "test/images/test000.png", "--out", tmp_path]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    assert (tmp_path / "test000.csv").read_text().count("\n") > 3


def test_two_processes_share_a_batch_and_give_what_one_gives(o2dnet, exported, demo, tmp_path):
    arguments = ["detect", exported, demo.scenes / "test", "--format", "task1", "--out"]
    o2dnet(*arguments, tmp_path / "one")
    launch = [
        "torchrun",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        "-m",
        "o2dnet_mmrotate",
    ]
    said = subprocess.run(
        [*launch, *arguments, tmp_path / "two"], check=True, capture_output=True, text=True
    ).stdout
    assert said.count("in 15 images") == 2
    one, two = (
        np.loadtxt(tmp_path / name / "Task1_car.txt", usecols=range(1, 10))
        for name in ("one", "two")
    )
    np.testing.assert_allclose(one, two, atol=0.011)


def test_results_beside_the_images_never_replace_labels(o2dnet, demo, tmp_path):
    write_files(tmp_path, {"a.png": (64, 64), "a.txt": "my labels"})
    command = ("detect", demo.model, tmp_path, "--out", tmp_path, "--format")
    assert "a.txt: was not written by detect" in o2dnet(*command, "dota", fails=True).err
    assert (tmp_path / "a.txt").read_text() == "my labels"
    o2dnet(*command, "picture")
    assert "in 1 images (1 finished before)" in o2dnet(*command, "picture").out


def test_int8_is_smaller_and_finds_the_same_objects(o2dnet, exported, demo, tmp_path):
    o2dnet("export", exported, "--out", tmp_path / "8.onnx", "--int8", demo.scenes / "train")
    assert (tmp_path / "8.onnx").stat().st_size < 0.75 * exported.stat().st_size
    exact, rough = (
        mean_ap(Detector.load(path).detect(PIXELS, min_score=0))
        for path in (exported, tmp_path / "8.onnx")
    )
    assert rough > exact - 0.05 > 0.8


def test_the_shipped_model_finds_a_bright_hull_on_a_speckled_sea():
    sea = np.random.default_rng(0).rayleigh(14, (200, 300))
    hull = corners_of((150, 90, 48, 13, 30))
    cv2.fillPoly(sea, (hull - 0.5).round().astype(np.int32), 230)
    found = Detector.load("ships-sar").detect(cv2.GaussianBlur(sea, (3, 3), 0).astype(np.uint8))
    assert found.names.tolist() == ["ship"]
    assert paired_iou(found.corners, hull)[0] > 0.6
