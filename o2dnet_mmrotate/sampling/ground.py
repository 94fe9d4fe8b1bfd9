"""Where images lie: on the Earth, or in the scene that they were cut from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from ..core.arrays import FloatArray, IntArray
from ..core.quads import hboxes_to_corners
from ..scenes.tiling import Tile, scene_of
from .images import LabelledImage

EARTH = "/Earth"  # no file's stem
_ROBOFLOW_COPY = re.compile(r"(?:_[A-Za-z]{3,4})?\.rf\.\w+$")


def original_stem(image: LabelledImage) -> str:
    """The stem that an image had before Roboflow made its copies."""
    return _ROBOFLOW_COPY.sub("", image.path.stem)


@dataclass(frozen=True)
class Place:
    """Images of one frame can show the same ground."""

    frame: str
    matrix: FloatArray  # (2, 3): from (x, y, 1) in the image to the frame

    def of(self, points: FloatArray) -> FloatArray:
        """Pixels (..., 2) in the frame's coordinates."""
        return points @ self.matrix[:, :2].T + self.matrix[:, 2]


def places_of(images: Sequence[LabelledImage]) -> list[Place]:
    """An image with no georeference and no tile's name is a frame of its own."""
    stems = [image.path.stem for image in images]
    tiled = {scene_of(stem) for stem in stems if scene_of(stem) != stem}
    places = []
    for image in images:
        stem, (width, height) = image.path.stem, image.size_wh
        if image.georeference:
            corners = image.georeference.to_degrees(np.array([[0.0, 0], [width, 0], [0, height]]))
            steps = (corners[1:] - corners[0] + 180) % 360 - 180  # also across the antimeridian
            places.append(Place(EARTH, np.column_stack([steps.T / (width, height), corners[0]])))
        else:
            tile = Tile.from_name(stem, image.size_wh)
            matrix = np.array([[1, 0, tile.x], [0, 1, tile.y]]) / tile.scale
            frame = scene_of(stem) if scene_of(stem) in tiled else str(image.path.resolve())
            places.append(Place(frame, matrix))
    return places


def find_shared_ground(images: Sequence[LabelledImage], places: Sequence[Place]) -> IntArray:
    """(P, 2) index pairs of images that overlap by more than a pixel."""
    frames = defaultdict(list)
    for index, place in enumerate(places):
        frames[place.frame].append(index)
    pairs = [np.empty((0, 2), dtype=np.int64)]
    for members in frames.values():
        if len(members) > 1:
            inner = np.array([images[index].window for index in members]) + np.array([1, 1, -1, -1])
            outlines = [
                places[index].of(box) for index, box in zip(members, hboxes_to_corners(inner))
            ]
            footprints = shapely.polygons(outlines)
            found = shapely.STRtree(footprints).query(footprints, predicate="intersects")
            pairs.append(np.array(members)[found.T[found[0] < found[1]]])
    return np.concatenate(pairs)


def cut_along(
    image: LabelledImage, place: Place, direction: FloatArray, limit: float
) -> tuple[LabelledImage | None, LabelledImage | None]:
    """The parts of an image on either side of a line in its frame: below ``limit``, and above.

    Each is a rectangle, so where the line is oblique a wedge belongs to neither.
    """
    *slopes, start = direction @ place.matrix
    axis = int(np.argmax(np.abs(slopes) * image.size_wh))
    crossings = (limit - start - slopes[1 - axis] * image.window[[1 - axis, 3 - axis]]) / slopes[
        axis
    ]
    first, second = image.window, image.window
    first[axis + 2] = min(first[axis + 2], np.floor(crossings.min()))
    second[axis] = max(second[axis], np.ceil(crossings.max()))
    before, after = (_part(image, window) for window in (first, second))
    return (before, after) if slopes[axis] > 0 else (after, before)


def _part(image: LabelledImage, window: FloatArray) -> LabelledImage | None:
    if (window == image.window).all():
        return image
    left, top, right, bottom = window.astype(int).tolist()
    return (
        image.cropped((left, top, right, bottom)) if min(right - left, bottom - top) >= 8 else None
    )
