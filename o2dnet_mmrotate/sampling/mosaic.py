"""Four crops in one square, each turned, flipped, scaled and recoloured, with their labels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray, Pixels
from ..core.levels import Levels, extent
from ..core.quads import hboxes_to_corners
from ..core.windows import labels_in_window
from .sampler import Pick, Sampler

SPECK = 6  # network pixels; at a coarse level, a smaller object is plain background
UNLABELLED_WEIGHT = 0.1  # of the background, for a class that an image's data set does not label
LUMA = np.array([0.299, 0.587, 0.114])
Window = tuple[int, int, int, int]


@dataclass(frozen=True)
class Augmentation:
    """How each crop is varied. ``ObjectMosaic`` describes the options."""

    scale_jitter: float = 1.3
    turn_share: float = 0.5
    upright: bool = False
    gain_jitter: float = 1.3
    colour_jitter: float = 0.0

    @property
    def turns(self) -> bool:
        """Whether crops come at any angle, at which a horizontal label is only a hull."""
        return not self.upright and self.turn_share > 0


@dataclass(frozen=True)
class Mosaic:
    """A training image and its N labels."""

    pixels: Pixels
    corners: FloatArray  # (N, 4, 2)
    labels: IntArray
    ignored: BoolArray
    background: FloatArray  # (N,) the weight that the background keeps in an ignored label
    is_hull: BoolArray  # the label is only a box round the object, along its own image's axes
    axes: FloatArray  # (N, 2, 2): columns are where a pixel of the finest level's x and y went


def make_mosaic(sampler: Sampler, size: int, augmentation: Augmentation) -> Mosaic:
    """Aerial images are mostly background, so four crops show several times as many objects."""
    picks = [sampler.draw() for _ in range(4)]
    picks.sort(key=lambda pick: _room_needed(pick, sampler.levels))
    canvas = np.empty((size, size, 3), dtype=np.uint8)
    windows = _quarters(size, _room_needed(picks[-1], sampler.levels))
    crops = [
        _paste(sampler, pick, canvas, window, augmentation) for pick, window in zip(picks, windows)
    ]
    return _labelled(canvas, picks, crops, np.array(windows, dtype=np.float64), sampler.levels)


def _room_needed(pick: Pick, levels: Levels) -> float:
    if pick.target is None:
        return 0
    x1, y1, x2, y2 = pick.objects.hboxes[pick.target]
    return max(x2 - x1, y2 - y1) * pick.finest_scale * levels.factors[pick.level]


def _quarters(size: int, needed: float) -> list[Window]:
    """Four windows that fill the square, smallest first. The last has the room needed."""
    sides = np.maximum(np.random.uniform(0.5, 0.75, 2) * size, min(needed + 8, 0.9 * size))
    x, y = np.where(np.random.rand(2) < 0.5, sides, size - sides).astype(int).tolist()
    windows = [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]
    return sorted(windows, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))


@dataclass(frozen=True)
class _Crop:
    shown: IntArray  # which of its image's objects may show
    corners: FloatArray  # theirs, on the canvas
    axes: FloatArray  # (2, 2)
    is_hull: bool


def _paste(
    sampler: Sampler, pick: Pick, canvas: Pixels, window: Window, augmentation: Augmentation
) -> _Crop:
    left, top, right, bottom = window
    size_wh = np.array([right - left, bottom - top])
    axes = sampler.levels.factors[pick.level] * _random_linear_map(augmentation)
    linear = pick.finest_scale * axes
    inverse = np.linalg.inv(linear)
    reach = abs(inverse) @ size_wh / 2  # half the crop's extent in the image
    centre = _centre(pick, linear, inverse, size_wh)
    shift = size_wh / 2 - linear @ centre

    pixels, origin = sampler.pixels(pick)
    from_block = linear * pick.block.step
    # OpenCV puts a pixel's centre on whole numbers; labels put its corner there.
    offset = shift + linear @ origin + from_block.sum(axis=1) / 2 - 0.5
    crop = cv2.warpAffine(pixels, np.column_stack([from_block, offset]), size_wh.tolist())
    canvas[top:bottom, left:right] = cv2.transform(crop, _random_colours(augmentation))

    hboxes = pick.objects.hboxes
    near = ((hboxes[:, :2] < centre + reach) & (hboxes[:, 2:] > centre - reach)).all(axis=1)
    corners = pick.objects.corners[near] @ linear.T + (shift + (left, top))
    return _Crop(np.flatnonzero(near), corners, axes, pick.image.horizontal and augmentation.turns)


def _random_linear_map(augmentation: Augmentation) -> FloatArray:
    scale = _jitter(augmentation.scale_jitter)
    if augmentation.upright:
        return scale * np.eye(2)
    turns, any_angle, flip = np.random.rand(3)
    angle = math.pi / 2 * (4 * turns if any_angle < augmentation.turn_share else int(4 * turns))
    cos, sin, flip = math.cos(angle), math.sin(angle), 1 if flip < 0.5 else -1
    return scale * np.array([[cos * flip, -sin], [sin * flip, cos]])


def _centre(pick: Pick, linear: FloatArray, inverse: FloatArray, size_wh: IntArray) -> FloatArray:
    """A centre for the crop, in the image, that shows the object whole if it fits."""
    own_wh = np.zeros(2)
    if pick.target is not None:
        own_wh = np.ptp(pick.objects.corners[pick.target] @ linear.T, axis=0)
    slack = np.maximum(size_wh - own_wh, 0) / 2
    wanted = pick.point + inverse @ (slack * np.random.uniform(-1, 1, 2))
    # Padding teaches nothing, so move off it as far as the object allows.
    low, high = pick.image.window.reshape(2, 2)
    margin = np.minimum(abs(inverse) @ size_wh, high - low) / 2
    inside = np.clip(wanted, low + margin, high - margin)
    return pick.point + inverse @ np.clip(linear @ (inside - pick.point), -slack, slack)


def _random_colours(augmentation: Augmentation) -> FloatArray:
    """A (3, 3) map of RGB. Black stays black, as where a raster has no data."""
    gain, amount = _jitter(augmentation.gain_jitter), augmentation.colour_jitter
    saturation, *cast = 1 + amount * np.random.uniform(-1, 1, 4) * (3, 0.4, 0.4, 0.4)
    mix = max(saturation, 0) * (np.eye(3) - LUMA) + LUMA
    return gain * np.array(cast)[:, None] * mix


def _jitter(most: float) -> float:
    return most ** np.random.uniform(-1, 1)


def _labelled(
    canvas: Pixels, picks: list[Pick], crops: list[_Crop], windows: FloatArray, levels: Levels
) -> Mosaic:
    """The crops' labels: trimmed to their windows, and ignored where another level has them."""
    crop = np.repeat(np.arange(4), [len(each.shown) for each in crops])
    labels, ignored = (
        np.concatenate([getattr(pick.objects, name)[own.shown] for pick, own in zip(picks, crops)])
        for name in ("labels", "ignored")
    )
    whole = np.concatenate([each.corners for each in crops])
    level = np.array([pick.level for pick in picks])[crop]
    factors, sizes = np.array(levels.factors)[level], extent(whole)
    kept = (level == 0) | (sizes >= SPECK)
    crop, labels, ignored, level = crop[kept], labels[kept], ignored[kept], level[kept]
    whole, sizes = whole[kept], (sizes / factors)[kept]
    corners, shows, sliver = labels_in_window(whole, windows[crop])
    # Only the middle of too large an object is ignored: a part of it is no object.
    large = levels.too_large(sizes, level) & ~ignored
    middle = corners[large].mean(axis=1, keepdims=True)
    corners[large] = (corners[large] + middle) / 2
    ignored = ignored | sliver | large | levels.too_small(sizes, level)

    unlabelled = [(own, label) for own in range(4) for label in picks[own].image.unlabelled]
    in_crop, absent = np.array(unlabelled, dtype=np.int64).reshape(-1, 2).T
    crop = np.append(crop[shows], in_crop)
    return Mosaic(
        pixels=canvas,
        corners=np.concatenate([corners[shows], hboxes_to_corners(windows[in_crop])]),
        labels=np.append(labels[shows], absent),
        ignored=np.append(ignored[shows], np.ones(len(absent), dtype=bool)),
        background=np.repeat([0, UNLABELLED_WEIGHT], [int(shows.sum()), len(absent)]).astype(
            np.float32
        ),
        is_hull=np.array([each.is_hull for each in crops])[crop],
        axes=np.array([each.axes for each in crops], dtype=np.float32)[crop],
    )
