import numpy as np
import pytest
from helpers import CONFIGS, STORED, write_files

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.workflows.explain import PANEL


def panels(path):
    """The first row's three."""
    sheet = read_image(path).astype(int)
    return [sheet[18 : 18 + PANEL, 2 + n * (PANEL + 4) :][:, :PANEL] for n in range(3)]


@pytest.mark.parametrize("name", ["model.onnx", "model.pth"])
def test_a_models_votes_and_lines_are_drawn_on_its_objects(o2dnet, tmp_path, name):
    model, scene = STORED / "format_1" / name, STORED / "format_1/scene.png"
    o2dnet("explain", model, scene, "--out", tmp_path / "a.png")
    _, votes, lines = panels(tmp_path / "a.png")
    centres = Detector.load(model).detect(scene).rboxes[:, :2] * PANEL / len(read_image(scene))
    assert len(centres) > 5
    for x, y in centres.astype(int):
        for panel in (votes, lines):
            assert panel[y - 3 : y + 4, x - 3 : x + 4].min(axis=2).max() > 200


def test_a_configs_drift_region_is_drawn_where_its_assigner_puts_it(o2dnet, tmp_path):
    data = write_files(
        tmp_path / "set", {"a.png": (160, 160), "a.txt": "20 40 100 40 100 80 20 80 ship"}
    )
    config = tmp_path / "config.py"
    config.write_text(
        f"_base_ = {str(CONFIGS / 'o2dnet_hg104_icdar2015.py')!r}\n"
        "model = dict(backbone=dict(stage_channels=[8] * 6, stage_blocks=[1] * 6))"
    )
    o2dnet("explain", config, data / "a.png", "--data", data, "--out", tmp_path / "a.png")
    rows, columns = np.nonzero(panels(tmp_path / "a.png")[0].max(axis=2) > 200)
    # A disc of 16 px round (60, 60), drawn 4 times as large: 52 cells of 16 px.
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx((240, 240), abs=1)
    assert len(rows) == 52 * 16**2
    said = o2dnet("explain", config, data / "a.png", "--out", tmp_path / "b.png", fails=True)
    assert "a config with --data" in said.err
