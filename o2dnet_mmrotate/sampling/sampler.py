"""What the network sees next: a class, an image, an object, and its level."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray, Pixels
from ..core.levels import BLEND, extent
from ..core.objects import IGNORED, Labels
from ..core.quads import corners_to_hboxes
from ..core.windows import labels_in_window
from ..rasters.raster import Raster, RasterPreprocessing
from .cache import BLOCK_SIDE, Block, BlockCache, block_at
from .images import LabelledImage
from .plan import Plan

CLASS_EXPONENT = 0.2  # a class of n objects is drawn with odds n^0.2
IMAGE_EXPONENT = 0.5  # and an image with odds n^0.5, for its n objects of that class
PIXELS_READ_A_CROP = 80_000  # once the cache is full; reading then takes a few percent of a step
STAND_INS = 32
ANYWHERE = -1


@dataclass(frozen=True)
class Objects:
    """An image's labels as they are learned: trimmed to the image, so that none lies on padding."""

    corners: FloatArray  # (N, 4, 2) in the image's pixels
    labels: IntArray
    ignored: BoolArray
    hboxes: FloatArray  # (N, 4)
    extents: FloatArray  # (N,) in the image's pixels

    @classmethod
    def of(cls, image: LabelledImage, ignored: Sequence[int] = (IGNORED,)) -> Objects:
        """``ignored`` lists the difficulties that are neither target nor background."""
        labels = image.labels
        corners, shows, sliver = labels_in_window(labels.corners, image.window)
        corners, skipped = corners[shows], (np.isin(labels.difficulty, ignored) | sliver)[shows]
        return cls(
            corners, labels.labels[shows], skipped, corners_to_hboxes(corners), extent(corners)
        )


@dataclass(frozen=True)
class Pick:
    """A place to crop."""

    image: LabelledImage
    objects: Objects
    level: int
    finest_scale: float  # from the image's pixels to those of the finest level
    point: FloatArray  # (2,) in the image
    target: int | None  # the object that lies there
    block: Block


def ground_scale(image: LabelledImage, imagery: RasterPreprocessing) -> float:
    """The factor that brings an image to the ground resolution of the whole set."""
    if not (image.georeference and imagery.ground_resolution):
        return 1.0
    with Raster(image.path, imagery) as raster:
        return raster.scale / imagery.scale


def learned_objects(
    images: Sequence[LabelledImage], objects: Sequence[Objects], imagery: RasterPreprocessing
) -> Labels:
    """Every target of the set, at the set's ground resolution."""
    parts = [
        Labels(own.corners * ground_scale(image, imagery), own.labels, own.labels * 0)[~own.ignored]
        for image, own in zip(images, objects)
    ]
    return Labels.concatenate([Labels(), *parts])


class Sampler:
    """Draws places to crop, so that rare classes are seen nearly as often as common ones.

    Once the cache is full, reading is rationed. A place that would need more is replaced by
    another of its class in a block that was read lately, which was drawn with the same odds.
    """

    def __init__(
        self,
        images: Sequence[LabelledImage],
        objects: Sequence[Objects],
        imagery: RasterPreprocessing,
        plan: Plan,
        *,
        object_share: float,
    ) -> None:
        self.images, self.objects, self.levels = images, objects, plan.levels
        self.scales = [plan.scale * ground_scale(image, imagery) for image in images]
        self.cache = BlockCache(images, imagery)
        self.crops = 0  # since the cache became full
        self.stand_ins: dict[int, deque[Pick]] = defaultdict(lambda: deque(maxlen=STAND_INS))
        self.unvisited: list[int] = []

        found: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for index, own in enumerate(objects):
            for label, count in zip(*np.unique(own.labels[~own.ignored], return_counts=True)):
                found[int(label)].append((index, int(count)))
        rows = {label: np.array(pairs).T for label, pairs in sorted(found.items())}
        self.holders = {
            label: (row[0], _odds(row[1] ** IMAGE_EXPONENT)) for label, row in rows.items()
        }
        odds = np.array([row[1].sum() for row in rows.values()]) ** CLASS_EXPONENT
        self.labels = [*rows, ANYWHERE]
        self.label_odds = _odds(np.append(object_share * odds / odds.sum(), 1 - object_share))
        # Most false alarms come from the finest level, which has most of the pixels.
        self.level_odds = _odds(np.array(self.levels.factors))

    def draw(self) -> Pick:
        """The next place."""
        label = self.labels[_choice(self.label_odds)]
        pick = self._anywhere() if label == ANYWHERE else self._on_object(label)
        self.crops += self.cache.is_full
        if pick.block not in self.cache:
            earlier = self.stand_ins[label]
            if self.cache.pixels_read > PIXELS_READ_A_CROP * self.crops and (
                at_hand := [each for each in earlier if each.block in self.cache]
            ):
                return self._beside(at_hand[np.random.randint(len(at_hand))])
            earlier.append(pick)
        if label == ANYWHERE:
            self.unvisited.pop()
        return pick

    def pixels(self, pick: Pick) -> tuple[Pixels, FloatArray]:
        """The pixels of a place's block, and the (x, y) of their corner in the image."""
        steps = [self._step(pick.block.image, level) for level in range(len(self.levels))]
        return self.cache.get(pick.block, steps)

    def _on_object(self, label: int) -> Pick:
        holders, odds = self.holders[label]
        index = int(holders[_choice(odds)])
        own = self.objects[index]
        target = _any(np.flatnonzero((own.labels == label) & ~own.ignored))
        size = own.extents[target] * self.scales[index] * BLEND ** np.random.uniform(-1, 1)
        level = int(self.levels.level_of(size))
        return self._pick(index, level, own.corners[target].mean(axis=0), target)

    def _anywhere(self) -> Pick:
        """Goes through all the images in turn, so that none is left out."""
        if not self.unvisited:
            blocks = [
                np.ceil(np.prod(image.size_wh) / (BLOCK_SIDE * self._step(index, 0)) ** 2)
                for index, image in enumerate(self.images)
            ]
            indices = np.repeat(np.arange(len(blocks)), np.array(blocks, dtype=int))
            self.unvisited = np.random.permutation(indices).tolist()
        index = self.unvisited[-1]
        return self._pick(index, _choice(self.level_odds), _point_in(self.images[index]), None)

    def _beside(self, pick: Pick) -> Pick:
        """Another place of the same kind in the same block; or, failing that, the same one."""
        own, index = pick.objects, pick.block.image
        if pick.target is None:
            point, target = _point_in(pick.image), None
        else:
            ratio = own.extents / own.extents[pick.target]
            alike = (own.labels == own.labels[pick.target]) & (abs(np.log(ratio)) < np.log(BLEND))
            target = _any(np.flatnonzero(alike & ~own.ignored))
            point = own.corners[target].mean(axis=0)
        if block_at(index, pick.block.step, pick.image.size_wh, point) != pick.block:
            return pick
        return replace(pick, point=point, target=target)

    def _pick(self, index: int, level: int, point: FloatArray, target: int | None) -> Pick:
        image = self.images[index]
        block = block_at(index, self._step(index, level), image.size_wh, point)
        return Pick(image, self.objects[index], level, self.scales[index], point, target, block)

    def _step(self, index: int, level: int) -> int:
        """Whole squares are averaged first, as in detection."""
        scale = self.scales[index] * self.levels.factors[level]
        return max(1, min(int(1 / scale + 1e-3), *self.images[index].size_wh))


def _odds(weights: FloatArray) -> FloatArray:
    return weights.cumsum() / weights.sum()


def _choice(odds: FloatArray) -> int:
    return min(int(odds.searchsorted(np.random.rand(), side="right")), len(odds) - 1)


def _any(indices: IntArray) -> int:
    return int(indices[np.random.randint(len(indices))])


def _point_in(image: LabelledImage) -> FloatArray:
    low, high = image.window.reshape(2, 2)
    return low + np.random.rand(2) * (high - low)
