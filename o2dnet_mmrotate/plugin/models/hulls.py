"""The box round an object along given axes: what a horizontal label says of a turned object."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ...core.middle_lines import MiddleLines, length

INITIAL_LOGIT = -2.5  # nearly a rectangle, so that angles are learned first
LOGIT_GAIN = 4.0
ROUND = 0.6
NEARLY_SQUARE, OBLONG = 1.3, 1.6  # length over width


class Hulls(nn.Module):
    """Along a unit axis u, an object of half-lines a and b reaches (|a·u|ᵖ + |b·u|ᵖ)^(1/p).

    p is 1 for a rectangle and 2 for an ellipse. With ``learn``, each class finds its own.
    """

    def __init__(self, classes: int, *, learn: bool) -> None:
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(classes)) if learn else None

    def roundness(self, labels: Tensor) -> Tensor:
        """p − 1 for each label, shape (P,)."""
        if self.logits is None:
            return torch.zeros_like(labels, dtype=torch.float32)
        return (INITIAL_LOGIT + LOGIT_GAIN * self.logits).sigmoid()[labels]

    def along(self, offsets: Tensor, labels: Tensor, axes: Tensor, *, horizontal: Tensor) -> Tensor:
        """Endpoints (P, 4, 2) of the hulls whose lines run along the unit ``axes`` (P, 2, 2).

        An ellipse also fits a rectangle whose angle is in doubt, but only by being too wide. So
        unless the model gives ``horizontal`` boxes, nothing but a near square may be round.
        """
        lines = MiddleLines.from_endpoints(offsets)
        shorter, longer = length(lines.halves.detach()).clamp(min=1e-6).aminmax(dim=1)
        squareness = ((OBLONG - longer / shorter) / (OBLONG - NEARLY_SQUARE)).clamp(0, 1)
        roundness = self.roundness(labels) * squareness.maximum(horizontal)
        reach = _reach((lines.halves[:, :, None] * axes[:, None]).sum(3), roundness)
        return MiddleLines(lines.centre, reach[..., None] * axes).endpoints

    def as_output(self, offsets: Tensor, labels: Tensor, *, horizontal: bool) -> Tensor:
        """Horizontal hulls of all; or only of discs, which have no direction."""
        if not horizontal and (self.logits is None or self.roundness(self.logits.argmax()) < ROUND):
            return offsets
        lines = MiddleLines.from_endpoints(offsets)
        ends = offsets.new_tensor([(1, 0), (-1, 0), (0, -1), (0, 1)])
        roundness = self.roundness(labels)
        upright = lines.centre[:, None] + _reach(lines.halves, roundness)[:, None] * ends
        if horizontal:
            return upright
        first, second = length(lines.halves).unbind(1)
        square = (first < NEARLY_SQUARE * second) & (second < NEARLY_SQUARE * first)
        disc = square & (roundness >= ROUND)
        return torch.where(disc[:, None, None], upright, offsets)


def _reach(components: Tensor, roundness: Tensor) -> Tensor:
    """From each line's components along each axis, (P, lines, axes), to (P, axes)."""
    power = 1 + roundness[:, None]
    first, second = (components.abs() + 1e-4).unbind(1)
    return (first**power + second**power) ** (1 / power)
