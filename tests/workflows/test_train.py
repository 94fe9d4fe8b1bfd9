import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import (
    CONFIGS,
    ROOT,
    STORED,
    detections_of,
    labels_of,
    write_files,
    write_geotiff,
    write_polygons,
)
from mmengine.config import Config
from mmengine.registry import RUNNERS

from o2dnet_mmrotate import Detector, InputError
from o2dnet_mmrotate.core.quads import corners_to_hboxes, hboxes_to_corners, is_horizontal
from o2dnet_mmrotate.formats.labels.dota import write_dota
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.plugin.engine import fitting
from o2dnet_mmrotate.plugin.engine.checkpoints import read_checkpoint
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.rasters.raster import Raster
from o2dnet_mmrotate.scoring.analysis import analyse
from o2dnet_mmrotate.workflows.synthetic import generate_scene, write_generated_set


def test_from_16_bit_rasters_and_a_map_layer_to_a_model_that_mim_reruns(o2dnet, demo, tmp_path):
    pixels, labels = generate_scene(np.random.default_rng(1), 1600)
    bands = np.dstack([pixels[..., 0] * 0, pixels]).astype(np.uint16) * 40
    with Raster(write_geotiff(tmp_path / "set/a.tif", bands)) as raster:
        rings = raster.georeference.to_map(labels.corners)
    names = np.where(labels.labels == 0, "{{$HOME:}} 'car'", "other").tolist()
    write_polygons(tmp_path / "set/drawn.gpkg", rings, "EPSG:32633", label=names)
    out = tmp_path / "it's out"
    command = ("train", tmp_path / "set", "--out", out, "--minutes", 0.3, "--bands", "2,3,4")
    o2dnet(*command, "--model", demo.model)

    settings = Detector.load(out / "model.pth").settings
    assert settings.classes == ("other", "{{$HOME:}} 'car'")
    assert settings.imagery.bands == [2, 3, 4] and len(settings.imagery.limits) == 3
    assert settings.imagery.ground_resolution == pytest.approx(0.5, 1e-3)
    assert Detector.load(out / "model.onnx").settings == settings
    assert "Precision against recall" in (out / "report.html").read_text()
    assert "holds a finished model" in o2dnet(*command, fails=True).err

    assert Config.fromfile(out / "config.py").train_cfg.max_iters >= 1
    shorter = ("--cfg-options", "train_cfg.max_iters=3")
    subprocess.run(
        ["mim", "train", "mmrotate", out / "config.py", *shorter], cwd=tmp_path, check=True
    )
    assert (
        Detector.load(tmp_path / "work_dirs/config/iter_3.pth").settings.imagery == settings.imagery
    )


def test_a_test_split_is_never_read(o2dnet, tmp_path):
    files = {
        "train/a.png": (64, 64),
        "train/a.txt": "9 9 40 9 40 20 9 20 ship",
        "test/b.png": "",
        "test/b.txt": "0 0 broken",
    }
    out = tmp_path / "out"
    options = ("--minutes", 0.01, "--model", "mobilenet", "--no-pretrained")
    o2dnet("train", write_files(tmp_path / "set", files), "--out", out, *options)
    assert Detector.load(out / "model.pth").classes == ("ship",)


def test_two_cpu_processes_train_and_score_as_one_does(demo, tmp_path):
    def run(*command):
        options = [
            f"{split}_dataloader.dataset.data_root={demo.scenes}" for split in ("train", "test")
        ]
        options += ["train_cfg.max_iters=3", "test_dataloader.dataset.indices=7"]
        done = subprocess.run(
            [*command, "--work-dir", tmp_path, "--cfg-options", *options],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return re.findall(r"dota/map\w+: [\d.]+", done.stdout)

    two = [
        "torchrun",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        ROOT / "tools/torchrun_cpu.py",
    ]
    config = CONFIGS / "o2dnet_demo.py"
    run(*two, "train", config)
    assert Detector.load(tmp_path / "iter_3.pth").classes == ("car", "barge", "roof")
    together = run(*two, "test", config, demo.model)
    assert len(together) == 4
    assert together == run("mim", "test", "mmrotate", config, "--checkpoint", demo.model)


def test_analysis_matches_hand_worked_values():
    boxes = [(50 * n, 0, 20, 10, 0) for n in range(4)] + [(500, 0, 200, 20, 0)]
    truth = {"a": labels_of(*boxes[:3], boxes[4], labels=[0, 0, 1, 0])}
    found = detections_of(
        *boxes[:4], boxes[1], labels=[0, 0, 0, 1, 0], scores=[0.9, 0.6, 0.8, 0.7, 0.2]
    )
    analysis = analyse(truth, {"a": found}, ["ship", "boat"])
    assert analysis.min_score == pytest.approx(0.4)  # F1 is 2/5 after one detection, 1/2 after four
    # Ship's own best is halfway from 0.6 to 0.2, and boat has no hit.
    assert analysis.class_min_scores == pytest.approx([0.4, 0.4])
    assert analysis.confusion.tolist() == [[2, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert [(band.objects, band.ap50) for band in analysis.by_elongation if band.low >= 4] == [
        (0, None),
        (1, 0),
    ]
    assert [alarm.score for alarm in analysis.false_alarms] == [0.8, 0.7]
    assert [miss.corners.mean(0)[0] for miss in analysis.misses] == [500, 100]


def test_each_class_gets_the_threshold_of_its_own_best_f1():
    boxes = [(50 * n, 0, 20, 10, 0) for n in range(40)]
    truth = {"a": labels_of(*boxes[:20], labels=[0, 1] * 10)}
    found = detections_of(*boxes, labels=[0, 1] * 20, scores=[0.9, 0.3] * 10 + [0.7, 0.1] * 10)
    analysis = analyse(truth, {"a": found}, ["ship", "boat"])
    assert analysis.class_min_scores == pytest.approx([0.8, 0.2])
    assert analysis.confusion.tolist() == [[10, 0, 0], [0, 10, 0], [0, 0, 0]]


def test_detections_are_held_to_their_own_class_threshold_unless_one_is_given():
    stored = Detector.load(STORED / "format_2/model.onnx").settings
    settings = replace(stored, min_score=0.5, class_min_scores=(0.8, 0.2, 0.5))
    found = detections_of(*[(0, 0, 9, 9, 0)] * 3, labels=[0, 1, 0], scores=[0.7, 0.3, 0.9])
    assert settings.confident(found).scores.tolist() == [0.3, 0.9]
    assert settings.confident(found, 0.6).scores.tolist() == [0.7, 0.9]


def write_sizes_set(root, split, count, seed, names=("car", "court", "field")):
    """Objects of about 20, 110 and 600 px, each class in a colour of its own."""
    rng = np.random.default_rng(seed)
    for index in range(count):
        pixels = (
            rng.normal(90, 8, (48, 48, 1)).astype(np.uint8).repeat(16, 0).repeat(16, 1).repeat(3, 2)
        )
        kinds = [2] if index % 3 == 0 else [1] * 2 + [0] * 6
        places = rng.permutation([(x, y) for x in (130, 384, 640) for y in (130, 384, 640)])
        boxes = [
            (
                *((384, 384) if kind == 2 else place) + rng.uniform(-30, 30, 2),
                *(20, 110, 600)[kind] * np.array([1, 0.55]) * rng.uniform(0.9, 1.1),
                rng.uniform(0, 180),
            )
            for kind, place in zip(kinds, places)
        ]
        labels = labels_of(*boxes, labels=kinds)
        for corners, kind in zip(labels.corners, kinds):
            cv2.fillConvexPoly(
                pixels, corners.round().astype(np.int32), np.roll([230, 40, 40], kind).tolist()
            )
        write_image(root / split / f"{split}{index}.png", pixels)
        write_dota(root / split / f"{split}{index}.txt", labels, names)
    return root


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    root = tmp_path_factory.mktemp("sizes")
    write_sizes_set(root / "set", "train", 12, 0), write_sizes_set(root / "set", "val", 9, 1)
    command = "o2dnet train set --out out --steps 200 --no-pretrained"
    done = subprocess.run(command.split(), cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(data=root / "set", out=root / "out", said=done.stdout + done.stderr)


def class_aps(o2dnet, model, data, out):
    o2dnet("detect", model, data / "val", "--out", out, "--format", "task1")
    rows = o2dnet("score", data, out, "--json").json["per_class"]
    return {name: row["ap50_area"] for name, row in rows.items()}


def test_classes_of_very_different_sizes_are_learned_and_score_gives_trains_figures(
    o2dnet, sizes, tmp_path
):
    aps = class_aps(o2dnet, sizes.out / "model.onnx", sizes.data, tmp_path)
    assert len(aps) == 3 and min(aps.values()) > 0.7
    for name, ap in aps.items():
        assert re.search(rf"^{name} +\d+ +[\d,]+ +[\d.]+ +{ap:.4f}", sizes.said, re.M)
    assert "field: has few training objects, 4" in sizes.said
    settings = Detector.load(sizes.out / "model.onnx").settings
    assert len(settings.levels) == 3 and len({*settings.class_min_scores}) == 3


def test_mim_test_looks_at_every_level_too(o2dnet, sizes, tmp_path):
    config = Config.fromfile(sizes.out / "config.py")
    config.update(load_from=str(sizes.out / "model.pth"), work_dir=str(tmp_path), log_level="ERROR")
    ours = class_aps(o2dnet, sizes.out / "model.onnx", sizes.data, tmp_path / "found")
    assert RUNNERS.build(config).test()["dota/map_area"] == pytest.approx(
        np.mean([*ours.values()]), abs=0.02
    )
    config.model.neck.out_channels = 32
    with pytest.raises(InputError, match="does not fit this config's network, at neck"):
        RUNNERS.build(config).test()


def test_fine_tuning_keeps_each_class_by_its_name_and_takes_the_steps_asked_for(
    o2dnet, sizes, tmp_path
):
    boats = write_sizes_set(tmp_path / "boats", "train", 3, 2, names=("boat", "Court", "FIELD"))
    out, only = tmp_path / "out", "field,boat,car,court"
    options = ("--only", only, "--model", sizes.out / "model.pth", "--steps", 1)
    o2dnet("train", sizes.data, boats, "--out", out, *options)
    assert Detector.load(out / "model.onnx").classes == ("field", "boat", "car", "court")
    assert min(class_aps(o2dnet, out / "model.onnx", sizes.data, tmp_path / "found").values()) > 0.7
    assert Config.fromfile(out / "config.py").train_cfg.max_iters == 1


@pytest.mark.parametrize("orient", [False, True])
def test_horizontal_labels_give_horizontal_boxes_unless_asked(o2dnet, sizes, tmp_path, orient):
    for sample in read_labelled_set(sizes.data).splits["train"]:
        hulls = replace(
            sample.labels, corners=hboxes_to_corners(corners_to_hboxes(sample.labels.corners))
        )
        write_dota(tmp_path / f"set/{sample.name}.txt", hulls, ("car", "court", "field"))
        shutil.copy(sample.image, tmp_path / "set")
    options = ("--model", sizes.out / "model.pth", "--steps", 1, *["--orient"] * orient)
    said = o2dnet("train", tmp_path / "set", "--out", tmp_path / "out", *options).err
    assert ("--orient learns" in said) != orient
    assert ("scored by its hull" in (tmp_path / "out/report.html").read_text()) == orient
    for name in ("model.onnx", "model.pth"):
        found = Detector.load(tmp_path / "out" / name).detect(
            sizes.data / "val/val1.png", min_score=0.2
        )
        assert len(found) >= 5 and is_horizontal(found.corners).all() != orient


def test_two_processes_with_unequal_batches_repeat_exactly(o2dnet, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "usable_processes", lambda: 2)
    write_generated_set(tmp_path / "set", {"train": 4, "val": 1})
    for out in "ab":
        o2dnet("train", tmp_path / "set", "--out", tmp_path / out, "--steps", 4, "--no-pretrained")
    assert Config.fromfile(tmp_path / "a/config.py").custom_hooks[0].extra == 1
    one, other = (read_checkpoint(tmp_path / out / "model.pth")["state_dict"] for out in "ab")
    assert all(one[name].equal(other[name]) for name in one)
