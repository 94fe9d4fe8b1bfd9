"""What a release wrote opens, whole. Never rewrite a folder of tests/stored; add one."""

import csv
import shutil

import numpy as np
import pytest
from helpers import STORED

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.runtime.settings import FORMAT_VERSION
from o2dnet_mmrotate.scenes.tile_results import load_tiled_scenes

pytestmark = pytest.mark.parametrize(
    "stored", [STORED / f"format_{version}" for version in range(1, FORMAT_VERSION + 1)]
)


def assert_as_then(found, stored):
    _, *rows = csv.reader((stored / "expected.csv").read_text().splitlines())
    numbers = np.array([row[1:] for row in rows], dtype=float)
    assert found.names.tolist() == [row[0] for row in rows] and len(rows) > 5
    np.testing.assert_allclose(found.scores, numbers[:, 0], atol=1e-3)
    np.testing.assert_allclose(found.corners.reshape(-1, 8), numbers[:, 1:], atol=0.05)


@pytest.mark.parametrize("name", ["model.pth", "model.onnx"])
def test_a_model_finds_what_it_found_then(stored, name):
    assert_as_then(Detector.load(stored / name, device="cpu").detect(stored / "scene.png"), stored)


def test_a_checkpoint_still_exports(o2dnet, stored, tmp_path):
    o2dnet("export", stored / "model.pth", "--out", tmp_path / "new.onnx")
    assert_as_then(Detector.load(tmp_path / "new.onnx").detect(stored / "scene.png"), stored)


def test_saved_tile_results_stitch(stored):
    found = load_tiled_scenes(stored / "scene.tiles.npz")["scene"].stitched()
    assert_as_then(Detector.load(stored / "model.onnx").settings.confident(found), stored)


def test_prepared_tiles_are_read_and_can_be_added_to(o2dnet, stored, tmp_path):
    tiles = shutil.copytree(stored / "tiles", tmp_path / "tiles")
    (sample,) = read_labelled_set(tiles).splits["train"]
    assert sample.labels.labels.tolist() == [0] * 6 + [2]
    (tmp_path / "raw").mkdir()
    shutil.copy(stored / "scene.png", tmp_path / "raw/train000.png")
    shutil.copy(tiles / "train/scene_labels/train000.txt", tmp_path / "raw")
    assert "1 scenes" in o2dnet("prepare", tmp_path / "raw", "--out", tiles, "--size", 128).out
