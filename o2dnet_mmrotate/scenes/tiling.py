"""Where a scene's tiles lie, what they are called, and which labels they hold."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.objects import CUT, PLAIN, Detections, Labels
from ..core.windows import labels_in_window, visible_share
from ..rasters.raster import image_size_wh

_TILE_NAME = re.compile(r"(?P<scene>.+)__(?P<scale>\d+(?:\.\d+)?)__(?P<x>\d+)___(?P<y>\d+)")
MIN_SCALE = 0.005
MAX_SCALE = 16  # a larger number in a tile's name is img_split.py's window size


@dataclass(frozen=True)
class Tile:
    """A rectangle of the scene after it was resized by ``scale``."""

    x: int
    y: int
    width: int
    height: int
    scale: float = 1.0

    @classmethod
    def from_name(cls, name: str, size_wh: tuple[int, int]) -> Tile:
        """From the devkit's names, which are ours, or ``img_split.py``'s. Others are scenes."""
        if not (match := _TILE_NAME.fullmatch(name)):
            return cls(0, 0, *size_wh)
        scale = float(match["scale"]) if 0 < float(match["scale"]) <= MAX_SCALE else 1.0
        return cls(int(match["x"]), int(match["y"]), *size_wh, scale)

    def name(self, scene: str) -> str:
        """The tile's name in the devkit's form."""
        return f"{scene}__{np.format_float_positional(self.scale, trim='-')}__{self.x}___{self.y}"

    @property
    def window(self) -> FloatArray:
        """(x1, y1, x2, y2) in the scene's own pixels."""
        return np.array([self.x, self.y, self.x + self.width, self.y + self.height]) / self.scale

    def to_scene(self, found: Detections) -> Detections:
        """Detections in the tile's pixels, moved to the scene's own."""
        return found.with_corners((found.corners + np.array([self.x, self.y])) / self.scale)

    def labels_from(self, scene: Labels, scene_size_wh: tuple[int, int]) -> Labels:
        """Every object that shows in the tile, with its whole outline. Cut ones are marked."""
        share = visible_share(scene.corners, self.window)
        shown, share = scene[share > 0], share[share > 0]
        # What sticks out of the scene itself is not the tile's doing.
        cut = share < visible_share(shown.corners, np.array([0.0, 0, *scene_size_wh])) - 1e-6
        difficulty = np.where(cut & (shown.difficulty == PLAIN), CUT, shown.difficulty)
        return Labels(shown.corners * self.scale - (self.x, self.y), shown.labels, difficulty)


def scene_of(name: str) -> str:
    """The scene that a tile was cut from. Any other name is its own scene."""
    match = _TILE_NAME.fullmatch(name)
    return match["scene"] if match else name


def check_tiling(size: int, overlap: int, scales: tuple[float, ...] = (1.0,)) -> None:
    """Refuse a tile size or overlap, in pixels, or a scale that cannot work."""
    if size < 32:
        raise InputError(f"a tile must be at least 32 pixels, not {size}")
    if not 0 <= overlap < size:
        raise InputError(f"the overlap must be from 0 to below the tile size {size}, not {overlap}")
    for scale in scales:
        if not MIN_SCALE <= scale <= MAX_SCALE:
            raise InputError(f"a scale must be between {MIN_SCALE} and {MAX_SCALE}, not {scale}")


def tile_grid(
    size_wh: tuple[int, int], size: int | tuple[int, int], overlap: int, scale: float = 1.0
) -> list[Tile]:
    """Tiles of a side, or of a width and height, over the resized scene.

    The last of each row and column ends on its edge.
    """
    width, height = (max(round(side * scale), 1) for side in size_wh)
    across, down = size if isinstance(size, tuple) else (size, size)

    def starts(side: int, step: int) -> list[int]:
        return [*range(0, side - step, step - overlap), max(side - step, 0)]

    return [
        Tile(x, y, min(across, width), min(down, height), scale)
        for y in starts(height, down)
        for x in starts(width, across)
    ]


def as_scored(labels: Labels, image: Path | None) -> Labels:
    """An image's labels as they are; or ``as_shown``, where it is a tile that cuts some."""
    if image and (labels.difficulty == CUT).any():
        return as_shown(labels, image_size_wh(image))
    return labels


def as_shown(labels: Labels, size_wh: tuple[int, int]) -> Labels:
    """A tile's labels with the unscored ones trimmed to it, so that a fragment can match them."""
    shown, _, _ = labels_in_window(labels.corners, np.array([0.0, 0, *size_wh]))
    corners = np.where((labels.difficulty == PLAIN)[:, None, None], labels.corners, shown)
    return Labels(corners, labels.labels, labels.difficulty)
