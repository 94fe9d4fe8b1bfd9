"""The heatmap's loss: paper eq. 1."""

from __future__ import annotations

from mmrotate.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import softplus

from .assigners import DriftTargets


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
        targets: DriftTargets,
        positive_weight: Tensor | float = 1.0,
        negative_weight: Tensor | float = 1.0,
    ) -> Tensor:
        """``positive_weight`` is one number, or one for each of ``targets.cells``."""
        logits = logits.float()
        counted = (1 - targets.heatmap).square_().square_().mul_(targets.counted)
        negative = (_focal(logits) * counted).sum() * negative_weight
        positive = (_focal(-logits[targets.cells.index]) * positive_weight).sum()
        return self.loss_weight * (negative + positive)


def _focal(wrongness: Tensor) -> Tensor:
    """−p² log(1 − p), from the logit of p, the probability given to the wrong answer."""
    return wrongness.sigmoid().square() * softplus(wrongness)
