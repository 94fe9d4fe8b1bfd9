"""Write generated harbours, in which long grey ships lie hull to hull along grey piers.

./run python benchmarks/moored.py OUT [--hulls]

With --hulls the training labels are horizontal, to try --orient.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.overlap import find_overlaps
from o2dnet_mmrotate.core.quads import corners_to_hboxes, hboxes_to_corners, rboxes_to_corners
from o2dnet_mmrotate.formats.labels.dota import write_dota
from o2dnet_mmrotate.rasters.images import write_image

SPLITS, SIZE_WH = {"train": 400, "test": 100}, (1100, 800)
LENGTHS, ASPECTS, GAPS = (90, 750), (5, 11), (0, 4)  # lengths and gaps are in pixels
# Outlines along and across a box, which reaches from -1 to 1.
SHIP = np.array([(-1, -0.7), (-0.6, -1), (0.5, -1), (1, 0), (0.5, 1), (-0.6, 1), (-1, 0.7)])
BOX = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def paint(pixels: np.ndarray, rbox: np.ndarray, outline: np.ndarray, colour: np.ndarray) -> None:
    cos, sin = np.cos(rbox[4]), np.sin(rbox[4])
    points = (outline * rbox[2:4] / 2) @ np.array([(cos, sin), (-sin, cos)]) + rbox[:2] - 0.5
    cv2.fillPoly(pixels, [(16 * points).astype(np.int32)], colour.tolist(), cv2.LINE_AA, shift=4)


def paint_deck(
    rng: np.random.Generator, pixels: np.ndarray, rbox: np.ndarray, outline: np.ndarray
) -> None:
    """A ship or a pier, with a dark edge and things on it."""
    grey = rng.normal(130, 15) + rng.normal(0, 4, 3)
    paint(pixels, rbox, outline, 0.6 * grey)
    paint(pixels, rbox, outline * (0.99, 0.88), grey)
    for _ in range(20):
        part = BOX * rng.uniform((0.01, 0.1), (0.1, 0.5)) + rng.uniform((-0.8, -0.3), (0.6, 0.3))
        paint(pixels, rbox, part, grey + rng.normal(0, 35))


def berth(rng: np.random.Generator) -> np.ndarray:
    """Rotated boxes (N, 5) of a pier and the one to five ships beside it."""
    count, angle = rng.integers(2, 7), rng.uniform(0, 2 * np.pi)
    lengths = np.exp(rng.uniform(*np.log(LENGTHS))) * rng.uniform(0.7, 1, count)
    widths = lengths / rng.uniform(*ASPECTS, count)
    across = (widths + rng.uniform(*GAPS, count)).cumsum() - widths / 2
    along, (cos, sin) = lengths * rng.uniform(-0.1, 0.1, count), (np.cos(angle), np.sin(angle))
    centres = np.column_stack([along, across]) @ np.array([(cos, sin), (-sin, cos)])
    angles = angle + np.pi * rng.integers(2, size=count)
    return np.column_stack([centres + rng.uniform(0, SIZE_WH), lengths, widths, angles])


def harbour(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, and the ships' corners (N, 4, 2)."""
    water = rng.normal((45, 65, 75), 12) + rng.normal(0, 10, (6, 8, 1))
    pixels = cv2.resize(water, SIZE_WH, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)
    taken, ships = np.zeros((0, 4, 2)), [np.zeros((0, 4, 2))]
    for rboxes in sorted((berth(rng) for _ in range(12)), key=lambda boxes: -boxes[0, 2]):
        corners = rboxes_to_corners(rboxes)
        inside = (corners[1:] > 0).all() and (corners[1:] < SIZE_WH).all()
        if inside and not len(find_overlaps(corners, taken).iou):
            for index, rbox in enumerate(rboxes):
                paint_deck(rng, pixels, rbox, SHIP if index else BOX)
            taken = np.concatenate([taken, corners])
            ships.append(corners[1:])
    noisy = cv2.GaussianBlur(pixels, (0, 0), 1) + rng.normal(0, 5, (*SIZE_WH[::-1], 1))
    return noisy.clip(0, 255).astype(np.uint8), np.concatenate(ships)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--hulls", action="store_true")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    for split, count in SPLITS.items():
        for index in range(count):
            pixels, corners = harbour(rng)
            if options.hulls and split == "train":
                corners = hboxes_to_corners(corners_to_hboxes(corners))
            zeros, folder = np.zeros(len(corners), int), options.out / split
            write_image(folder / f"images/{split}{index}.jpg", pixels)
            write_dota(
                folder / f"labelTxt/{split}{index}.txt", Labels(corners, zeros, zeros), ["ship"]
            )


if __name__ == "__main__":
    main()
