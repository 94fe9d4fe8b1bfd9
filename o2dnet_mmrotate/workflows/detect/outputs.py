"""What ``o2dnet detect`` can write: a file for each image, or one set for them all."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.files import write_text
from ...core.objects import Detections, Labels
from ...formats.discovery.folders import PICTURE_END, VIDEO_END
from ...formats.labels.coco import write_coco
from ...formats.labels.dota import write_dota
from ...formats.labels.labelme import write_labelme
from ...formats.labels.yolo import write_yolo
from ...formats.results.dota_results import result_texts
from ...formats.results.map_layers import (
    columns_of,
    rows_of,
    write_detections_csv,
    write_geojson,
    write_geopackage,
    writing_csv,
)
from ...rasters.headers import Header
from ...rasters.images import write_image
from ...rasters.video import writing_video

COCO_FILE, COUNTS_FILE, MOSAIC = "detections.coco.json", "area_counts.csv", "mosaic"
ON_A_MAP = ("geojson", "gpkg")
LAYERS = {"geojson": write_geojson, "gpkg": write_geopackage, "csv": write_detections_csv}


@dataclass(frozen=True)
class Scene:
    """An image, and what was found in it."""

    image: str  # its path from the output folder
    size_wh: tuple[int, int]
    found: Detections

    @property
    def labels(self) -> Labels:
        """The detections, as labels."""
        return _as_labels(self.found)


Writer = Callable[[Path, Scene], None]


def _as_labels(found: Detections) -> Labels:
    return Labels(found.corners, found.labels, np.zeros_like(found.labels))


def _layer(kind: str) -> Writer:
    return lambda to, scene: LAYERS[kind](to, [scene.found])


def _labelme(path: Path, scene: Scene) -> None:
    write_labelme(path, scene.labels, scene.found.classes, scene.image, scene.size_wh)


# Format: the end of its file's name, and its writer.
PER_IMAGE: dict[str, tuple[str, Writer]] = {
    **{kind: (f".{kind}", _layer(kind)) for kind in LAYERS},
    "dota": (".txt", lambda to, scene: write_dota(to, scene.labels, scene.found.classes)),
    "yolo": (".txt", lambda to, scene: write_yolo(to, scene.labels, scene.size_wh)),
    "labelme": (".json", _labelme),
    "picture": (PICTURE_END, lambda to, scene: write_image(to, scene.found.plot())),
}
PER_VIDEO = {"csv": ".csv", "picture": VIDEO_END}


def write_frames(frames: Iterable[Detections], rate: float, files: Mapping[str, Path]) -> None:
    """Write a video's rows and its drawn copy as the frames come. ``files`` are by format."""
    with ExitStack() as stack:
        write_rows = write_frame = None
        if "csv" in files:
            write_rows = stack.enter_context(writing_csv(files["csv"]))
        if "picture" in files:
            write_frame = stack.enter_context(writing_video(files["picture"], rate))
        for found in frames:
            if write_rows:
                columns = columns_of(found)
                write_rows([tuple(columns)] * (found.frame == 0) + list(rows_of(columns)))
            if write_frame:
                write_frame(found.plot())


def write_task1(out: Path, results: Mapping[str, Detections], classes: Sequence[str]) -> None:
    """Write a Task 1 file for each class, from each named image's detections."""
    for name, text in result_texts(results, classes).items():
        write_text(out / name, text)


def write_coco_results(
    path: Path, results: Sequence[tuple[Header, Detections]], classes: Sequence[str]
) -> None:
    """Write COCO JSON. If file names repeat, each is a path from the folder that holds them all."""
    images = [os.path.abspath(header.path) for header, _ in results]
    names = [os.path.basename(image) for image in images]
    if len({*names}) < len(names):
        root = os.path.commonpath(images)
        names = [Path(image).relative_to(root).as_posix() for image in images]
    listed = (
        (name, header.size_wh, _as_labels(found)) for name, (header, found) in zip(names, results)
    )
    scores = [score for _, found in results for score in found.scores.tolist()]
    write_coco(path, listed, classes, scores)
