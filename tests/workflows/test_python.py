"""The Python API, as its page describes it."""

import csv
import json
import pickle
import re
import subprocess
import sys
import threading

import geopandas
import numpy as np
import pandas
import pytest
import supervision
from helpers import ROOT, STORED, UTM, corners_of
from imagery import radar, write_raster, write_video
from PIL import Image

from o2dnet_mmrotate import Detections, Detector, InputError
from o2dnet_mmrotate.core import tasks
from o2dnet_mmrotate.core.tasks import Task, overlapped

MODEL, SCENE = STORED / "format_1/model.onnx", STORED / "format_1/scene.png"


@pytest.fixture(scope="module")
def detector():
    return Detector.load(MODEL)


@pytest.fixture(scope="module")
def ships():
    return Detector.load("ships-sar")


@pytest.fixture
def threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(tasks, "usable_cores", lambda: 2)


def fleet(count):
    return radar((320, 100), *[(45 + 75 * n, 50) for n in range(count)])


def test_names_choose_and_classes_are_kept_by_name_or_index(detector):
    found = detector.detect(SCENE)
    cars = found[found.names == "car"]
    assert 0 < len(cars) == (found.labels == 0).sum() < len(found)
    assert json.dumps(found[:1].names.tolist()) == '["roof"]'
    for classes in (["Car"], "car", [0], np.array([0])):
        np.testing.assert_array_equal(detector.detect(SCENE, classes=classes).corners, cars.corners)
    for classes in (["bus"], [3], [-1]):
        with pytest.raises(InputError, match="the model has: car, barge, roof"):
            detector.detect_each([], classes=classes)


def test_the_command_keeps_chosen_classes_and_a_rerun_follows_the_choice(o2dnet, tmp_path):
    for chosen in ("roof", "car", "car,roof"):
        formats = ("--format", "csv", "--format", "task1")
        o2dnet("detect", MODEL, SCENE, "--out", tmp_path, "--classes", chosen, *formats)
        rows = csv.DictReader((tmp_path / "scene.csv").read_text().splitlines())
        assert {row["class"] for row in rows} == {*chosen.split(",")}
        assert bool((tmp_path / "Task1_car.txt").read_text()) == ("car" in chosen)


def test_each_image_of_a_folder_comes_in_turn_and_a_bad_one_in_its_own(ships, tmp_path, threads):
    for name, count in dict(a=3, b=1, d=2).items():
        Image.fromarray(fleet(count)).save(tmp_path / f"{name}.png")
    results = [(found.path.name, len(found)) for found in ships.detect_each(tmp_path)]
    assert results == [("a.png", 3), ("b.png", 1), ("d.png", 2)]
    (tmp_path / "c.png").write_text("not an image")
    results = ships.detect_each(str(tmp_path))
    assert [len(next(results)), len(next(results))] == [3, 1]
    with pytest.raises(InputError, match=r"c\.png: not an image"):
        next(results)
    with pytest.raises(InputError, match="give it to detect_each"):
        ships.detect(tmp_path)


def test_a_list_or_a_batch_gives_each_images_objects(ships, threads):
    images = [np.dstack([fleet(count)] * 3) for count in (2, 1, 4, 3)]
    for source in (images, np.stack(images), [*map(Image.fromarray, images)]):
        assert [*map(len, ships.detect_each(source))] == [2, 1, 4, 3]
    assert [*map(len, ships.detect_each(images[0]))] == [2]


@pytest.mark.parametrize("as_file", [False, True])
def test_a_generator_is_never_read_ahead(ships, tmp_path, threads, as_file):
    given, frame = [], fleet(1)

    def camera():
        for count in (1, 2, 3):
            frame[:] = fleet(count)
            Image.fromarray(frame).save(tmp_path / "latest.png")
            given.append(count)
            yield tmp_path / "latest.png" if as_file else frame

    seen = [(len(found), len(given)) for found in ships.detect_each(camera())]
    assert seen == [(1, 1), (2, 2), (3, 3)]


def test_light_tasks_run_together_and_a_heavy_one_in_the_callers_thread(threads):
    both, begun = threading.Barrier(2, timeout=20), []

    def begin(item):
        begun.append(item)
        work = both.wait if item < 2 else threading.current_thread
        return Task(work, is_light=item != 2)

    results = overlapped(begin, range(100))
    assert {next(results)[1](), next(results)[1]()} == {0, 1}
    assert next(results)[1]() is threading.current_thread() and begun == [0, 1, 2]
    assert next(results)[1]() is not threading.current_thread() and begun[-1] == 5


def test_the_command_writes_the_same_with_threads_and_without(
    o2dnet, tmp_path, threads, monkeypatch
):
    for number in range(6):
        write_raster(tmp_path / f"in/{number}.tif", fleet(1 + number % 4), **UTM)
    files = []
    for out in (tmp_path / "two", tmp_path / "one"):
        o2dnet("detect", "ships-sar", tmp_path / "in", "--out", out)
        files.append([geopandas.read_file(out / f"{n}.geojson").score.tolist() for n in range(6)])
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [*map(len, files[0])] == [1, 2, 3, 4, 1, 2]
    assert np.concatenate(files[0]) == pytest.approx(np.concatenate(files[1]), abs=1e-4)


def test_crops_are_the_objects_own_pixels_with_the_long_side_horizontal(detector):
    pixels = np.random.default_rng(0).integers(1, 255, (80, 100, 3), dtype=np.uint8)
    boxes = corners_of(
        (30, 20, 40, 10, 0), (70, 40, 6, 30, 0), (0, 70, 20, 8, 0), (300, 9, 8, 4, 0)
    )
    image = detector.detect(pixels).image
    found = Detections(("a",), boxes, np.zeros(4, int), np.ones(4), image)
    flat, tall, cut, outside = found.crops()
    np.testing.assert_array_equal(flat, pixels[15:25, 10:50])
    np.testing.assert_array_equal(tall, np.rot90(pixels[25:55, 67:73], -1))
    assert not cut[:, :10].any() and (cut[:, 10:] == pixels[66:74, :10]).all()
    assert outside.shape == (4, 8, 3) and not outside.any()
    np.testing.assert_array_equal(found[0].crops(margin=2)[0], pixels[13:27, 8:52])


def test_a_turned_hull_fills_its_crop(ships):
    (crop,) = ships.detect(fleet(1)).crops(margin=8)
    rows, columns = (np.count_nonzero((crop[..., 0] > 200).any(axis)) for axis in (1, 0))
    assert abs(rows - 13) <= 2 and abs(columns - 48) <= 2


def test_every_table_has_the_csvs_rows(o2dnet, ships, tmp_path):
    image = write_raster(tmp_path / "a.tif", fleet(2), **UTM)
    o2dnet("detect", "ships-sar", image, "--out", tmp_path, "--format", "csv")
    found, written = (
        pickle.loads(pickle.dumps(ships.detect(image))),
        pandas.read_csv(tmp_path / "a.csv"),
    )
    image.unlink()
    layer = found.to_geodataframe()
    for table in (found.to_dataframe(), pandas.DataFrame(json.loads(found.to_json()))):
        pandas.testing.assert_frame_equal(table, written)
    assert layer.crs == "EPSG:32633" and [*layer.columns] == [*written.columns, "geometry"]
    assert sorted(layer.centroid.x) == pytest.approx([500_022.5, 500_060], abs=1)
    assert layer.centroid.y.tolist() == pytest.approx([4_999_975] * 2, abs=1)
    none = found[:0]
    assert (none.to_json(), len(none.to_geodataframe())) == ("[]", 0)


def test_supervision_draws_our_oriented_boxes(detector):
    found = detector.detect(SCENE)
    theirs = found.to_supervision()
    assert theirs["class_name"].tolist() == found.names.tolist()
    np.testing.assert_array_equal(theirs.xyxy[:, :2], found.corners.min(axis=1))
    drawn = supervision.OrientedBoxAnnotator().annotate(np.zeros((128, 128, 3), np.uint8), theirs)
    x, y = found.corners[0, 0].astype(int)
    assert drawn[y, x].any() and len(found[:0].to_supervision()) == 0


def test_what_cannot_be_given_is_explained(detector, monkeypatch):
    found = detector.detect(SCENE)
    with pytest.raises(InputError, match=r"scene\.png: has no CRS"):
        found.to_geodataframe()
    with pytest.raises(InputError, match="no one image"):
        Detections.concatenate([found, detector.detect(SCENE)]).plot()
    assert Detections.concatenate([found[:1], found[1:]]).path == SCENE
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        found.to_dataframe()


def test_the_manuals_detection_example_runs_without_torch_or_the_optional_libraries(tmp_path):
    write_raster(tmp_path / "scene.tif", fleet(2))
    write_video(tmp_path / "pass.mp4", [fleet(1), fleet(3)])
    example = re.findall(r"```python(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    program = (
        f"{example}\nfrom o2dnet_mmrotate import train, Evaluation\nimport sys\n"
        "ships.plot(), ships.crops(), ships.to_json()\n"
        "print(len(ships), {'torch', 'mmengine', 'pandas', 'supervision'} & {*sys.modules})"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said.splitlines() == ["pass.mp4 0 1", "pass.mp4 1 3", "2 set()"]
