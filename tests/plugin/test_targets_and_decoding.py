"""Labels through the assigner, and back through the head's own prediction path."""

import numpy as np
import pytest
import torch
from helpers import CONFIGS, corners_of, labels_of
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.config import Config
from mmengine.structures import InstanceData
from mmrotate.registry import MODELS
from mmrotate.structures.bbox import QuadriBoxes, RotatedBoxes

from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.plugin.models.assigners import DriftRegionAssigner, GaussianCentreAssigner
from o2dnet_mmrotate.plugin.models.decoders import to_detections
from o2dnet_mmrotate.plugin.models.grid import Grid
from o2dnet_mmrotate.scoring.dota import best_overlap

DOTA_SCALE = 511 / 800
GRID = Grid(1, 2, 2, (16, 16), 4, True, torch.device("cpu"))


def instances(boxes, labels=0):
    return InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long) + labels)


def rotated(*boxes, labels=0):
    return instances(RotatedBoxes(torch.tensor(boxes, dtype=torch.float).reshape(-1, 5)), labels)


class PerfectLines(torch.nn.Module):
    def __init__(self, targets):
        super().__init__()
        self.offsets = dict(zip(self.keys(targets.cells), targets.offsets))

    def keys(self, cells):
        return zip(*(column.tolist() for column in cells.index))

    def forward(self, features, cells):
        return torch.stack([self.offsets[key] for key in self.keys(cells)])


def dota_head(**changes):
    settings = Config.fromfile(CONFIGS / "o2dnet_hg104_dota.py").model.bbox_head
    settings.merge(changes)
    return MODELS.build({**settings, "in_channels": 1})


def round_trip(labels, head, scale_xy=(DOTA_SCALE, DOTA_SCALE)):
    corners = labels.corners * scale_xy
    width, height = (corners.max(axis=(0, 1)) // 4 + 2).astype(int).tolist()
    truth = instances(torch.tensor(corners).reshape(-1, 8), torch.tensor(labels.labels))
    targets = head.assigner.assign(head.grid_of(torch.empty(1, 2, 15, height, width)), [truth])
    head.lines[-1] = PerfectLines(targets)
    meta = dict(img_shape=(height * 4, width * 4), scale_factor=scale_xy)
    logits, features = [targets.heatmap.mul_(20).sub_(10)], [torch.zeros(1, 1, 1, 1)]
    (found,) = head.predict_by_feat(logits, features, [meta], rescale=True)
    return to_detections(found.to_dict(), ())


def assert_all_return_once(labels, found, least_iou):
    iou, target = best_overlap(found, labels)
    assert sorted(target) == list(range(len(labels)))
    assert iou.min() > least_iou


HARD_SCENES = {
    "3,000 cars": labels_of(
        *[(12 + 22 * x, 8 + 12 * y, 20, 10, 0) for x in range(40) for y in range(75)]
    ),
    "boats 2 px apart": labels_of(
        *[(300 - 12 * n / 2**0.5, 50 + 12 * n / 2**0.5, 40, 10, 45) for n in range(20)]
    ),
    "3 px": labels_of((25.1, 25.1, 3, 3, 0)),
    "900 by 12": labels_of((500, 500, 900, 12, 33)),
    "squares": labels_of(*[(40 + n % 14 * 60, 40 + n // 14 * 60, 30, 30, n) for n in range(181)]),
    "both sides of the branches": labels_of(
        *[
            (50 + 50 * n, 50, 60, 20, turn)
            for n, turn in enumerate([87.9, 88, 88.1, 91.9, 92, 92.1])
        ]
    ),
    "a pitch in a track": labels_of(
        (200, 200, 300, 160, 20), (200, 200, 180, 110, 20), labels=[3, 10]
    ),
}


@pytest.mark.parametrize("box_type", ["rbox", "qbox"])
@pytest.mark.parametrize("scene", HARD_SCENES)
def test_perfect_maps_give_every_object_once(scene, box_type):
    labels = HARD_SCENES[scene]
    found = round_trip(labels, dota_head(decoder=dict(box_type=box_type)))
    assert_all_return_once(labels, found, 0.999)


def test_perfect_maps_give_every_object_of_real_scenes_once(real_data):
    data, head = read_labelled_set(real_data / "dota-scenes"), dota_head()
    total = 0
    for sample in data.samples():
        if len(sample.labels):
            assert_all_return_once(sample.labels, round_trip(sample.labels, head), 0.5)
        total += len(sample.labels)
    assert total == 2753


def test_boxes_are_rescaled_by_each_axis_own_factor():
    labels = labels_of((100, 80, 90, 20, 30))
    assert_all_return_once(labels, round_trip(labels, dota_head(), (0.5, 1.25)), 0.999)


def test_horizontal_boxes_come_back():
    found = round_trip(labels_of((50, 40, 20, 60, 0)), dota_head(decoder=dict(box_type="hbox")))
    np.testing.assert_allclose(found.corners[0, [0, 2]], [[40, 10], [60, 70]], atol=1e-3)


@pytest.mark.parametrize("refine", [False, True])
def test_an_all_foreground_map_decodes(refine):
    head = dota_head(refine=refine, line_channels=8)
    logits, features = torch.full((1, 2, 15, 48, 48), 5.0), torch.randn(1, 1, 48, 48)
    (found,) = head.predict_by_feat([logits], [features], [dict(img_shape=(192, 192))])
    assert len(found) >= 15
    assert found.bboxes.isfinite().all()


def test_the_drift_region_is_a_disc_of_half_the_shorter_line():
    targets = DriftRegionAssigner().assign(GRID, [rotated((30, 30, 48, 12, 0))])
    # A radius of 1.5 cells round the centre of cell (7, 7) holds its 8 neighbours.
    assert sorted(targets.cells.xy.tolist()) == [[x, y] for x in (6, 7, 8) for y in (6, 7, 8)]
    assert targets.heatmap[0, 0, 0].sum() == targets.heatmap.sum() == 9
    assert targets.offsets[0].tolist() == [[7, 1], [-5, 1], [1, -0.5], [1, 2.5]]


def test_the_radius_stops_at_16_pixels():
    targets = DriftRegionAssigner().assign(GRID, [rotated((32, 32, 200, 100, 0.5))])
    assert targets.heatmap[0, 1].sum() == 52  # cell centres within 4 of a corner point


def test_every_box_type_and_winding_gives_the_same_targets():
    quad = torch.tensor(corners_of((30, 26, 40, 12, 0))).float()
    boxes = [
        RotatedBoxes([[30, 26, 40, 12, 0]]),
        RotatedBoxes([[30, 26, 12, 40, np.pi / 2]]),
        HorizontalBoxes([[10, 20, 50, 32]]),
        *(QuadriBoxes(quad[:, order].reshape(1, 8)) for order in ([3, 2, 1, 0], [0, 2, 1, 3])),
    ]
    first, *others = (DriftRegionAssigner().assign(GRID, [instances(box)]) for box in boxes)
    for other in others:
        assert torch.equal(other.heatmap, first.heatmap)
        torch.testing.assert_close(other.offsets, first.offsets)


def test_the_smaller_object_wins_a_shared_cell():
    both = rotated((30, 30, 60, 60, 0), (38, 30, 12, 12, 0))
    targets = DriftRegionAssigner().assign(GRID, [both])
    at = targets.cells.xy.tolist()
    assert (targets.offsets[at.index([8, 7]), 0, 0], targets.offsets[at.index([7, 7]), 0, 0]) == (
        2.5,
        7.5,
    )


def test_a_centre_on_the_far_edge_gets_the_last_cell_and_one_beyond_gets_none():
    targets = DriftRegionAssigner().assign(GRID, [rotated((64, 64, 3, 3, 0), (70, 9, 3, 3, 0))])
    assert targets.cells.xy.tolist() == [[15, 15]]


def test_an_ignored_object_is_neither_target_nor_background():
    head = dota_head()
    logits = torch.zeros(1, 2, 15, 16, 16, requires_grad=True)
    ignored = [rotated((16, 8, 32, 16, 0), labels=3)]
    losses = head.loss_by_feat([logits], [torch.zeros(1, 1, 16, 16)], [rotated()], [{}], ignored)
    losses["loss_intersection"].backward()
    untouched = logits.grad == 0
    assert untouched[0, :, 3, :4, :8].all()
    assert untouched.sum() == 2 * 4 * 8


def test_centernet_targets_are_one_cell_in_a_gaussian():
    targets = GaussianCentreAssigner().assign(GRID, [rotated((30, 30, 40, 40, 0))])
    # Radius ⌊√(14² + 4 · 0.21 · 100) − 14⌋ = 2, so σ = 5/6.
    assert targets.cells.xy.tolist() == [[7, 7]]
    expected = [0, np.exp(-2.88), np.exp(-0.72), 1, np.exp(-0.72), np.exp(-2.88), 0]
    assert targets.heatmap[0, 0, 0, 7, 4:11].tolist() == pytest.approx(expected, rel=1e-5)


def test_the_foot_of_a_region_is_not_read_but_a_weak_object_two_cells_away_is():
    head = MODELS.build(dict(type="MiddleLineHead", num_classes=1, in_channels=4, foot_share=0.7))
    heat = torch.tensor([0.5, 0.9, 0.7, 0.2, 0.3, 0.05]).view(1, 1, 1, 1, 6)
    assert head.foreground(heat.logit())[:, 3].tolist() == [1, 2, 4]
