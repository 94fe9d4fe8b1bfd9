"""The heatmap's loss: paper eq. 1."""

from __future__ import annotations

import torch
from mmrotate.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


@MODELS.register_module()
class IntersectionLoss(nn.Module):
    """Focal loss with exponent 2 and no class weighting.

    A negative cell whose target is above 0 has its penalty reduced as in CenterNet. Drift regions
    have no such cell.
    """

    def __init__(self, *, loss_weight: float = 4.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(
        self,
        logits: Tensor,
        heatmap: Tensor,
        positives: tuple[Tensor, ...],
        *,
        counted: Tensor | bool = True,
        positive_weight: Tensor | float = 1.0,
        positive_target: Tensor | None = None,
        avg_factor: Tensor | float = 1.0,
    ) -> Tensor:
        """``positives`` indexes the cells where ``heatmap`` is 1; they aim at 1 by default."""
        logits = logits.float()
        negative_weight = (1 - heatmap).square_().square_() * counted
        negative = _focal(logits, logits.new_zeros(()).expand_as(logits)) * negative_weight
        chosen = logits[positives]
        target = torch.ones_like(chosen) if positive_target is None else positive_target
        positive = _focal(chosen, target) * positive_weight
        return self.loss_weight * (negative.sum() + positive.sum()) / avg_factor


def _focal(logits: Tensor, target: Tensor) -> Tensor:
    entropy = binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (logits.sigmoid() - target).square() * entropy
