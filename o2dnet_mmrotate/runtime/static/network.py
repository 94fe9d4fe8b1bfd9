"""Running an exported model of fixed shapes on images of any size."""

from __future__ import annotations

import json
import math

import numpy as np

from ...core.arrays import FloatArray, Pixels
from ...core.decoding import Votes
from ...core.errors import InputError
from ...core.objects import Detections
from ...scenes.stitching import stitch
from ...scenes.tiling import tile_grid
from ..onnx_network import OnnxNetwork

STATIC_KEY = "o2dnet.static"  # the input's size, and the colour to pad a smaller image with


class StaticNetwork(OnnxNetwork):
    """Pads an image that is smaller than its input, and cuts a larger one into tiles."""

    def _read_metadata(self, metadata: dict[str, str]) -> None:
        super()._read_metadata(metadata)
        static = json.loads(metadata[STATIC_KEY])
        self.size_wh = int(static["width"]), int(static["height"])
        self.padding = np.reshape(static["padding"], (3, 1, 1)).astype(np.float32)

    def as_input(self, pixels: Pixels) -> FloatArray:
        """(1, 3, height, width) in float32, with the image at the top left."""
        (height, width, _), (most_width, most_height) = pixels.shape, self.size_wh
        if width > most_width or height > most_height:
            raise InputError(
                f"{self.path}: takes {most_width} × {most_height} px at once, and not "
                f"{width} × {height}; give a smaller --window"
            )
        images = np.full((1, 3, most_height, most_width), self.padding)
        images[0, :, :height, :width] = pixels.transpose(2, 0, 1)
        return images

    def votes(self, pixels: Pixels) -> Votes:
        """The foreground cells of an image that fits the input."""
        rows, columns = (math.ceil(side / self.stride) for side in pixels.shape[:2])
        outputs = self._run(self.as_input(pixels))
        return dense_votes(*(output[0, :, :rows, :columns] for output in outputs))

    def __call__(self, pixels: Pixels, scale: float) -> Detections:
        """Detections in an image that was resized by ``scale``, as they lay before that."""
        once, overlap = super().__call__, round(self.settings.overlap * scale)
        size_wh = pixels.shape[1], pixels.shape[0]
        tiles = tile_grid(size_wh, self.size_wh, min(overlap, min(self.size_wh) // 2))
        parts = [
            once(pixels[tile.y : tile.y + tile.height, tile.x : tile.x + tile.width], 1.0)
            for tile in tiles
        ]
        found = stitch(tiles, parts)
        return found.with_corners(found.corners / scale)


def dense_votes(scores: FloatArray, labels: FloatArray, offsets: FloatArray) -> Votes:
    """The foreground of one image's outputs: (slots, rows, columns), and 8 more for offsets."""
    slot, y, x = np.nonzero(scores)
    order = np.lexsort((x, y, labels[slot, y, x]))
    at = slot[order], y[order], x[order]
    xy = np.column_stack([x, y])[order]
    return Votes(labels[at].astype(np.int64), xy, scores[at], offsets[at].reshape(-1, 4, 2))
