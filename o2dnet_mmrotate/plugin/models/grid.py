"""The head's output grid, and places on it."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Grid:
    """The shape of a batch's heatmaps."""

    images: int
    branches: int
    classes: int
    size_hw: tuple[int, int]
    stride: int  # input pixels a cell
    per_class: bool  # whether each class has its own regression maps
    device: torch.device

    @property
    def shape(self) -> tuple[int, ...]:
        """(images, branches, classes, H, W)."""
        return (self.images, self.branches, self.classes, *self.size_hw)


@dataclass(frozen=True)
class Cells:
    """P places on a grid."""

    image: Tensor  # (P,)
    branch: Tensor  # (P,)
    label: Tensor  # (P,)
    xy: Tensor  # (P, 2) column and row

    def __len__(self) -> int:
        return len(self.image)

    def __add__(self, other: Cells) -> Cells:
        return Cells(*map(torch.cat, zip(vars(self).values(), vars(other).values())))

    @property
    def index(self) -> tuple[Tensor, ...]:
        """Picks these cells from a tensor of the grid's shape."""
        return self.image, self.branch, self.label, self.xy[:, 1], self.xy[:, 0]
