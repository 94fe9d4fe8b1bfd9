import copy
import math

import pytest
import torch
from mmengine.structures import InstanceData

from o2dnet_mmrotate.plugin.engine.muon import MuonAdamW, orthogonalised
from o2dnet_mmrotate.plugin.models.assigners import DriftRegionAssigner
from o2dnet_mmrotate.plugin.models.grid import Grid
from o2dnet_mmrotate.plugin.models.head import MiddleLineHead
from o2dnet_mmrotate.plugin.models.line_loss import ENDPOINT_ORDERS, LineLoss

TRUTH = torch.tensor([[[4.0, 0], [-4, 0], [0, -1], [0, 1]]])
BENT = torch.tensor([[[4.0, 2], [-4, 2], [1, -3], [-1, -1]]])  # its endpoints' mean is the cell


def values(loss, predicted, target=TRUTH):
    return {name: float(value) for name, value in loss(predicted, target).items()}


def objects(*rboxes):
    boxes = torch.tensor(rboxes, dtype=torch.float).reshape(-1, 5)
    return InstanceData(bboxes=boxes, labels=torch.zeros(len(boxes), dtype=torch.long))


def test_repaired_terms_match_hand_worked_values():
    # Errors 2, 2, 3, 3 over √(4 · 1). Arms (1, ½), (−1, ½), (1, −3), (−1, −1):
    # cross products 1 and −4, dot product −½.
    assert values(LineLoss(), BENT) == pytest.approx(
        {"loss_position": 1.25, "loss_parallel": 0.5 + 3.5, "loss_vertical": 0.125}
    )


def test_printed_terms_match_hand_worked_values():
    # Errors 2, 2, 1, 2, 1, 2; cross products 16 and −4; dot product −2; each halved by γ.
    loss = LineLoss(from_intersection=False, relative=False, loss_weight=0.5)
    assert values(loss, BENT) == pytest.approx(
        {"loss_position": 7 / 2, "loss_parallel": (15.5 + 3.5) / 2, "loss_vertical": 1.5 / 2}
    )


def test_gaussian_term_matches_hand_worked_values():
    def term(predicted):
        return values(LineLoss(gaussian_weight=1), predicted)["loss_gaussian"]

    def distance(similarity):
        return math.sqrt(1 - similarity + 1e-4) - 0.01

    along, across = 16 / 3 + 0.02, 1 / 3 + 0.02
    assert term(TRUTH + torch.tensor([2.0, 0])) == pytest.approx(
        distance(math.exp(-4 / along / 8)), 1e-5
    )
    turned = math.sqrt(along * across) / ((along + across) / 2)
    assert term(TRUTH.flip(2)) == pytest.approx(distance(turned), 1e-5)


def test_order_free_accepts_all_eight_orders_and_ordered_only_one():
    assert len({tuple(order) for order in ENDPOINT_ORDERS}) == 8
    for order in ENDPOINT_ORDERS:
        assert values(LineLoss(order_free=True), TRUTH[:, order])["loss_position"] == 0
        assert (values(LineLoss(), TRUTH[:, order])["loss_position"] == 0) == (
            order == [0, 1, 2, 3]
        )


@pytest.mark.parametrize("size", [(3, 3), (40, 10), (100, 100), (900, 12)])
@pytest.mark.parametrize("angle", [0, 0.4, 0.785, 1.57])
def test_every_term_is_zero_at_the_truth_from_every_drift_cell(size, angle):
    grid = Grid(1, 2, 1, (32, 32), 4, True, torch.device("cpu"))
    truth = DriftRegionAssigner().assign(grid, [objects((61.3, 62.9, *size, angle))]).offsets
    for cell in truth[:, None]:
        assert max(values(LineLoss(gaussian_weight=1), cell, cell).values()) < 1e-4


def test_printed_terms_are_not_zero_at_the_truth_off_centre():
    shifted = TRUTH + 1
    assert values(LineLoss(from_intersection=False), shifted, shifted)["loss_parallel"] == 7.5 + 1.5


@pytest.mark.parametrize("balanced", [True, False])
def test_intersection_loss_matches_a_hand_worked_value(balanced):
    head = MiddleLineHead(num_classes=1, in_channels=1, num_branches=1, balance_objects=balanced)
    logits = torch.full((1, 1, 1, 8, 8), -math.log(3))  # p = ¼
    batch = [objects((10, 10, 12, 12, 0), (26, 26, 3, 3, 0))]  # 9 cells and 1
    loss = head.loss_by_feat([logits], [torch.zeros(1, 1, 8, 8)], batch, [{}])["loss_intersection"]
    total = 10 * 0.75**2 * math.log(4) + 54 * 0.25**2 * math.log(4 / 3)
    assert loss.item() == pytest.approx(4 * total / (10 if balanced else 2))


def test_each_object_weighs_the_same_however_many_cells_it_has():
    head = MiddleLineHead(num_classes=1, in_channels=1, num_branches=1)
    logits = torch.zeros(1, 1, 1, 8, 8, requires_grad=True)
    batch = [objects((10, 10, 12, 12, 0), (26, 26, 3, 3, 0))]
    head.loss_by_feat([logits], [torch.zeros(1, 1, 8, 8)], batch, [{}])[
        "loss_intersection"
    ].backward()
    pull = logits.grad[0, 0, 0]
    assert float(pull[1:4, 1:4].sum()) == pytest.approx(float(pull[6, 6]))


@pytest.mark.parametrize(
    "boxes",
    [[], [(9, 9, 0, 0, 0), (20, 9, 8, 0, 1)], [(16, 16, 20, 1e-4, 1)], [(16, 16, 20, 9, 1)]],
)
@pytest.mark.parametrize("bias", [-100.0, 100.0])
@pytest.mark.parametrize("bf16", [False, True])
def test_extremes_give_finite_fp32_losses_and_a_gradient_for_every_parameter(boxes, bias, bf16):
    head = MiddleLineHead(
        num_classes=2, in_channels=4, num_stacks=2, refine=True, heatmap_channels=4,
        line_channels=8, loss_line=dict(gaussian_weight=1),
    )  # fmt: skip
    for layers in head.heatmaps:
        torch.nn.init.constant_(layers[-1].bias, bias)
    with torch.autocast("cpu", torch.bfloat16, enabled=bf16):
        losses = head.loss_by_feat(*head([torch.randn(1, 4, 8, 8)] * 2), [objects(*boxes)], [{}])
    sum(losses.values()).backward()
    assert all(loss.isfinite() and loss.dtype == torch.float32 for loss in losses.values())
    assert all(weight.grad.isfinite().all() for weight in head.parameters())


def test_losses_are_divided_by_the_mean_count_over_workers(monkeypatch):
    head = MiddleLineHead(num_classes=1, in_channels=1, num_branches=1)
    inputs = (
        [torch.zeros(1, 1, 1, 8, 8)],
        [torch.zeros(1, 1, 8, 8)],
        [objects((9, 9, 12, 8, 1))],
        [],
    )
    alone = head.loss_by_feat(*inputs)
    # The other worker has three times as many objects and cells.
    monkeypatch.setattr(f"{MiddleLineHead.__module__}.reduce_mean", lambda counts: counts * 2)
    torch.testing.assert_close(
        {name: 2 * loss for name, loss in head.loss_by_feat(*inputs).items()}, alone
    )


def test_muon_evens_out_singular_values():
    matrix = torch.diag(torch.tensor([1.0, 0.3, 0.05])) @ torch.eye(3, 7)
    assert torch.linalg.svdvals(orthogonalised(matrix[None])[0]).tolist() == pytest.approx(
        [1] * 3, abs=0.35
    )


def test_muon_resumes_exactly():
    def stepped(layer, optimiser):
        layer(torch.eye(16)).square().sum().backward()
        optimiser.step()
        optimiser.zero_grad()

    one, other = torch.nn.Linear(16, 16), torch.nn.Linear(16, 16)
    first, second = MuonAdamW(one.parameters()), MuonAdamW(other.parameters())
    stepped(one, first)
    other.load_state_dict(one.state_dict())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    stepped(one, first)
    stepped(other, second)
    assert torch.equal(one.weight, other.weight)
