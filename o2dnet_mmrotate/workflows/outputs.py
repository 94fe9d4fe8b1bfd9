"""What ``o2dnet detect`` can write: a file for each image, or one set for them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import InputError
from ..core.files import atomic
from ..core.objects import Detections, Labels
from ..formats.labels.coco import write_coco
from ..formats.labels.dota import write_dota
from ..formats.labels.labelme import write_labelme
from ..formats.labels.yolo import write_yolo
from ..formats.results.dota_results import result_texts
from ..formats.results.map_layers import write_detections_csv, write_geojson, write_geopackage
from ..rasters.images import write_image
from ..rasters.raster import Raster, image_size_wh
from ..reports.drawing import draw_raster

if TYPE_CHECKING:
    from ..rasters.georeference import Georeference

PICTURE_SIDE = 4096  # pixels, at most
PICTURE_END = ".detections.png"
ON_A_MAP = ("geojson", "gpkg")


@dataclass(frozen=True)
class Scene:
    image: Path
    raster: Raster
    found: Detections

    @property
    def labels(self) -> Labels:
        return as_labels(self.found)


def as_labels(found: Detections) -> Labels:
    return Labels(found.corners, found.labels, np.zeros_like(found.labels))


def georeference_of(raster: Raster) -> Georeference:
    if raster.georeference is None:
        raise InputError(
            f"{raster.source.name}: has no CRS, so it cannot be placed on a map; "
            "georeference it, or use --format csv for pixel coordinates"
        )
    return raster.georeference


def _labelme(path: Path, scene: Scene) -> None:
    image = os.path.relpath(scene.image, path.parent)
    write_labelme(path, scene.labels, scene.found.classes, image, scene.raster.size_wh)


# Format: the end of its file's name, and its writer.
PER_IMAGE: dict[str, tuple[str, Callable[[Path, Scene], None]]] = {
    "geojson": (
        ".geojson",
        lambda to, scene: write_geojson(to, scene.found, georeference_of(scene.raster)),
    ),
    "gpkg": (
        ".gpkg",
        lambda to, scene: write_geopackage(to, scene.found, georeference_of(scene.raster)),
    ),
    "csv": (
        ".csv",
        lambda to, scene: write_detections_csv(to, scene.found, scene.raster.georeference),
    ),
    "dota": (".txt", lambda to, scene: write_dota(to, scene.labels, scene.found.classes)),
    "yolo": (".txt", lambda to, scene: write_yolo(to, scene.labels, scene.raster.size_wh)),
    "labelme": (".json", _labelme),
    "picture": (
        PICTURE_END,
        lambda to, scene: write_image(to, draw_raster(scene.raster, scene.found, PICTURE_SIDE)),
    ),
}


def write_task1(out: Path, results: Mapping[str, Detections], classes: Sequence[str]) -> None:
    with ExitStack() as together:  # no class's file appears until all are written
        for name, text in result_texts(results, classes).items():
            together.enter_context(atomic(out / name)).write_bytes(text.encode())


def write_coco_results(
    out: Path, results: Mapping[str, Detections], images: Mapping[str, Path], classes: Sequence[str]
) -> None:
    listed = (
        (images[name].name, image_size_wh(images[name]), as_labels(found))
        for name, found in results.items()
    )
    scores = [score for found in results.values() for score in found.scores.tolist()]
    write_coco(out / "detections.coco.json", listed, classes, scores)
