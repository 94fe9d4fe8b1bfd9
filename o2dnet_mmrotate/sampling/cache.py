"""Blocks of the training images' pixels, within a bound on memory."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import FloatArray, Pixels
from ..rasters.raster import Raster, RasterPreprocessing
from .images import LabelledImage

BLOCK_SIDE, BLOCK_MARGIN = 3072, 512  # in a block's own pixels; no crop reaches past the margin


class Block(NamedTuple):
    """A square of an image, in which each ``step`` × ``step`` pixels are averaged into one."""

    image: int
    step: int
    column: int
    row: int


def block_at(image: int, step: int, size_wh: tuple[int, int], point: FloatArray) -> Block:
    """The block that holds a point. An image that is little larger than a block is one block."""
    column, row = (
        int(min(max(place, 0), max(side - 2 * BLOCK_MARGIN * step, 0)) // (BLOCK_SIDE * step))
        for place, side in zip(point, size_wh)
    )
    return Block(image, step, column, row)


class BlockCache:
    """Keeps the blocks that were used last, up to ``megabytes``."""

    def __init__(self, images: Sequence[LabelledImage], imagery: RasterPreprocessing) -> None:
        self.images, self.imagery = images, imagery
        self.megabytes, self.bytes = 1500.0, 0
        self.blocks: OrderedDict[Block, tuple[Pixels, FloatArray]] = OrderedDict()
        self.is_full = False
        self.pixels_read = 0  # since it became full

    def __contains__(self, block: Block) -> bool:
        return block in self.blocks

    def get(self, block: Block, coarser: Sequence[int] = ()) -> tuple[Pixels, FloatArray]:
        """The pixels, and the (x, y) of their corner in the image.

        Where an image that is one block has to be read, its ``coarser`` steps are kept too.
        """
        if block not in self.blocks:
            image = self.images[block.image]
            whole = max(image.size_wh) <= BLOCK_SIDE * block.step
            wanted = [block._replace(step=step) for step in coarser if whole and step > block.step]
            with Raster(image.path, self.imagery) as raster:
                for each in [*wanted, block]:
                    if each not in self.blocks:
                        self._keep(each, *_read(raster, each, image.window))
        self.blocks.move_to_end(block)
        return self.blocks[block]

    def _keep(self, block: Block, pixels: Pixels, origin: FloatArray) -> None:
        self.blocks[block] = pixels, origin
        self.bytes += pixels.nbytes
        self.pixels_read += self.is_full * pixels.size // 3
        while self.bytes > self.megabytes * 2**20 and len(self.blocks) > 1:
            self.bytes -= self.blocks.popitem(last=False)[1][0].nbytes
            self.is_full = True


def _read(raster: Raster, block: Block, window: FloatArray) -> tuple[Pixels, FloatArray]:
    corner = BLOCK_SIDE * np.array([block.column, block.row])
    low = np.maximum(corner - BLOCK_MARGIN, np.ceil(window[:2] / block.step))
    high = np.minimum(corner + BLOCK_SIDE + 2 * BLOCK_MARGIN, window[2:] // block.step)
    (left, top), (width, height) = np.array([low, np.maximum(high - low, 1)], dtype=int).tolist()
    pixels = raster.read(left, top, width, height, 1 / block.step)
    return np.zeros((height, width, 3), np.uint8) if pixels is None else pixels, low * block.step
