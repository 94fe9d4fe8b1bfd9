import numpy as np
import pytest
from helpers import detections_of, labels_of
from hypothesis import given
from hypothesis import strategies as st

from o2dnet_mmrotate.core.objects import CUT, Detections
from o2dnet_mmrotate.core.windows import trimmed, visible_share
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.scenes.stitching import stitch
from o2dnet_mmrotate.scenes.tiling import Tile, scene_of, tile_grid
from o2dnet_mmrotate.scoring.dota import best_overlap
from o2dnet_mmrotate.workflows.synthetic import generate_scene


def through_tiles(labels, size_wh, size=800, overlap=200, scales=(1.0,)):
    """A perfect detector that sees only its tile, and is surest of its fragments."""
    tiles = [tile for scale in scales for tile in tile_grid(size_wh, size, overlap, scale)]
    parts = []
    for tile in tiles:
        seen = tile.labels_from(labels, size_wh)
        window = np.array([0.0, 0, tile.width, tile.height])
        cut, corners = visible_share(seen.corners, window) < 1, seen.corners.copy()
        if cut.any():
            corners[cut] = trimmed(corners[cut], window)
        parts.append(Detections((), corners, seen.labels, np.where(cut, 0.99, 0.6)))
    return stitch(tiles, parts)


def assert_once_and_whole(labels, found, least_iou=0.999):
    iou, target = best_overlap(found, labels)
    assert sorted(target) == list(range(len(labels)))
    assert iou.min() > least_iou


CASES = {
    "a ship across a seam, a boat alongside": [(770, 300, 300, 40, 0), (780, 328, 30, 12, 0)],
    "a centre exactly on a seam": [(800, 300, 40, 10, 30), (600, 500, 40, 10, 0)],
    "a four-tile corner": [(800, 800, 60, 20, 45), (700, 700, 60, 20, 10), (600, 600, 9, 9, 0)],
    "labels that overlap each other": [(700, 300, 60, 20, 0), (703, 302, 60, 20, 0)],
    "a ship in no one tile": [(700, 300, 300, 40, 0), (720, 328, 30, 12, 0)],
    "a bridge over four tiles": [(700, 700, 1200, 30, 40)],
    "a field in no one tile": [(700, 700, 500, 450, 20)],
}


@pytest.mark.parametrize("scales", [(1.0,), (0.5, 1.0, 1.5)])
@pytest.mark.parametrize("case", CASES)
def test_each_object_comes_back_once_and_whole(case, scales):
    labels = labels_of(*CASES[case])
    assert_once_and_whole(labels, through_tiles(labels, (1400, 1400), scales=scales))


def test_the_whole_view_gives_the_box_and_the_score():
    tiles = tile_grid((1400, 800), 800, 200)
    fragment, whole = (
        detections_of((712, 300, 174, 44, 2), scores=0.99),
        detections_of((170, 300, 300, 40, 0), scores=0.6),
    )
    found = stitch(tiles, [fragment, whole])
    assert found.rboxes == pytest.approx(np.array([[770, 300, 300, 40, 0]]))
    assert found.scores.tolist() == [0.6]


def test_one_tiles_detections_never_remove_each_other():
    twins = detections_of((700, 300, 40, 10, 0), (700, 300, 40, 10, 0))
    assert len(stitch(tile_grid((1400, 800), 800, 200), [twins, detections_of()])) == 2


def test_a_fragment_that_the_next_tile_saw_to_be_nothing_is_dropped():
    fragment = detections_of((795, 300, 10, 10, 0))
    assert len(stitch(tile_grid((1400, 800), 800, 200), [fragment, detections_of()])) == 0


def test_an_object_on_the_scenes_own_edge_is_no_fragment():
    on_edge = detections_of((700, 3, 40, 10, 0))
    assert len(stitch(tile_grid((1400, 800), 800, 200), [on_edge, detections_of()])) == 1


@given(st.integers(0, 2**31))
def test_generated_scenes_survive_small_tiles(seed):
    _, labels = generate_scene(np.random.default_rng(seed), 400)
    assert_once_and_whole(labels, through_tiles(labels, (400, 400), size=160, overlap=40), 0.9)


def test_real_scenes_survive_tiles(real_data):
    for sample in read_labelled_set(real_data / "dota-scenes").samples():
        if len(sample.labels):
            size_wh = tuple(sample.labels.corners.max(axis=(0, 1)).astype(int) + 1)
            assert_once_and_whole(sample.labels, through_tiles(sample.labels, size_wh), 0.5)


def test_the_last_tile_ends_on_the_edge_and_a_small_scene_is_one_tile():
    assert [tile.x for tile in tile_grid((1500, 500), 800, 200)] == [0, 600, 700]
    assert tile_grid((800, 500), 800, 200) == [Tile(0, 0, 800, 500)]


def test_an_object_cut_by_a_tile_is_marked_and_never_dropped():
    labels = labels_of((100, 100, 40, 10, 0), (819, 100, 40, 10, 0), (0, 100, 40, 10, 0))
    assert Tile(0, 0, 800, 800).labels_from(labels, (1400, 800)).difficulty.tolist() == [0, CUT, 0]


@pytest.mark.parametrize(
    ("name", "scene", "window"),
    [
        ("a__b c.1__0.5__600___0", "a__b c.1", [1200, 0, 1400, 200]),
        ("P1__1024__824___0", "P1", [824, 0, 924, 100]),
        ("a__b", "a__b", [0, 0, 100, 100]),
    ],
)
def test_tile_names_give_scene_and_place(name, scene, window):
    assert (scene_of(name), Tile.from_name(name, (100, 100)).window.tolist()) == (scene, window)


@pytest.mark.parametrize("short", [0, 3, 6, 12])
@pytest.mark.parametrize("angle", [0, 20])
def test_pieces_that_end_short_of_the_seam_are_joined(short, angle):
    tiles, labels = tile_grid((2000, 800), 800, 200), labels_of((1000, 400, 1500, 40, angle))
    parts = []
    for tile in tiles:
        piece = trimmed(labels.corners, tile.window + np.array([short, 0, -short, 0]))
        parts.append(Detections((), piece - (tile.x, 0), labels.labels, np.ones(1)))
    assert_once_and_whole(labels, stitch(tiles, parts), 0.95)


def test_pieces_of_a_horizontal_box_give_a_horizontal_box():
    pieces = [detections_of((550, 200, 500, 60, 0)), detections_of((250, 220, 500, 60, 0))]
    found = stitch(tile_grid((1400, 800), 800, 200), pieces)
    assert found.rboxes == pytest.approx(np.array([[700, 210, 800, 80, 0]]))
