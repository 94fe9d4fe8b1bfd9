import itertools

import numpy as np
import pytest
import shapely
import torch
from helpers import corners_of
from hypothesis import given
from hypothesis import strategies as st

from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.core.overlap import find_overlaps, paired_iou, shared_area
from o2dnet_mmrotate.core.quads import area, contains, is_crossed, rboxes_to_corners, uncross
from o2dnet_mmrotate.core.windows import labels_in_window

seeds = st.integers(0, 2**31)


def paper_endpoints(corners):
    lines = MiddleLines.from_corners(uncross(corners))
    return lines.in_paper_order(lines.is_upright).endpoints


def test_endpoints_are_right_left_top_bottom():
    box = np.array([[[0.0, 0], [40, 0], [40, 10], [0, 10]]])
    assert paper_endpoints(box).tolist() == [[[40, 5], [0, 5], [20, 0], [20, 10]]]


def test_line_one_is_horizontal_when_upright_and_otherwise_the_longer():
    ends = paper_endpoints(corners_of((0, 0, 40, 10, 90), (0, 0, 40, 10, 80)))
    assert np.linalg.norm(ends[:, 0], axis=1) == pytest.approx([5, 20])


@pytest.mark.parametrize(
    ("degrees", "upright"),
    [(87.9, False), (88.1, True), (91.9, True), (92.1, False), (-1.9, True), (2.1, False)],
)
def test_branch_one_takes_boxes_within_two_degrees_of_upright(degrees, upright):
    assert MiddleLines.from_corners(corners_of((5, 5, 40, 10, degrees))).is_upright[0] == upright


@pytest.mark.parametrize("box", [(9, 7, 40, 10, 30), (9, 7, 20, 20, 45), (9, 7, 20, 20, 0)])
def test_all_24_corner_orders_give_the_same_lines(box):
    orders = corners_of(box)[0][list(itertools.permutations(range(4)))]
    ends = paper_endpoints(orders)
    np.testing.assert_allclose(ends, ends[:1].repeat(24, 0), atol=1e-9)


def test_a_concave_outline_is_left_as_drawn():
    dart = np.array([[[0.0, 0], [10, 0], [3, 3], [0, 10]]])
    assert not is_crossed(dart)[0]
    assert (uncross(dart) == dart).all()


@given(seeds)
def test_rotated_boxes_survive_middle_lines_in_numpy_and_torch(seed):
    boxes = np.random.default_rng(seed).uniform([0, 0, 21, 1, -1.5], [99, 99, 900, 20, 1.5], (9, 5))
    for given_boxes in (boxes, torch.from_numpy(boxes)):
        back = MiddleLines.from_corners(rboxes_to_corners(given_boxes)).to_rboxes()
        np.testing.assert_allclose(back, boxes, atol=1e-9)


def test_overlap_of_parallelograms_that_mmcv_scores_as_zero():
    one = np.array([0.0, 0, 100, 0, 105, 20, 5, 20]).reshape(1, 4, 2)
    other = np.array([2.0, 1, 98, 1, 103, 19, 7, 19]).reshape(1, 4, 2)
    assert paired_iou(one, other)[0] == pytest.approx(96 * 18 / 2000)


@given(seeds, st.booleans())
def test_shared_area_equals_shapelys_for_any_simple_quadrilaterals(seed, on_a_grid):
    points = np.random.default_rng(seed).uniform(0, 6, (2, 200, 4, 2))
    # Whole numbers give shared, upright and collinear edges.
    one, other = (uncross(part.round() if on_a_grid else part) + 5000 for part in points)
    valid = shapely.is_valid(shapely.polygons(one)) & shapely.is_valid(shapely.polygons(other))
    one, other = one[valid], other[valid]
    expected = shapely.area(shapely.intersection(shapely.polygons(one), shapely.polygons(other)))
    np.testing.assert_allclose(shared_area(one, other), expected, atol=1e-8)


@given(seeds)
def test_contains_equals_shapelys(seed):
    rng = np.random.default_rng(seed)
    corners, points = uncross(rng.uniform(0, 6, (200, 4, 2))), rng.uniform(0, 6, (200, 2))
    expected = shapely.contains_xy(shapely.polygons(corners), points)
    assert (contains(corners, points) == expected).all()


def test_overlaps_of_nothing_are_empty():
    assert len(find_overlaps(corners_of(), corners_of((0, 0, 4, 4, 0))).iou) == 0


def test_a_window_keeps_trims_ignores_or_drops_by_what_shows():
    corners = corners_of(*[(x, 50, 40, 10, 0) for x in (81, 100, 115, 121)])
    shown, shows, ignored = labels_in_window(corners, np.array([0.0, 0, 100, 100]))
    assert shows.tolist() == [True, True, True, False]
    assert ignored[:3].tolist() == [False, False, True]
    assert area(shown[:3]) == pytest.approx([400, 200, 50])
