import numpy as np
import pytest
from helpers import CONFIGS, write_files
from mmrotate.datasets import DOTADataset

from o2dnet_mmrotate.core.errors import InputError
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.workflows import prepare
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
