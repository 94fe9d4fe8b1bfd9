import numpy as np
import pytest
from helpers import labels_of
from hypothesis import given
from hypothesis import strategies as st

from o2dnet_mmrotate.core.decoding import Votes, decode_peaks, decode_plain, decode_uphill
from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.runtime.ceiling import Encoding, recovered
from o2dnet_mmrotate.runtime.settings import ResizeRule
from o2dnet_mmrotate.workflows.synthetic import generate_scene

WIDE = [[4, 0], [-4, 0], [0, -2], [0, 2]]


def votes_in_a_row(scores, offsets):
    xy = np.array([[x, 0] for x in range(len(scores))])
    return Votes(np.zeros(len(scores), int), xy, np.array(scores), np.array(offsets, float))


def test_votes_are_averaged_by_score_to_the_fourth_in_any_endpoint_order():
    longer = np.array([[0, 2], [0, -2], [-21, 0], [21, 0]]) - (1, 0)
    found = decode_uphill(votes_in_a_row([0.8, 0.4], [WIDE, longer]))
    # Weights 16 and 1: (16 · 4 + 21) / 17 = 5.
    assert found.lines.to_rboxes() == pytest.approx(np.array([[0.5, 0.5, 10, 4, 0]]))
    assert found.scores.tolist() == [0.8]


def test_two_peaks_that_vote_for_one_centre_are_joined():
    offsets = [np.array(WIDE) - (x, 0) for x in (-1, 0, 1)]
    assert len(decode_uphill(votes_in_a_row([0.9, 0.5, 0.8], offsets)).scores) == 1


def test_cells_do_not_touch_across_the_ends_of_rows_or_across_classes():
    xy = np.array([[3, 0], [0, 1], [0, 0]])
    votes = Votes(np.array([0, 0, 1]), xy, np.ones(3), np.array([WIDE] * 3, float) * 9)
    assert len(decode_plain(votes).scores) == 3


def test_the_papers_decoder_reads_a_region_at_its_centre():
    found = decode_plain(votes_in_a_row([0.9, 0.5, 0.4], [WIDE] * 3))
    assert found.lines.centre.tolist() == [[1.5, 0.5]]


def test_the_papers_decoder_fuses_moored_boats():
    boats = labels_of(*[(100, 100 + 12 * row, 40, 10, 0) for row in range(20)])
    assert recovered(boats, (400, 400), Encoding()) == (20, 20)
    assert recovered(boats, (400, 400), Encoding(decode=decode_plain))[0] < 15


def test_centernet_keeps_the_best_peaks():
    votes = votes_in_a_row([0.5, 0.4, 0.9, 0.2, 0.7], [WIDE] * 5)
    assert decode_peaks(votes, limit=2).scores.tolist() == [0.9, 0.7]


@pytest.mark.parametrize("decode", [decode_uphill, decode_plain])
def test_no_cells_give_no_objects(decode):
    nothing = Votes(np.empty(0, int), np.empty((0, 2), int), np.empty(0), np.empty((0, 4, 2)))
    lines = decode(nothing).lines
    assert isinstance(lines, MiddleLines)
    assert lines.corners.shape == (0, 4, 2)


@given(st.integers(0, 2**31), st.sampled_from([4, 8]), st.sampled_from([0.0, 0.3]))
def test_generated_scenes_come_back_from_perfect_maps(seed, stride, stretch):
    _, labels = generate_scene(np.random.default_rng(seed))
    encoding = Encoding(ResizeRule(), stride=stride, stretch=stretch)
    assert recovered(labels, (256, 256), encoding) == (len(labels), len(labels))


SMALL = Encoding(ResizeRule(), stride=8, stretch=0.3, nearest_wins=True, hulls=True)
OVERLAPPING = {
    "ships that cross": [(100, 100, 120, 20, 30), (100, 100, 100, 18, 110)],
    "equal ships that cross": [(100, 100, 120, 20, 45), (100, 100, 120, 20, 135)],
    "hulls of lorries parked at 45°": [(50 + 9 * n, 200 - 9 * n, 64, 64, 0) for n in range(15)],
    "two centres in one cell": [(97, 97, 9, 5, 0), (102, 102, 9, 5, 0)],
    "a boat on a ship's deck": [(100, 100, 150, 40, 10), (102, 100, 30, 10, 10)],
}


@pytest.mark.parametrize("encoding", [Encoding(), SMALL], ids=["flagship", "small"])
@pytest.mark.parametrize("scene", OVERLAPPING)
def test_overlapping_objects_of_one_class_all_come_back(scene, encoding):
    labels = labels_of(*OVERLAPPING[scene])
    assert recovered(labels, (256, 256), encoding) == (len(labels), len(labels))


def test_unsure_cells_that_differ_are_still_one_object():
    offsets = [WIDE, np.array(WIDE) * 1.3 - (1, 0)]
    assert len(decode_uphill(votes_in_a_row([0.6, 0.5], offsets)).scores) == 1
    assert len(decode_uphill(votes_in_a_row([1.0, 0.99], offsets)).scores) == 2
