"""No command replaces or deletes a file that is not its own, as it left it."""

import csv
import json
import os
import shutil

import pytest
from helpers import STORED, UTM, write_files
from imagery import radar, write_raster
from PIL import Image
from pyproj import CRS

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core.files import atomic_folder
from o2dnet_mmrotate.core.ownership import OutputFolder

ROW = "1 1 9 1 9 9 1 9 ship 0\n"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def detect(o2dnet):
    def run(line, fails=False):
        return o2dnet("detect", "ships-sar", *line.split(), "--out", "out", fails=fails)

    return run


def scene(path, ships=1, labels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(radar((240, 100), *[(45 + 75 * n, 50) for n in range(ships)])).save(path)
    if labels is not None:
        path.with_suffix(".txt").write_text(labels)


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def visible(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if str(path)[0] != "."}


@pytest.mark.parametrize(
    ("kind", "file"),
    [("dota", "a.txt"), ("gpkg", "a.gpkg"), ("task1", "Task1_ship.txt"), ("labelme", "a.json")],
)
def test_an_edited_result_is_never_replaced(detect, here, kind, file):
    write_raster(here / "a.tif", radar((240, 100), (60, 50)), **UTM)
    detect(f"a.tif --format {kind}")
    edited = (here / "out" / file).read_bytes() + ROW.encode()
    (here / "out" / file).write_bytes(edited)
    assert "so it was kept" in detect(f"a.tif --format {kind} --format picture").err
    assert (here / "out/a.detections.png").exists()
    stricter = f"a.tif --format {kind} --min-score 1"
    for _ in range(2):  # it hides a new result, and says so until it is out of the way
        assert f"{file}: was edited" in detect(stricter, fails=True).err
    assert (here / "out" / file).read_bytes() == edited
    (here / "out" / file).unlink()
    detect(stricter)
    detect(f"a.tif --format {kind}")
    assert (here / "out" / file).read_bytes() + ROW.encode() == edited


@pytest.mark.parametrize(
    ("kind", "file"), [("task1", "Task1_ship.txt"), ("coco", "detections.coco.json")]
)
def test_a_file_of_all_images_grows_and_shrinks_only_with_its_own_run(detect, here, kind, file):
    for name in ("one/a.png", "one/b.png", "two/c.png"):
        scene(here / name)
    write_files(here, {f"out/{file}": "from elsewhere"})
    assert "was not written by detect" in detect(f"one --format {kind}", fails=True).err
    (here / "out" / file).unlink()
    detect(f"one --format {kind}")
    before = visible(here / "out")
    for other in ("two", "one/a.png"):
        assert "a run on other images" in detect(f"{other} --format {kind}", fails=True).err
    assert visible(here / "out") == before
    (here / "one/b.png").unlink()
    detect(f"one two --format {kind}")
    shutil.rmtree(here / "one")
    (here / "two").rename(here / "three")
    scene(here / "three/c.png", 2)
    assert "a run on other images" in detect(f"three --format {kind}", fails=True).err


def test_images_of_one_stem_keep_distinct_names_in_and_across_runs(detect, here):
    names = ["x/1/2/s.png", "x/2/1/s.png", "x/2/1/s.bmp", "x/area_counts.png", "y/s.png", "z/S.png"]
    for number, name in enumerate(names):
        scene(here / name, 1 + number % 3)
    assert "no such file" in detect("typo/s.png", fails=True).err
    detect("y")
    assert [*visible(here / "out")] == ["s.csv"]
    shutil.rmtree(here / "y")
    detect("z")
    assert {*visible(here / "out")} == {"s.csv", "z-S.csv"}
    detect("x")
    assert sorted(len(rows_of(path)) for path in here.glob("out/*.csv")) == [1, 1, 2, 2, 3, 3]
    assert not (here / "out/area_counts.csv").exists()
    assert "(2 finished before)" in detect("x/2/1/s.bmp z").out


def test_coco_names_tell_images_apart(detect, here):
    scene(here / "data/north/a.png")
    scene(here / "data/south/a.png")
    detect("data --format coco")
    images = json.loads((here / "out/detections.coco.json").read_text())["images"]
    assert [image["file_name"] for image in images] == ["north/a.png", "south/a.png"]


def test_a_project_that_is_moved_whole_is_still_finished(detect, here, monkeypatch):
    scene(here / "one/a.png")
    monkeypatch.chdir(here / "one")
    detect("a.png --format task1")
    monkeypatch.chdir((here / "one").rename(here / "two"))
    assert "(1 finished before)" in detect("a.png --format task1").out


def test_a_new_changed_or_removed_sidecar_makes_a_result_stale(detect, here):
    scene(here / "a.png")
    longitudes = []
    for west in (None, 4, 5, None):
        (here / "a.pgw").unlink(missing_ok=True)
        if west:
            world = f"0.0001\n0\n0\n-0.0001\n{west}\n50"
            write_files(here, {"a.pgw": world, "a.prj": CRS("EPSG:4326").to_wkt()})
            os.utime(here / "a.pgw", (0, 0))
        detect("a.png --format csv")
        longitudes.append(rows_of(here / "out/a.csv")[0].get("longitude", "")[:4])
    assert longitudes == ["", "4.00", "5.00", ""]


def test_a_busy_folder_is_refused_but_ranks_share_it(o2dnet, detect, here, monkeypatch):
    scene(here / "in/a.png", labels=ROW)
    scene(here / "in/b.png", 2, labels=ROW)
    with OutputFolder(here / "out", "prepare"):
        assert "another run is writing" in detect("in", fails=True).err
        assert "another run is writing" in o2dnet("prepare", "in", "--out", "out", fails=True).err
    with atomic_folder(here / "new"):
        said = o2dnet("convert", "in", "--to", "dota", "--out", "new", fails=True)
        assert "another run is writing" in said.err

    for key, value in dict(WORLD_SIZE="2", RANK="0", TORCHELASTIC_RUN_ID="one").items():
        monkeypatch.setenv(key, value)
    with OutputFolder(here / "out", "detect", shared=True) as first, first.staging() as stage:
        assert "another run is writing" in detect("in", fails=True).err
        monkeypatch.setenv("RANK", "1")
        assert "2 objects in 1 images" in detect("in").out
        assert stage.path.exists()
        monkeypatch.setenv("TORCHELASTIC_RUN_ID", "two")
        assert "another run is writing" in detect("in", fails=True).err


def test_what_a_killed_run_left_is_cleared(o2dnet, detect, here):
    scene(here / "in/a.png", labels=ROW)
    left = ["out/.a.csv.77.partial", "out/.detect/staged/x/a.csv", "out/.detect/.a.npz.77.partial"]
    left += ["out/.o2dnet-locks/f00-3.lock", ".new.partial/files/half.txt"]
    write_files(here, dict.fromkeys([*left, "out/.mine.partial"], "half"))
    detect("in")
    o2dnet("convert", "in", "--to", "dota", "--out", "new")
    assert not any((here / name).exists() for name in [*left, "new/half.txt", ".new.partial"])
    assert (here / "out/.mine.partial").exists()


def test_a_kill_between_the_claim_and_the_file_leaves_the_file_ours(here):
    def write(text):
        with OutputFolder(here / "out", "detect") as folder, folder.staging() as stage:
            (stage.path / "a.txt").write_text(text)
        return stage.conflicts

    write("first")
    write("second")
    (here / "out/a.txt").write_text("first")  # as if the second had never been moved in
    assert write("third") == [] and (here / "out/a.txt").read_text() == "third"


def test_a_folder_of_release_0_2_loses_nothing(detect, here):
    """It had an empty twin of each file, and the image's path only in a record's stamp."""
    for name in "ab":
        scene(here / f"old images/{name}.png")
    scene(here / "new/a.png", 3)
    (here / "in").symlink_to("old images")
    detect("in --format dota --format task1")
    shutil.rmtree(here / "out/.detect")
    for name in "ab":
        stamp = f"f00 [1.0] False None {here.resolve()}/old images/{name}.png (9, 9) ['dota'] 0.48"
        record = json.dumps(dict(stamp=stamp, error=None, files=[f"{name}.txt"], objects=1))
        write_files(here / "out/.detect", {f"{name}.json": record, f"written/{name}.txt": ""})
        shutil.copy(STORED / "format_1/scene.tiles.npz", here / f"out/.detect/{name}.npz")
    (here / "out/a.txt").write_text(ROW)
    before = visible(here / "out")
    said = detect("in --format dota --format task1", fails=True).err
    assert "a.txt: was written by an earlier release" in said and "1 failed" in said
    detect("new --format dota")
    assert visible(here / "out").items() > before.items()
    detect("in/b.png --format dota --min-score 1")  # it matched, and is known from then on
    assert (here / "out/b.txt").read_text() == ""


def test_a_new_threshold_needs_no_new_inference(detect, here, monkeypatch):
    scene(here / "a.png")
    detect("a.png")
    monkeypatch.delattr(Detector, "scan")
    assert detect("a.png --min-score 1").out.startswith("0 objects")


@pytest.mark.parametrize(
    "other", ["other names", "same names", "relabelled", "a part", "first is gone"]
)
def test_tiles_of_another_data_set_are_never_deleted(o2dnet, here, other):
    scene(here / "A/train/a.png", labels=ROW)
    scene(here / "A/val/b.png", labels=ROW)
    for name in ("train/a.png", "val/b.png") if other == "same names" else ("train/c.png",):
        scene(here / "B" / name, 3, labels=ROW)
    if other == "relabelled":
        shutil.rmtree(here / "B")
        write_files(shutil.copytree(here / "A", here / "B"), {"val/b.txt": ROW * 2})
    o2dnet("prepare", "A", "--out", "out", "--size", 128)
    before = visible(here / "out")
    if other == "first is gone":
        shutil.rmtree(here / "A")
    data = "A/val" if other == "a part" else "B"
    said = o2dnet("prepare", data, "--out", "out", "--size", 128, fails=True).err
    assert "not in this data set" in said
    assert visible(here / "out") == before and not (here / "out/.unfinished").exists()


def test_a_copied_data_set_is_the_same_and_corrected_tiles_stay(o2dnet, here):
    for name in "ab":
        scene(here / f"A/{name}.png", labels=ROW)
    o2dnet("prepare", "A", "--out", "out")
    corrected = [here / f"out/train/annfiles/{name}__1__0___0.txt" for name in "ab"]
    for path in corrected:
        path.write_text("corrected")
    shutil.copytree(here / "A", here / "B", copy_function=shutil.copy)
    assert "(2 cut now)" in o2dnet("prepare", "B", "--out", "out").out
    (here / "B/a.txt").write_text(ROW * 2)
    for suffix in ("png", "txt"):
        (here / f"B/b.{suffix}").unlink()
    assert "a__1__0___0.txt: was edited" in o2dnet("prepare", "B", "--out", "out", fails=True).err
    assert [path.read_text() for path in corrected] == ["corrected"] * 2
    assert [path.name for path in here.glob("out/train/images/*")] == ["a__1__0___0.png"]


def test_results_that_fit_two_splits_need_the_split_named(o2dnet, detect, here):
    scene(here / "d/val/1.png", labels="21 32 62 56 69 68 27 44 ship")
    scene(here / "d/test/1.png", labels=ROW)
    write_files(here, {"out/Task1_ship.txt": "1 0.9 21 32 62 56 69 68 27 44"})
    assert "val and test splits; choose one" in o2dnet("score", "d", "out", fails=True).err
    assert o2dnet("score", "d", "out", "--split", "val", "--json").json["map_area"] == 1
