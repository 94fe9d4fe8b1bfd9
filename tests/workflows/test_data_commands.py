from pathlib import Path

import numpy as np
import pytest
from helpers import CONFIGS, detections_of, write_files
from label_files import DOTA_ROW, IMAGE, ROW, assert_same_box, coco, counts
from mmrotate.datasets import DOTADataset
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.plugin.data.dataset import OrientedDataset
from o2dnet_mmrotate.rasters.raster import Raster, read_image
from o2dnet_mmrotate.workflows import prepare
from o2dnet_mmrotate.workflows.detect.coco_results import write_result_lists
from o2dnet_mmrotate.workflows.synthetic import CLASSES, write_generated_set

TILING = ("--size", 128, "--overlap", 32)


@pytest.fixture
def scenes(tmp_path):
    write_generated_set(tmp_path / "raw", {"train": 2, "val": 1}, size=200)
    return write_files(tmp_path / "raw", {"test/images/é a.b__c.JPG": (90, 60)})


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*.*")
        if path.is_file()
    }


@pytest.mark.parametrize("target", ["dota", "yolo", "coco", "labelme"])
def test_every_format_gives_back_what_was_written(o2dnet, scenes, tmp_path, target):
    classes = ["roof", "=cmd <script>", "car", "../barge"]
    for path in scenes.glob("*/labelTxt/*"):
        path.write_text(path.read_text().replace("barge", "../barge"))
    (scenes / "classes.txt").write_text("\n".join(classes))
    o2dnet("convert", scenes, "--to", target, "--out", tmp_path / "out")
    before, after = read_labelled_set(scenes), read_labelled_set(tmp_path / "out")
    assert (after.format, list(after.classes), list(after.splits)) == (
        target,
        classes,
        ["train", "val", "test"],
    )
    for one, other in zip(before.samples(), after.samples()):
        assert (one.name, one.labels is None) == (other.name, other.labels is None)
        if one.labels is not None:
            np.testing.assert_allclose(other.labels.corners, one.labels.corners, atol=1e-4)
            assert other.labels.labels.tolist() == one.labels.labels.tolist()


@pytest.mark.parametrize("command", [("convert", "--to", "coco"), ("prepare",)])
def test_a_folder_of_other_files_is_never_written_to(o2dnet, scenes, tmp_path, command):
    write_files(tmp_path, {"out/mine.txt": "keep"})
    assert "is not empty" in o2dnet(*command, scenes, "--out", tmp_path / "out", fails=True).err
    assert files_in(tmp_path / "out") == {"mine.txt": b"keep"}


def test_inspect_counts_draws_and_measures_a_configs_ceiling(o2dnet, tmp_path):
    boats = "".join(f"9 {y} 49 {y} 49 {y + 10} 9 {y + 10} ship\n" for y in range(0, 240, 12))
    write_files(tmp_path, {"set/a.png": (64, 256), "set/a.txt": f"{boats}0 0 0 0 0 0 0 0 ship"})
    report = o2dnet("inspect", tmp_path / "set", "--json", "--sheet", tmp_path / "sheet.png").json
    assert (report["images"], report["classes"], report["recoverable"]) == (1, {"ship": 20}, 1)
    assert report["problems"] == ["zero-area boxes dropped: 1"]
    assert np.ptp(read_image(tmp_path / "sheet.png")[50:350, 10:90], axis=2).max() > 100
    printed = CONFIGS / "ablations" / "o2dnet_hg104_dota_plain_decoder.py"
    assert (
        o2dnet("inspect", tmp_path / "set", "--json", "--config", printed).json["recoverable"] < 0.9
    )


def test_inspect_gives_the_account_of_every_file_and_record(o2dnet, tmp_path):
    files = {"a.png": IMAGE, "b.png": IMAGE, "README.txt": "hello", "scan.heic": ""}
    write_files(
        tmp_path, {**files, "a.txt": f"{DOTA_ROW}\n1 1 1 1 1 1 1 1 ship", "c.txt": DOTA_ROW}
    )
    account = o2dnet("inspect", tmp_path, "--json").json["account"]
    assert account["used"] == {"images": 2, "files": 1}
    listed = {
        Path(place).name: item["problem"] for item in account["listed"] for place in item["places"]
    }
    assert listed == {
        "README.txt": False,
        **dict.fromkeys(["scan.heic", "c.txt", "a.txt:2", "b.png"], True),
    }
    said = o2dnet("inspect", tmp_path).out
    assert all(name in said for name in listed)


@pytest.mark.parametrize("target", ["dota", "yolo", "coco", "labelme"])
def test_convert_keeps_each_image_of_one_stem_and_its_place_on_the_map(o2dnet, tmp_path, target):
    for folder, east in (("01/02", 1000), ("02/01", 2000)):
        files = {"a.png": IMAGE, "a.txt": DOTA_ROW, "a.pgw": f"1\n0\n0\n-1\n{east}\n0"}
        files["a.png.aux.xml"] = "<PAMDataset><SRS>EPSG:32633</SRS></PAMDataset>"
        write_files(tmp_path / "in" / folder, files)
    o2dnet("convert", tmp_path / "in", "--to", target, "--out", tmp_path / "out")
    data, places = read_labelled_set(tmp_path / "out"), []
    for sample in data.samples():
        with Raster(sample.image) as raster:
            places.append(raster.georeference.to_map(np.array([0.5, 0.5]))[0])
    assert places == [1000, 2000] and counts(data) == {"train/01-02-a": 1, "train/02-01-a": 1}


def test_a_yolo_copy_has_val_and_says_what_it_lost(o2dnet, tmp_path):
    rows = f"{ROW} ship 1\n80 10 180 10 180 20 80 20 ship 0"
    write_files(tmp_path / "in", {"a.png": IMAGE, "a.txt": rows, "b.png": IMAGE})
    said = o2dnet("convert", tmp_path / "in", "--to", "yolo", "--out", tmp_path / "out").err
    for words in ("as plain: 1", "image's edge, as YOLO needs: 1", "become background", "as val"):
        assert words in said
    assert "val: images/train" in (tmp_path / "out/data.yaml").read_text()
    cut = np.loadtxt(tmp_path / "out/labels/train/a.txt")[1, 1:]
    assert_same_box(cut, [0.8, 0.2, 1, 0.2, 1, 0.4, 0.8, 0.4])


@pytest.mark.parametrize("given", ["", "images/val", "annotations/instances_val.json"])
def test_pycocotools_scores_a_result_list_against_its_truth(tmp_path, given):
    ship = dict(bbox=[10, 20, 40, 20], area=800, iscrowd=0)
    truth = tmp_path / "annotations/instances_val.json"
    files = {truth: coco(["b.png", "a.png"], document=dict(info={}), **ship)}
    write_files(tmp_path, {"images/val/a.png": IMAGE, "images/val/b.png": IMAGE, **files})
    found = detections_of(
        (30, 30, 40, 20, 0), (9, 9, 5, 5, 0), labels=[1, 0], classes=("tug", "Ship")
    )
    results = {tmp_path / "images/val/a.png": found}
    (note,) = write_result_lists(tmp_path / "out", [tmp_path / given], results)
    assert "without tug" in note
    api = COCO(truth)
    scorer = COCOeval(api, api.loadRes(str(tmp_path / "out/detections.coco-results.json")), "bbox")
    scorer.params.imgIds = [8]
    scorer.evaluate(), scorer.accumulate(), scorer.summarize()
    assert scorer.stats[0] == pytest.approx(1)


def test_a_config_may_give_one_class_bare(tmp_path):
    write_files(tmp_path, {"a.png": IMAGE, "a.txt": DOTA_ROW})
    dataset = OrientedDataset(data_root=tmp_path, metainfo=dict(classes="ship"), val_share=0)
    assert dataset.metainfo["classes"] == ("ship",)


def test_tiles_hold_the_scenes_pixels_and_load_in_the_stock_dataset(o2dnet, scenes, tmp_path):
    out = tmp_path / "tiles"
    o2dnet("prepare", scenes, "--out", out, *TILING, "--scales", 1, 0.5)
    scene = read_image(scenes / "val/images/val000.png")
    assert (read_image(out / "val/images/val000__1__72___0.png") == scene[:128, 72:]).all()
    assert (out / "val/scene_labels/val000.txt").read_text() == (
        scenes / "val/labelTxt/val000.txt"
    ).read_text()
    assert len(list((out / "test/images").iterdir())) == 2
    stock = DOTADataset(
        data_root=str(out / "train"), ann_file="annfiles", data_prefix=dict(img_path="images"),
        metainfo=dict(classes=CLASSES),
    )  # fmt: skip
    assert len(stock) == 2 * (4 + 1) == len(read_labelled_set(out).splits["train"])


def test_an_interrupted_prepare_is_refused_as_data_and_resumes(
    o2dnet, scenes, tmp_path, monkeypatch
):
    o2dnet("prepare", scenes, "--out", tmp_path / "clean", *TILING)
    write = prepare.write_image

    def full_disk(path, pixels):
        if path.name == "val000__1__72___72.png":
            raise OSError(28, "No space left on device", str(path))
        write(path, pixels)

    with monkeypatch.context() as patch:
        patch.setattr(prepare, "write_image", full_disk)
        assert (
            "No space"
            in o2dnet("prepare", scenes, "--out", tmp_path / "out", *TILING, fails=True).err
        )
    with pytest.raises(InputError, match="unfinished"):
        read_labelled_set(tmp_path / "out")
    o2dnet("prepare", scenes, "--out", tmp_path / "out", *TILING)
    assert files_in(tmp_path / "out") == files_in(tmp_path / "clean")


def test_a_rerun_follows_changed_and_removed_scenes_and_refuses_other_settings(
    o2dnet, scenes, tmp_path
):
    command = ("prepare", scenes, "--out", tmp_path / "out")
    o2dnet(*command, *TILING)
    (scenes / "val/labelTxt/val000.txt").write_text("")
    (scenes / "train/images/train001.png").unlink()
    assert "3 scenes (1 cut now)" in o2dnet(*command, *TILING).out
    assert not list((tmp_path / "out").rglob("train001*"))
    assert "holds tiles cut with" in o2dnet(*command, fails=True).err
