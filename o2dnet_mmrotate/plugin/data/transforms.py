"""Pipeline steps. They take and give quadrilaterals (``box_type='qbox'``)."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmrotate.registry import TRANSFORMS
from mmrotate.structures.bbox import QuadriBoxes

from ...core.arrays import BoolArray, FloatArray, IntArray, Pixels
from ...core.quads import area, boxes_to_corners
from ...core.windows import labels_in_window
from ...rasters.raster import read_image


@dataclass(frozen=True)
class Boxes:
    corners: FloatArray
    labels: IntArray
    ignored: BoolArray

    @classmethod
    def of(cls, results: dict) -> Boxes:
        corners = boxes_to_corners(results["gt_bboxes"].numpy().astype(np.float64))
        return cls(corners, results["gt_bboxes_labels"], results["gt_ignore_flags"])

    def in_window(self, window: FloatArray) -> Boxes:
        corners, shows, too_little = labels_in_window(self.corners, window)
        return Boxes(corners[shows], self.labels[shows], (self.ignored | too_little)[shows])

    def store(self, results: dict) -> dict:
        results["gt_bboxes"] = QuadriBoxes(self.corners.reshape(-1, 8).astype(np.float32))
        results["gt_bboxes_labels"], results["gt_ignore_flags"] = self.labels, self.ignored
        return results


@TRANSFORMS.register_module()
class LoadRaster(BaseTransform):
    """Read an image as detection will, whatever its bands and depth, in MM's BGR order."""

    def transform(self, results: dict) -> dict:
        image = cv2.cvtColor(read_image(Path(results["img_path"])), cv2.COLOR_RGB2BGR)
        results.update(
            img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2], scale_factor=(1.0, 1.0)
        )
        return results


@TRANSFORMS.register_module()
class TrimCutObjects(BaseTransform):
    """Shorten objects that cross the image's edge to what shows, and ignore mere slivers."""

    def transform(self, results: dict) -> dict:
        height, width = results["img"].shape[:2]
        return Boxes.of(results).in_window(np.array([0.0, 0, width, height])).store(results)


@TRANSFORMS.register_module()
class ObjectMosaic(BaseTransform):
    """A square of four crops, most of them placed on an object, each turned, flipped and scaled.

    Aerial images are mostly background, so this shows the network several times as many objects
    a pixel. Three of the crops come from images seen earlier.

    Args:
        size: The square's side in pixels.
        scale: The image is scaled by this, and by a random factor of up to ``scale_jitter``.
        turn_share: The share of crops at any angle. The rest are at a quarter turn.
        upright: No turns and no flips, for text and photographs.
        object_share: The share of crops that are placed on an object.
        gain_jitter: Brightness is multiplied or divided by up to this.
        label_offset: How far the objects really lie from their labels, (x, y) in pixels. Labels
            rounded down to whole pixels lie up and to the left; a flip must not mirror that.
        pool_megabytes: Memory for the earlier images, in each worker.
    """

    def __init__(
        self,
        *,
        size: int,
        scale: float = 1.0,
        scale_jitter: float = 1.3,
        turn_share: float = 0.5,
        upright: bool = False,
        object_share: float = 0.8,
        gain_jitter: float = 1.3,
        label_offset: tuple[float, float] = (0.0, 0.0),
        pool_megabytes: int = 512,
    ) -> None:
        self.size, self.scale, self.scale_jitter = size, scale, scale_jitter
        self.turn_share, self.upright = turn_share, upright
        self.object_share, self.gain_jitter = object_share, gain_jitter
        self.label_offset = np.array(label_offset)
        self.pool: deque[tuple[Pixels, Boxes]] = deque()
        self.room = pool_megabytes * 2**20

    def transform(self, results: dict) -> dict:
        self._remember(results["img"], Boxes.of(results))
        sources = [self.pool[index] for index in (-1, *np.random.randint(len(self.pool), size=3))]
        # The largest quarter goes to the image with the largest objects.
        sources.sort(key=lambda source: area(source[1].corners).max(initial=0))
        canvas = np.empty((self.size, self.size, 3), dtype=np.uint8)
        parts = [self._paste(*source, canvas, to) for source, to in zip(sources, self._quarters())]
        results.update(img=canvas, img_shape=canvas.shape[:2], scale_factor=(1.0, 1.0))
        return Boxes(
            np.concatenate([part.corners for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.ignored for part in parts]),
        ).store(results)

    def _remember(self, image: Pixels, boxes: Boxes) -> None:
        self.pool.append((image, boxes))
        self.room -= image.nbytes
        while self.room < 0 and len(self.pool) > 1:
            self.room += self.pool.popleft()[0].nbytes

    def _quarters(self) -> list[tuple[int, int, int, int]]:
        """Four windows that fill the square, smallest first."""
        size = self.size
        x, y = np.random.randint(size // 4, size - size // 4, size=2).tolist()
        windows = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
        return sorted(windows, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))

    def _paste(
        self, image: Pixels, boxes: Boxes, canvas: Pixels, window: tuple[int, int, int, int]
    ) -> Boxes:
        left, top, right, bottom = window
        size_wh = np.array([right - left, bottom - top])
        linear = self._random_linear_map()
        shift = self._placement(image, boxes, linear, size_wh)
        # OpenCV puts a pixel's centre on whole numbers; labels put its corner there.
        matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
        crop = cv2.warpAffine(image, matrix, size_wh.tolist())
        canvas[top:bottom, left:right] = cv2.convertScaleAbs(crop, alpha=_jitter(self.gain_jitter))
        corners = (boxes.corners + self.label_offset) @ linear.T - self.scale * self.label_offset
        moved = Boxes(corners + shift + (left, top), boxes.labels, boxes.ignored)
        return moved.in_window(np.array(window, dtype=np.float64))

    def _random_linear_map(self) -> FloatArray:
        scale = self.scale * _jitter(self.scale_jitter)
        if self.upright:
            return scale * np.eye(2)
        turns = np.random.uniform(0, 4)
        angle = np.pi / 2 * (turns if np.random.rand() < self.turn_share else np.floor(turns))
        cos, sin, flip = np.cos(angle), np.sin(angle), np.random.choice([-1, 1])
        return scale * np.array([[cos * flip, -sin], [sin * flip, cos]])

    def _placement(
        self, image: Pixels, boxes: Boxes, linear: FloatArray, size_wh: IntArray
    ) -> FloatArray:
        """The shift that brings an object, whole if it fits, or else any point into the crop."""
        targets = boxes.corners[~boxes.ignored]
        if len(targets) and np.random.rand() < self.object_share:
            corners = targets[np.random.randint(len(targets))] @ linear.T
            low, high = corners.min(axis=0), corners.max(axis=0)
            return np.random.rand(2) * (size_wh - (high - low)) - low
        return size_wh / 2 - linear @ (np.random.rand(2) * image.shape[1::-1])


def _jitter(most: float) -> float:
    return most ** np.random.uniform(-1, 1)
