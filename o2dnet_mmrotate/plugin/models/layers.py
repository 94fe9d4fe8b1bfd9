"""The head's layers for one feature map."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .grid import Cells

HEATMAP_BIAS = -3.0
MAX_LOG_GAIN = 5.0
CLASS_BIAS_GAIN = 4.0  # a rare class has few steps in which to move its bias
# A small upright cross: lines of zero length would have no direction to improve on.
INITIAL_OFFSETS = (1.0, 0.0, -1.0, 0.0, 0.0, -0.5, 0.0, 0.5)


class HeatmapLayers(nn.Sequential):
    """Features (N, C, H, W) to logits (N, maps, H, W)."""

    def __init__(self, in_channels: int, hidden_channels: int, maps: int) -> None:
        hidden = []
        if hidden_channels:
            hidden = [nn.Conv2d(in_channels, hidden_channels, 3, padding=1), nn.ReLU(inplace=True)]
        output = nn.Conv2d(hidden_channels or in_channels, maps, 1)
        nn.init.normal_(output.weight, std=0.01)
        nn.init.constant_(output.get_parameter("bias"), HEATMAP_BIAS)
        super().__init__(*hidden, output)


class LineLayers(nn.Module):
    """Two convolutions that give the regression maps, run at chosen cells alone."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        *,
        kernel: int,
        branches: int,
        shapes: int,
        gain: bool,
        class_biases: int = 0,
    ) -> None:
        super().__init__()
        self.shapes, self.gain = shapes, gain  # shapes: 1, or one a class
        self.slots, self.kernel = branches * shapes, kernel
        self.hidden = nn.Sequential(
            nn.Linear(kernel**2 * in_channels, hidden_channels), nn.ReLU(inplace=True)
        )
        self.class_bias = class_bias(class_biases, hidden_channels)
        self.output = nn.Linear(hidden_channels, self.slots * (8 + gain))
        nn.init.normal_(self.output.weight, std=0.01)
        with torch.no_grad():
            self.output.bias.copy_(torch.tensor((*INITIAL_OFFSETS, *[0.0] * gain) * self.slots))

    def forward(self, features: Tensor, cells: Cells) -> Tensor:
        """Offsets (P, 4, 2) in cells, in fp32."""
        hidden = through(self.hidden, patches(features, cells, self.kernel), self.class_bias, cells)
        # Half precision would round a 200-cell offset to the nearest cell.
        with torch.autocast(features.device.type, enabled=False):
            outputs = self.output(hidden.float())
        slot = cells.branch * self.shapes + cells.label % self.shapes
        width = 8 + self.gain
        chosen = outputs.gather(1, slot[:, None] * width + torch.arange(width, device=slot.device))
        offsets = chosen[:, :8]
        if self.gain:
            offsets = offsets * (chosen[:, 8:] + 1).clamp(max=MAX_LOG_GAIN).exp()
        return offsets.reshape(-1, 4, 2)


def class_bias(classes: int, channels: int) -> nn.Parameter | None:
    """A bias for each class, by which layers that all classes share can tell them apart."""
    return nn.Parameter(torch.zeros(classes, channels)) if classes else None


def through(layers: nn.Sequential, inputs: Tensor, bias: Tensor | None, cells: Cells) -> Tensor:
    """Run ``layers`` on (P, C), adding each cell's class's bias after the first."""
    first, *rest = layers
    values = first(inputs) if bias is None else first(inputs) + CLASS_BIAS_GAIN * bias[cells.label]
    for layer in rest:
        values = layer(values)
    return values


def patches(features: Tensor, cells: Cells, side: int) -> Tensor:
    """The features round each cell, repeating the border. Shape (P, side² · C)."""
    _, channels, height, width = features.shape
    around = torch.arange(side, device=features.device) - side // 2
    columns = (cells.xy[:, :1] + around).clamp(0, width - 1)
    rows = (cells.xy[:, 1:] + around).clamp(0, height - 1) + cells.image[:, None] * height
    places = rows[:, :, None] * width + columns[:, None]
    by_cell = features.permute(0, 2, 3, 1).reshape(-1, channels)
    return by_cell.index_select(0, places.flatten()).view(places.shape[0], side**2 * channels)
