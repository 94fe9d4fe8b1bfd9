"""Generated aerial scenes, with the kinds of object that are hard for an oriented detector."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ..core.arrays import FloatArray, Pixels
from ..core.objects import Labels
from ..core.overlap import find_overlaps
from ..core.quads import corners_to_hboxes, rboxes_to_corners
from ..core.windows import clearance
from ..formats.labels.dota import write_class_list, write_dota
from ..rasters.images import write_image

# Class: least and most (length, width) in pixels, the most that are parked side by side, colour.
KINDS = {
    "car": ((20, 9), (26, 11), 7, (215, 70, 60)),
    "barge": ((70, 11), (120, 16), 1, (225, 225, 215)),
    "roof": ((24, 24), (40, 40), 1, (60, 100, 200)),
}
CLASSES = tuple(KINDS)
GAP = 2  # pixels between parked cars
UPRIGHT_SHARE = 0.25


def generate_scene(rng: np.random.Generator, size: int = 256) -> tuple[Pixels, Labels]:
    """An RGB scene (size, size, 3), and its objects in pixels."""
    pixels, parts = _ground(rng, size), [Labels()]
    for label in rng.integers(len(CLASSES), size=size * size // 3000):
        rboxes = _group(rng, CLASSES[label], size)
        corners = rboxes_to_corners(rboxes)
        padded = rboxes_to_corners(rboxes + np.array([0, 0, 2 * GAP, 2 * GAP, 0]))
        inside = (clearance(corners_to_hboxes(corners), np.array([0.0, 0, size, size])) > 0).all()
        if inside and not len(find_overlaps(padded, Labels.concatenate(parts).corners).iou):
            for outline in corners:
                colour = np.array(KINDS[CLASSES[label]][3]) + rng.normal(0, 18, 3)
                points = ((outline - 0.5) * 16).round().astype(np.int32)
                cv2.fillConvexPoly(pixels, points, colour.tolist(), cv2.LINE_8, shift=4)
            parts.append(Labels(corners, np.full(len(corners), label), np.zeros(len(corners), int)))
    noisy = cv2.GaussianBlur(pixels, (0, 0), 0.6) + rng.normal(0, 5, pixels.shape)
    return noisy.clip(0, 255).astype(np.uint8), Labels.concatenate(parts)


def _ground(rng: np.random.Generator, size: int) -> Pixels:
    patches = rng.normal((85, 100, 70), 9, (8, 8, 3)) + rng.normal(0, 16, (8, 8, 1))
    smooth = cv2.resize(patches, (size, size), interpolation=cv2.INTER_CUBIC)
    return smooth.clip(0, 255).astype(np.uint8)


def _group(rng: np.random.Generator, name: str, size: int) -> FloatArray:
    least, most, crowd, _ = KINDS[name]
    length, width = np.array(least) + rng.random() * np.subtract(most, least)
    upright = rng.random() < UPRIGHT_SHARE
    angle = rng.integers(2) * np.pi / 2 if upright else rng.uniform(0, np.pi)
    steps = np.arange(rng.integers(crowd) + 1)[:, None] * (width + GAP)
    centres = rng.uniform(0, size, 2) + steps * (-np.sin(angle), np.cos(angle))
    return np.column_stack([centres, np.tile([length, width, angle], (len(centres), 1))])


def write_generated_set(
    root: Path, counts: dict[str, int], *, size: int = 256, seed: int = 0
) -> None:
    """``counts`` gives each split's number of scenes. The layout is DOTA's."""
    rng = np.random.default_rng(seed)
    for split, count in counts.items():
        for index in range(count):
            pixels, labels = generate_scene(rng, size)
            write_image(root / split / "images" / f"{split}{index:03}.png", pixels)
            write_dota(root / split / "labelTxt" / f"{split}{index:03}.txt", labels, CLASSES)
    write_class_list(root, CLASSES)
