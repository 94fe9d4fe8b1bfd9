"""Draw what a model sees in an image, and what a config's assigner makes of its labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ..core.arrays import FloatArray, Pixels
from ..core.errors import InputError
from ..core.levels import extent
from ..core.middle_lines import MiddleLines
from ..core.objects import IGNORED, Labels
from ..core.quads import is_horizontal
from ..core.windows import labels_in_window
from ..detector import Detector
from ..formats.records import LabelledSet
from ..rasters.images import write_image
from ..rasters.raster import Raster
from ..reports.drawing import contact_sheet, draw_outlines
from ..reports.lettering import class_colour
from ..runtime.maps import Maps

PANEL = 640  # pixels
SEEN_SIDE = 512  # of the default window, in the network's pixels
LARGEST_SIDE = 4096


@dataclass(frozen=True)
class View:
    """A window (x1, y1, x2, y2) of a raster, drawn at ``zoom``."""

    raster: Raster
    window: FloatArray

    @classmethod
    def of(cls, raster: Raster, given: Sequence[int] | None, scale: float) -> View:
        """``given`` is x, y, width and height. By default, the middle of the image."""
        size = np.array(raster.size_wh)
        side = np.minimum(size, SEEN_SIDE / scale)
        low, side = np.reshape(given, (2, 2)) if given else ((size - side) // 2, side)
        window = np.append(np.maximum(low, 0), np.minimum(low + side, size))
        if not 1 <= scale * min(window[2:] - window[:2]) <= scale * max(side) <= LARGEST_SIDE:
            raise InputError(
                f"--window must lie in the image of {size[0]} × {size[1]} px, "
                f"and be at most {LARGEST_SIDE / scale:,.0f} px a side"
            )
        return cls(raster, window.astype(np.float64))

    @property
    def zoom(self) -> float:
        """From the raster's pixels to a panel's."""
        return PANEL / max(self.window[2:] - self.window[:2])

    def read(self, scale: float) -> tuple[Pixels, FloatArray]:
        """The window at a scale, and its corner in those pixels."""
        corner = np.floor(self.window[:2] * scale)
        size = np.maximum((self.window[2:] - self.window[:2]) * scale, 1)
        x, y, width, height = np.append(corner, size).astype(int).tolist()
        pixels = self.raster.read(x, y, width, height, scale)
        return np.zeros((height, width, 3), np.uint8) if pixels is None else pixels, corner


def explain_model(detector: Detector, image: Path, window: Sequence[int] | None, out: Path) -> None:
    """For each level: the heat, each foreground cell's vote, and the middle lines found."""
    settings = detector.settings
    with detector.open(image) as raster:
        finest = raster.scale * settings.sizing.factor(raster.size_wh)
        view = View.of(raster, window, finest)
        panels: list[tuple[str, Pixels]] = []
        least = np.broadcast_to(
            settings.class_min_scores or settings.min_score, len(settings.classes)
        )
        for factor in settings.levels.factors:
            pixels, corner = view.read(finest * factor)
            maps = detector.network.maps(pixels)
            sure = maps.objects.scores >= least[maps.objects.labels]
            panels += _panels(view, maps, finest * factor, corner, sure, "heat")
    _write(out, panels, settings.classes)


def explain_config(
    config: Path, data: LabelledSet, image: Path, window: Sequence[int] | None, out: Path
) -> None:
    """For each level: the drift regions, each cell's target, and what those decode to."""
    from ..plugin.engine.configs import Targets

    labels, targets = _labels_of(image, data), Targets(config, data)
    levels, horizontal = targets.levels, bool(is_horizontal(labels.corners).all())
    with Raster(image) as raster:
        finest = targets.sizing.factor(raster.size_wh)
        view = View.of(raster, window, finest)
        panels: list[tuple[str, Pixels]] = []
        sizes = finest * extent(labels.corners)
        corners, _, sliver = labels_in_window(labels.corners, view.window)
        for level, factor in enumerate(levels.factors):
            pixels, corner = view.read(finest * factor)
            own = ~(sliver | levels.too_small(sizes, level) | levels.too_large(sizes, level))
            seen = replace(labels, corners=corners * finest * factor - corner)[own]
            maps = targets.maps(seen, pixels.shape[:2], horizontal=horizontal)
            every = np.ones(len(maps.objects.scores), dtype=bool)
            panels += _panels(view, maps, finest * factor, corner, every, "drift regions")
    _write(out, panels, data.classes)


def _labels_of(image: Path, data: LabelledSet) -> Labels:
    for sample in data.samples():
        if sample.image and sample.labels is not None and sample.image.resolve() == image.resolve():
            return sample.labels[sample.labels.difficulty != IGNORED]
    raise InputError(f"{image}: is not one of the data set's labelled images")


def _panels(
    view: View, maps: Maps, scale: float, corner: FloatArray, shown: np.ndarray, heat_title: str
) -> Iterator[tuple[str, Pixels]]:
    """``maps`` are of the window at ``scale``; ``shown`` picks the objects to draw."""
    picture, origin = view.read(view.zoom)
    cell, start = maps.stride * view.zoom / scale, corner * view.zoom / scale - origin
    colours = np.array([class_colour(label) for label in range(len(maps.heat))])

    matrix = np.column_stack([cell * np.eye(2), start + cell / 2 - 0.5])
    heat, label = (
        cv2.warpAffine(
            plane.astype(np.float32), matrix, picture.shape[1::-1], flags=cv2.INTER_NEAREST
        )
        for plane in (maps.heat.max(axis=0), maps.heat.argmax(axis=0))
    )
    share = 0.9 * heat[..., None]
    tinted = 0.6 * picture * (1 - share) + colours[label.astype(int)] * share
    yield f"{heat_title} at scale {scale:.2g}", tinted.astype(np.uint8)

    votes, voting = maps.votes, (0.6 * picture).astype(np.uint8)
    cells = votes.xy + 0.5
    centres = cells + MiddleLines.from_endpoints(votes.offsets).centre
    _draw(voting, np.stack([cells, centres], axis=1) * cell + start, votes.labels)
    for x, y in (centres * cell + start).astype(int).tolist():
        cv2.circle(voting, (x, y), 1, (255, 255, 255), -1)
    yield "each cell's vote for a centre", voting

    lines, labels, found = maps.objects.lines[shown], maps.objects.labels[shown], picture.copy()
    _draw(found, lines.corners * cell + start, labels)
    draw_outlines(found, lines.endpoints.reshape(-1, 2, 2) * cell + start, (255, 255, 255))
    yield "middle lines", found


def _draw(picture: Pixels, outlines: FloatArray, labels: np.ndarray) -> None:
    for label in np.unique(labels):
        draw_outlines(picture, outlines[labels == label], class_colour(label))


def _write(out: Path, panels: list[tuple[str, Pixels]], classes: Sequence[str]) -> None:
    if out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{out}: the picture's name must end in .png or .jpg")
    write_image(out, contact_sheet(panels, classes, columns=3))
