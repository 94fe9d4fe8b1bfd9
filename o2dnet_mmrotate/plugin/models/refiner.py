"""A second read of the features, along the lines that a cell has predicted."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from ...core.middle_lines import MiddleLines
from .grid import Cells
from .layers import class_bias, patches, through

ENDS = ((1.0, 0.0), (-1.0, 0.0), (0.0, 1.0), (0.0, -1.0))  # in half-lines
STEP = 0.25  # an output of 1 moves an endpoint by this share of a half-line


class LineRefiner(nn.Module):
    """Corrects each endpoint, and says how well the corrected box will overlap the truth.

    A long object's ends are hard to see from its centre. Read in the box's own frame, an end or a
    side always falls on the same inputs, whatever the object's size and direction.

    Args:
        read_channels: The features are cut down to this many before they are read.
        along, across: Where to read, in half-lines from the predicted centre.
        own_features: Also read the cell's own features, whole.
        class_biases: The number of classes to tell apart, or 0.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        *,
        read_channels: int = 16,
        along: Sequence[float] = (-1.5, -1.1, -0.7, 0.0, 0.7, 1.1, 1.5),
        across: Sequence[float] = (-1.6, -0.8, 0.0, 0.8, 1.6),
        own_features: bool = False,
        class_biases: int = 0,
    ) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(in_channels, read_channels, 1)
        points = torch.tensor([(1.0, first, second) for first in along for second in across])
        self.points: Tensor
        self.register_buffer("points", points, persistent=False)
        self.ends: Tensor
        self.register_buffer("ends", torch.tensor(ENDS).view(8, 1), persistent=False)
        self.hidden = nn.Sequential(
            nn.Linear(
                len(points) * read_channels + 4 + own_features * in_channels, hidden_channels
            ),
            nn.ReLU(inplace=True),
            nn.Linear(hidden_channels, hidden_channels),
            nn.ReLU(inplace=True),
        )
        self.own_features, self.class_bias = own_features, class_bias(class_biases, hidden_channels)
        self.output = nn.Linear(hidden_channels, 8 + 1)
        nn.init.normal_(self.output.weight, std=0.01)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor, cells: Cells, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """Corrected offsets (P, 4, 2), the longer line first, and overlap logits (P,)."""
        maps = self.reduce(features)
        with torch.autocast(features.device.type, enabled=False):
            lines = MiddleLines.from_endpoints(offsets.detach())
            lines = lines.in_paper_order(torch.zeros_like(cells.label, dtype=torch.bool))
            frame = torch.cat([(cells.xy + 0.5 + lines.centre)[:, None], lines.halves], dim=1)
            # One product an axis: ONNX Runtime is slow on many small ones.
            x, y = (frame[..., axis] @ self.points.T for axis in range(2))
            lengths = lines.lengths + 1e-3
            shape = [lengths.log() - 1, 2 * lines.halves[:, 0] / lengths[:, :1]]
            own = [patches(features, cells, 1).float()] if self.own_features else []
            inputs = torch.cat([_read(maps.float(), cells.image, x, y), *shape, *own], dim=1)
            outputs = self.output(through(self.hidden, inputs, self.class_bias, cells))
            along = (self.ends + STEP * outputs[:, :8].T).reshape(
                4, 2, outputs.shape[0]
            )  # in half-lines
            half = lines.halves.permute(1, 2, 0)
            ends = lines.centre.T + along[:, :1] * half[0] + along[:, 1:] * half[1]
            return ends.permute(2, 0, 1), outputs[:, 8]


def _read(maps: Tensor, image: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Bilinear samples at places (P, K), in cells, repeating the border. Shape (P, K · C)."""
    images, channels, height, width = maps.shape
    column = maps.transpose(0, 1).reshape(1, channels, images * height, width)
    x = x.clamp(0.5, width - 0.5) / width
    y = (y.clamp(0.5, height - 0.5) / height + image[:, None]) / images
    samples = grid_sample(column, torch.stack([x, y], dim=-1)[None] * 2 - 1, align_corners=False)
    return samples.permute(0, 2, 3, 1).reshape(x.shape[0], x.shape[1] * channels)
