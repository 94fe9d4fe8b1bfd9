import numpy as np
import pytest
from helpers import detections_of

from o2dnet_mmrotate.core.levels import Levels
from o2dnet_mmrotate.scenes.pyramid import join_levels
from o2dnet_mmrotate.scenes.tile_results import TiledScene, load_tiled_scenes, save_tiled_scenes
from o2dnet_mmrotate.scenes.tiling import Tile

LEVELS = Levels((1, 1 / 3))


def test_each_level_keeps_its_own_sizes_and_they_share_the_say_at_the_handover():
    small, large = (20, 20, 20, 20, 0), (900, 900, 300, 300, 0)
    fine = detections_of(small, (300, 300, 96, 96, 0), large, scores=[0.9, 0.6, 0.99])
    coarse = detections_of(small, (304, 300, 96, 96, 0), large, scores=[0.99, 0.2, 0.7])
    found = join_levels([fine, coarse], LEVELS, 1.0)
    assert found.scores == pytest.approx([0.9, 0.7, 0.4])
    assert found.rboxes[:, 0] == pytest.approx([20, 900, 301])


def test_saved_tiles_keep_their_levels(tmp_path):
    tiles = [Tile(0, 0, 600, 600), Tile(0, 0, 200, 200, 1 / 3)]
    parts = [detections_of((300, 300, 300, 300, 0)), detections_of((100, 100, 90, 90, 0))]
    scene = TiledScene(tiles, parts, levels=LEVELS, tile_levels=[0, 1])
    save_tiled_scenes(tmp_path / "a.npz", {"a": scene})
    found = load_tiled_scenes(tmp_path / "a.npz")["a"].stitched()
    np.testing.assert_allclose(found.rboxes[:, :4], [[300, 300, 270, 270]])
