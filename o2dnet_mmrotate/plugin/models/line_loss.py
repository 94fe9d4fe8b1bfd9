"""The Line Loss: paper eq. 2 to 5, with the repairs and options of docs/method.md.

Offsets have shape (P, 4, 2), in cells: from a cell to both ends of line 1, then of line 2.
Each term gives one value a cell.
"""

from __future__ import annotations

from functools import cache

import torch
from mmrotate.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss

from ...core.middle_lines import MiddleLines
from ...core.quads import cross

# Either line may come first, and either end of each.
ENDPOINT_ORDERS = [
    [*first, *second]
    for one, other in (((0, 1), (2, 3)), ((2, 3), (0, 1)))
    for first in (one, one[::-1])
    for second in (other, other[::-1])
]
MIN_HALF_LENGTH = 0.25  # cells; keeps a hairline label from dominating a batch
VARIANCE_FLOOR = 0.02  # cells²
ROOT_FLOOR = 1e-4  # keeps the Hellinger root's gradient finite at the truth


def _smooth_l1(values: Tensor) -> Tensor:
    return smooth_l1_loss(values, torch.zeros_like(values), reduction="none")


@cache
def _endpoint_orders(device: torch.device) -> Tensor:
    return torch.tensor(ENDPOINT_ORDERS, device=device)


def nearest_order(predicted: Tensor, target: Tensor) -> Tensor:
    """The target's endpoints in whichever of their 8 orders lies closest to the prediction."""
    orders = target[:, _endpoint_orders(target.device)]
    nearest = (orders - predicted.detach()[:, None]).abs().sum((2, 3)).argmin(1)
    return orders[torch.arange(len(target), device=target.device), nearest]


def absolute_position(predicted: Tensor, target: Tensor) -> Tensor:
    """Eq. 2 as printed."""
    return _smooth_l1(predicted - target).sum((1, 2))


def relative_position(predicted: Tensor, target: Tensor, half_lengths: Tensor) -> Tensor:
    """Mean L1 distance of an endpoint, over the geometric mean of the true half-lengths."""
    return (predicted - target).abs().sum(2).mean(1) / half_lengths.prod(1).sqrt()


def parallel(arms: Tensor) -> Tensor:
    """Eq. 3: the two arms of each line lie on one straight line."""
    return _smooth_l1(cross(arms[:, 0::2], arms[:, 1::2])).sum(1)


def vertical(arms: Tensor) -> Tensor:
    """Eq. 4: the two lines are perpendicular."""
    return _smooth_l1((arms[:, 0] * arms[:, 2]).sum(1))


def rectangle(predicted: Tensor) -> Tensor:
    """Eq. 3 and 4 on the prediction's own lengths, for a label that is only a hull.

    A hull does not give the object's lengths, and nothing else keeps it a rectangle.
    """
    lines = MiddleLines.from_endpoints(predicted)
    lengths = (lines.halves.square().sum(2) + MIN_HALF_LENGTH**2 / 4).sqrt()
    arms = (predicted - lines.centre[:, None]) / lengths.repeat_interleave(2, 1)[..., None]
    return parallel(arms) / 2 + 4 * vertical(arms)


def hellinger(predicted: MiddleLines, target: MiddleLines) -> Tensor:
    """Distance between Gaussians of covariance (aaᵀ + bbᵀ) / 3, for half-lines a and b."""
    one, other = predicted.halves, target.halves
    both = torch.cat([one, other], dim=1) / 2**0.5  # its covariance is the mean of the two
    step = predicted.centre - target.centre
    mean_determinant = _determinant(both)
    # stepᵀ Σ⁻¹ step
    distance = (
        cross(both, step[:, None]).square().sum(1) / 3 + VARIANCE_FLOOR * step.square().sum(1)
    ) / mean_determinant
    ratio = (_determinant(one) / mean_determinant) * (_determinant(other) / mean_determinant)
    squared = 1 - ratio**0.25 * torch.exp(-distance / 8)
    return (squared.clamp(min=0) + ROOT_FLOOR).sqrt() - ROOT_FLOOR**0.5


def _determinant(vectors: Tensor) -> Tensor:
    """det(Σ vvᵀ / 3 + floor · I) as a sum of squares, which stays exact for long thin boxes."""
    crossed = cross(vectors[:, :, None], vectors[:, None]).square().sum((1, 2)) / 18
    return crossed + VARIANCE_FLOOR * vectors.square().sum((1, 2)) / 3 + VARIANCE_FLOOR**2


@MODELS.register_module()
class LineLoss(nn.Module):
    """Position, parallel, vertical and Gaussian terms. A weight of 0 leaves its term out.

    Args:
        from_intersection: Take eq. 3 and 4 from the predicted intersection, on arms divided by
            the true half-lengths. As printed they are taken from the cell, and are not zero at
            the truth.
        relative: Position error as a share of the object's size, not smooth L1 in cells.
        order_free: Accept the endpoints in any of their 8 orders.
        square_weight: More position weight for squares, whose angle the Gaussian term cannot see.
        loss_weight: Multiplies every term (the paper's γ in eq. 6).
    """

    def __init__(
        self,
        *,
        position_weight: float = 1.0,
        parallel_weight: float = 1.0,
        vertical_weight: float = 1.0,
        gaussian_weight: float = 0.0,
        square_weight: float = 0.0,
        from_intersection: bool = True,
        relative: bool = True,
        order_free: bool = False,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        weights = {
            "position": position_weight,
            "parallel": parallel_weight,
            "vertical": vertical_weight,
            "gaussian": gaussian_weight,
        }
        self.weights = {name: loss_weight * weight for name, weight in weights.items() if weight}
        self.from_intersection = from_intersection
        self.relative = relative
        self.square_gain = square_weight / position_weight if position_weight else 0.0
        self.order_free = order_free

    def forward(
        self,
        predicted: Tensor,
        target: Tensor,
        weight: Tensor | float = 1.0,
    ) -> dict[str, Tensor]:
        """Each term, summed over the cells with ``weight``."""
        predicted, target = predicted.float(), target.float()
        if self.order_free:
            target = nearest_order(predicted, target)
        ours, theirs = MiddleLines.from_endpoints(predicted), MiddleLines.from_endpoints(target)
        half_lengths = (theirs.lengths / 2).clamp(min=MIN_HALF_LENGTH)
        arms = predicted
        if self.from_intersection:
            arms = (predicted - ours.centre[:, None]) / half_lengths.repeat_interleave(2, 1)[
                ..., None
            ]
        squareness = (2 - half_lengths.amax(1) / half_lengths.amin(1)).clamp(min=0)
        terms = {
            "position": lambda: (
                (1 + self.square_gain * squareness)
                * (
                    relative_position(predicted, target, half_lengths)
                    if self.relative
                    else absolute_position(predicted, target)
                )
            ),
            "parallel": lambda: parallel(arms),
            "vertical": lambda: vertical(arms),
            "gaussian": lambda: hellinger(ours, theirs),
        }
        return {
            f"loss_{name}": factor * (terms[name]() * weight).sum()
            for name, factor in self.weights.items()
        }
