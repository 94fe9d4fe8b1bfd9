"""Horizontal labels as hulls, the label offset, and the second read's hard cells."""

import numpy as np
import pytest
import torch
from helpers import corners_of
from mmengine.structures import InstanceData

from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.core.overlap import paired_iou
from o2dnet_mmrotate.plugin.models.criterion import (
    Truth,
    hardest_background,
    object_weights,
    overlap,
)
from o2dnet_mmrotate.plugin.models.head import MiddleLineHead
from o2dnet_mmrotate.plugin.models.hulls import Hulls
from o2dnet_mmrotate.plugin.models.line_loss import LineLoss, rectangle

FIRST, ORIENTED = torch.zeros(1, dtype=torch.long), torch.tensor(False)


def ends(*rboxes):
    return torch.tensor(MiddleLines.from_corners(corners_of(*rboxes)).endpoints).float()


def sides(offsets):
    return MiddleLines.from_endpoints(offsets).lengths[0].tolist()


def hull_sides(hulls, box, horizontal=False):
    return sides(hulls.along(box, FIRST, torch.eye(2)[None], horizontal=torch.tensor(horizontal)))


def targets_of(*rboxes, labels=0, **fields):
    head = MiddleLineHead(num_classes=2, in_channels=1, num_branches=1, assigner=dict(radius=0))
    boxes = torch.tensor(corners_of(*rboxes)).reshape(-1, 8)
    labels = torch.zeros(len(boxes), dtype=torch.long) + torch.tensor(labels)
    grid = head.grid_of(torch.zeros(1, 1, 2, 16, 16))
    return head.assigner.assign(grid, [InstanceData(bboxes=boxes, labels=labels, **fields)])


def test_a_rectangles_hull_turns_with_it_and_a_discs_does_not():
    hulls, box = Hulls(1, learn=True), ends((0, 0, 10, 10, 30))
    hulls.logits.data.fill_(-20)
    assert hull_sides(hulls, box) == pytest.approx([13.66] * 2, 1e-3)
    assert torch.equal(hulls.as_output(box, FIRST, horizontal=False), box)
    hulls.logits.data.fill_(20)
    assert hull_sides(hulls, box) == pytest.approx([10, 10], 1e-3)
    upright = hulls.as_output(box, FIRST, horizontal=False)
    torch.testing.assert_close(upright.abs(), ends((0, 0, 10, 10, 0)).abs(), atol=1e-2, rtol=0)
    long = ends((0, 0, 30, 10, 30))
    assert torch.equal(hulls.as_output(long, FIRST, horizontal=False), long)


def test_a_long_object_is_an_ellipse_only_where_the_model_gives_its_hull():
    hulls, long = Hulls(1, learn=True), ends((0, 0, 40, 30 / 4, 45))
    hulls.logits.data.fill_(20)
    assert hull_sides(hulls, long) == pytest.approx([47.5 / 2**0.5] * 2, 1e-3)
    given = sides(hulls.as_output(long, FIRST, horizontal=True))
    assert hull_sides(hulls, long, True) + given == pytest.approx([28.78] * 4, 1e-3)


@pytest.mark.parametrize("disc", [False, True])
def test_hulls_at_many_angles_give_the_object_itself_and_its_roundness(disc):
    angles = np.arange(0, 90, 7.5)
    cos, sin = (abs(of(np.radians(angles - 25))) for of in (np.cos, np.sin))
    sizes = (
        np.full((12, 2), 8) if disc else np.column_stack([12 * cos + 3 * sin, 12 * sin + 3 * cos])
    )
    labels = ends(*[(0, 0, *size, angle) for size, angle in zip(sizes, angles)])
    truth = Truth(labels, FIRST.repeat(12), torch.ones(12, dtype=torch.bool))
    guess, hulls = ends((1, 0, 6, 5, 0)).requires_grad_(), Hulls(1, learn=True)
    loss = LineLoss(gaussian_weight=12, order_free=True)
    optimiser = torch.optim.Adam([guess, hulls.logits], 0.1)
    for step in range(300):
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
        offsets = guess.expand(12, 4, 2)
        optimiser.zero_grad()
        (
            sum(loss(truth.hulled(offsets, hulls, ORIENTED), labels).values())
            + rectangle(offsets).sum()
        ).backward()
        optimiser.step()
    found = hulls.as_output(guess.detach(), FIRST, horizontal=False)
    assert overlap(found, ends((0, 0, 8, 8, 0) if disc else (0, 0, 12, 3, 25))) > 0.93
    assert (hulls.roundness(FIRST) > 0.6) == disc


def test_the_label_offset_turns_and_flips_with_the_crop():
    flipped = dict(is_hull=torch.tensor([False]), axes=torch.tensor([[[0.0, 2], [-2, 0]]]))
    targets = targets_of((30, 30, 20, 8, 0), background=torch.zeros(1), **flipped)
    truth = Truth.at(targets.cells, targets.shapes, torch.tensor([0.25, 0.5]))
    assert (truth.offsets - targets.offsets)[0].tolist() == [[1, -0.5]] * 4


def test_a_box_that_was_learned_with_the_offset_is_moved_back_onto_its_label():
    head = MiddleLineHead(num_classes=2, in_channels=1, num_branches=1, learn_offset=True)
    head.label_offset.data = torch.tensor([0.5, -1.0])
    targets = targets_of((30, 30, 20, 8, 0))
    learned = Truth.at(targets.cells, targets.shapes, head._shift()).offsets[0].mean(0)
    centre = head.stride * (targets.cells.xy[0] + 0.5 + learned).detach().numpy()
    assert centre.tolist() == [31, 28] and (centre + head.box_offset()).tolist() == [30, 30]


def test_a_crowd_weighs_less_for_each_of_its_objects():
    targets = targets_of(*[(8 + 10 * n, 8, 6, 6, 0) for n in range(5)], labels=[0, 0, 0, 0, 1])
    assert object_weights(targets, 2, 0.5).tolist() == pytest.approx([5 / 6] * 4 + [5 / 3])


def test_the_hardest_background_is_neither_positive_nor_ignored():
    targets, logits = targets_of((6, 6, 4, 4, 0)), torch.zeros(1, 1, 2, 16, 16)
    logits[0, 0, 0, 1, 1], logits[0, 0, 0, 5, 5], logits[0, 0, 1, 2, 7] = 9, 8, 7
    targets.counted[0, 0, 0, 5, 5] = 0
    hard = hardest_background(logits, targets, 1)
    assert (hard.label.tolist(), hard.xy.tolist()) == ([1], [[7, 2]])


def test_overlap_in_single_precision_is_right_for_upright_boxes_too():
    rng = np.random.default_rng(0)
    truth = np.column_stack([rng.uniform(1, 20, (500, 4)), rng.choice([0, 90, 1e-4, 33], 500)])
    guess = truth + rng.normal(0, 0.3, truth.shape) * (1, 1, 0.5, 0.5, 1e-4)
    exact = paired_iou(corners_of(*guess), corners_of(*truth))
    np.testing.assert_allclose(overlap(ends(*guess), ends(*truth)), exact, atol=1e-3)
