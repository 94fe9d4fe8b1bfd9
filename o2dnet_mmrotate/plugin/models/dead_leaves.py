"""Generated pictures whose statistics are like a photograph's (Lee, Mumford and Huang, 2001)."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor

PIXELS_A_LEAF = 80


def dead_leaves(count: int, side: int) -> Tensor:
    """(count, 3, side, side) from 0 to 255: overlapping shapes of every size, always the same."""
    random, leaves = np.random.default_rng(0), side**2 // PIXELS_A_LEAF
    pictures = np.full((count, side, side, 3), 110, np.uint8)
    for picture in pictures:
        grey, contrast = random.uniform((60, 15), (160, 60))
        sizes = np.sort(random.uniform(1e-4, 0.1, leaves))[:, None] ** -0.5 * 1.7
        centres, sides = random.uniform(0, side, (leaves, 2)), random.lognormal(0, 0.6, (leaves, 2))
        colours = random.normal(grey, contrast, (leaves, 1))
        colours = colours + random.normal(0, contrast / 3, (leaves, 3))
        columns = (centres, sizes * sides, random.uniform(0, 180, leaves), colours)
        for *box, colour in zip(*(column.tolist() for column in columns)):
            corners = cv2.boxPoints(tuple(box)).astype(np.int32)
            cv2.fillConvexPoly(picture, corners, colour, cv2.LINE_AA)
    return torch.from_numpy(pictures).permute(0, 3, 1, 2).float()
