import re
import subprocess

import numpy as np
import pytest
import torch
from helpers import (
    CONFIGS,
    ROOT,
    detections_of,
    labels_of,
    write_files,
    write_geotiff,
    write_polygons,
)
from mmengine.config import Config

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.formats.records import Sample
from o2dnet_mmrotate.rasters.raster import Imagery, Raster
from o2dnet_mmrotate.scoring.analysis import analyse, label_offset
from o2dnet_mmrotate.workflows.synthetic import generate_scene
from o2dnet_mmrotate.workflows.training.blocks import cut_blocks, cut_validation
from o2dnet_mmrotate.workflows.training.plan import choose_scale


@pytest.mark.parametrize(
    ("width", "length", "least", "most"),
    [(5, 10, 1.4, 2), (100, 800, 0.1, 0.25), (12, 33, 0.7, 0.9)],
)
def test_the_scale_brings_objects_to_a_size_that_the_network_can_learn(width, length, least, most):
    assert least <= choose_scale(np.full(9, width), np.full(9, length)) <= most


def test_validation_shares_no_ground_with_overlapping_tiles_of_one_scene(tmp_path):
    names = [f"scene__1__{x}___0" for x in range(0, 1200, 60)]
    write_files(tmp_path, {f"{name}.png": (100, 100) for name in names})
    samples = [
        Sample(name, tmp_path / f"{name}.png", labels_of((50, 50, 9, 9, 0))) for name in names
    ]
    train, val = (
        [int(block.sample.name.split("__")[2]) for block in part]
        for part in cut_validation(cut_blocks(samples, Imagery(), 512))
    )
    assert len(val) == 2 and len(train) >= 14
    assert np.abs(np.subtract.outer(train, val)).min() >= 100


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
    start, earlier = (
        torch.load(path, weights_only=True)["state_dict"]
        for path in (out / "start.pth", demo.model)
    )
    assert {key.split(".")[1] for key in earlier.keys() - start.keys()} == {"heatmaps"}
    assert "holds a finished model" in o2dnet(*command, fails=True).err

    assert Config.fromfile(out / "config.py").train_cfg.max_iters >= 2
    rerun = [
        "mim",
        "train",
        "mmrotate",
        out / "config.py",
        "--cfg-options",
        "train_cfg.max_iters=3",
    ]
    subprocess.run(rerun, cwd=tmp_path, check=True)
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
    o2dnet(
        "train",
        write_files(tmp_path / "set", files),
        "--out",
        out,
        "--minutes",
        0.01,
        "--model",
        "mobilenet",
        "--no-pretrained",
    )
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
    assert analysis.confusion.tolist() == [[2, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert [(band.objects, band.ap50) for band in analysis.by_elongation if band.low >= 4] == [
        (0, None),
        (1, 0),
    ]
    assert [alarm.score for alarm in analysis.false_alarms] == [0.8, 0.7]
    assert [miss.corners.mean(0)[0] for miss in analysis.misses] == [500, 100]


def test_only_a_real_offset_of_the_labels_is_learned():
    boxes = [(50 * n, 0, 20, 10, 0) for n in range(100)]
    found = detections_of(*boxes)
    noise = np.random.default_rng(0).normal([0.8, 0], 0.4, (100, 1, 2))
    offset = label_offset(
        {"a": labels_of(*boxes)}, {"a": found.with_corners(found.corners + noise)}
    )
    assert offset.tolist() == [pytest.approx(-0.8, abs=0.15), 0]
