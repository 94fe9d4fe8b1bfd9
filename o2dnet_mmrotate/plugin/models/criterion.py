"""What the head's outputs are compared with, and how much each cell weighs."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ...core.middle_lines import MiddleLines, length
from ...core.overlap import paired_iou
from .assigners import DriftTargets, Shapes
from .grid import Cells
from .hulls import Hulls


@dataclass(frozen=True)
class Truth:
    """The label that each of P cells is held to."""

    offsets: Tensor  # (P, 4, 2) from the cell's centre, in cells
    label: Tensor
    is_hull: Tensor

    @classmethod
    def at(cls, cells: Cells, shapes: Shapes, shift: Tensor) -> Truth:
        """``shift`` (2,) is how far objects lie from their labels, in cells of their own image."""
        moved = (shapes.axes * shift).sum(2) - (cells.xy + 0.5)
        return cls(shapes.endpoints + moved[:, None], cells.label, shapes.is_hull)

    def hulled(self, predicted: Tensor, hulls: Hulls, horizontal: Tensor) -> Tensor:
        """The predictions, each as its hull where the label is one."""
        halves = MiddleLines.from_endpoints(self.offsets.detach()).halves
        axes = halves / length(halves).clamp(min=1e-6)[..., None]
        boxed = hulls.along(predicted, self.label, axes, horizontal=horizontal)
        return torch.where(self.is_hull[:, None, None], boxed, predicted)


def object_weights(targets: DriftTargets, classes: int, balance: float) -> Tensor:
    """(P,) weights that add up to the number of objects.

    An object among n of its class in its image weighs n^-balance, so that a car park does not
    drown the one bridge beside it.
    """
    if not balance:
        return targets.share
    plane = targets.cells.image * classes + targets.cells.label
    crowd = targets.share.new_zeros(len(targets.heatmap) * classes).index_add_(
        0, plane, targets.share
    )
    weights = targets.share * crowd[plane] ** -balance
    return weights * targets.share.sum() / weights.sum().clamp(min=1e-6)


@torch.no_grad()
def hardest_background(logits: Tensor, targets: DriftTargets, count: int) -> Cells:
    """The ``count`` hottest cells of a batch that should be cold."""
    heat = logits.float().masked_fill((targets.heatmap > 0) | (targets.counted < 1), -torch.inf)
    place = heat.flatten().topk(min(count, heat.numel()), sorted=False).indices
    index = []
    for side in reversed(heat.shape):
        index.append(place % side)
        place = place // side
    x, y, label, branch, image = index
    return Cells(image, branch, label, torch.stack([x, y], dim=1))


@torch.no_grad()
def nearest_objects(cells: Cells, offsets: Tensor, shapes: Shapes) -> tuple[Tensor, Tensor]:
    """The object of each cell's image and class nearest its vote, and whether there is one."""
    votes = cells.xy + 0.5 + offsets.mean(1)
    alike = (cells.image[:, None] == shapes.image) & (cells.label[:, None] == shapes.label)
    distance = torch.cdist(votes, shapes.endpoints.mean(1)).masked_fill(~alike, torch.inf)
    least, nearest = distance.min(1)
    return nearest, least.isfinite()


@torch.no_grad()
def overlap(predicted: Tensor, target: Tensor) -> Tensor:
    """IoU of each pair of endpoint sets, shape (P,)."""
    ours, theirs = (MiddleLines.from_endpoints(ends).corners for ends in (predicted, target))
    # Turned off the axes: single precision cannot integrate under a nearly upright side.
    longer = MiddleLines.from_endpoints(target).halves[:, 0]
    turn = torch.atan2(longer[:, 1], longer[:, 0]) - 0.6
    cos, sin = turn.cos()[:, None], turn.sin()[:, None]
    turned = (
        torch.stack([cos * x + sin * y, cos * y - sin * x], dim=2)
        for x, y in (corners.unbind(2) for corners in (ours, theirs))
    )
    return paired_iou(*turned).nan_to_num(0).clamp(0, 1)
