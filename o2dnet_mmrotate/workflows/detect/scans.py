"""A model's detections in an image or a mosaic, saved so that a rerun need not find them again."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.objects import Detections, SourceImage
from ...core.tasks import Task
from ...detector import Detector
from ...formats.classes import chosen_labels
from ...rasters.headers import Header, size_and_time
from ...rasters.raster import Raster
from ...rasters.video import is_video
from ...scenes.tile_results import TiledScene, load_tiled_scenes, save_tiled_scenes
from ...shipped import model_path
from ..progress import progress

if TYPE_CHECKING:
    from .areas import Zones

READING = 2  # raise it when the same files come to give other pixels, and saved results go stale
ZONE_MARGIN = 128  # pixels of the network's that are scanned round the zones


@dataclass(frozen=True)
class Options:
    """The options of ``o2dnet detect``."""

    formats: Sequence[str] = ()  # by default geojson where an image has a CRS, and else csv
    min_score: float | None = None  # by default the model's own; task1, being ranked, keeps all
    classes: Sequence[str] | None = None  # to keep; by default all
    scales: Sequence[float] = (1.0,)
    tta: bool = False
    area: Path | None = None
    bands: Sequence[int] | None = None
    device: str | None = None
    mosaic: bool = False


@dataclass(frozen=True)
class Job:
    """What is scanned as one whole: an image, a video or, in a mosaic, rasters that touch."""

    name: str
    images: dict[str, Path]  # by identity in the output folder

    @property
    def first(self) -> Path:
        """Its first file, which outside a mosaic is its only one."""
        return next(iter(self.images.values()))


class Scanner:
    """A model with a run's options, and a folder in which to save each job's tiles."""

    def __init__(self, model: Path, options: Options, saved: Path) -> None:
        self.model, self.options, self.saved = model_path(model), options, saved
        self.zones: Zones | None = None
        if options.area:
            from . import areas  # slow to load

            self.zones = areas.Zones.read(options.area)
        self.detector = Detector.load(model, device=options.device, bands=options.bands)
        self.labels = chosen_labels(options.classes, self.detector.classes)
        self._headers: dict[Path, Header] = {}

    def header(self, image: Path) -> Header:
        """An image's header, as it was when this run first looked."""
        if image not in self._headers:
            self._headers[image] = Header.read(image)
        return self._headers[image]

    def open(self, job: Job) -> Raster:
        """Open a job's image, or the mosaic of its images."""
        paths = list(job.images.values())
        if len(paths) == 1:
            return self.detector.open(paths[0])
        from ...rasters.mosaic import Mosaic  # slow to load

        mosaic = Mosaic([self.header(path) for path in paths], self.detector.settings.imagery)
        return self.detector.open(mosaic)

    @cached_property
    def _settings(self) -> str:
        options, model = self.options, hashlib.sha256(self.model.read_bytes()).hexdigest()
        zones = self.zones and self.zones.digest
        return repr([READING, model, zones, list(options.scales), options.tta, options.bands])

    def origin(self, job: Job) -> str:
        """Text that changes when anything does that the job's detections depend on."""
        versions = [(name, self._version(path)) for name, path in job.images.items()]
        return hashlib.sha256(ascii([self._settings, versions]).encode()).hexdigest()

    def _version(self, path: Path) -> str:
        return (
            size_and_time(path) if is_video(path) and path.exists() else self.header(path).version
        )

    def task(self, job: Job) -> Task[Detections]:
        """Finds all of a job's objects, whatever their score: in saved tiles where those hold."""
        path, origin, options = self.saved / f"{job.name}.npz", self.origin(job), self.options
        scene = load_tiled_scenes(path).get(job.name) if path.exists() else None
        raster = self.open(job)
        image = SourceImage(partial(self.open, job), raster.georeference, job.first)
        is_light = self.detector.is_small(raster) and not (self.zones or options.mosaic)

        def scanned() -> TiledScene:
            margin = ZONE_MARGIN / (raster.scale * min(options.scales))
            area = self.zones.over(raster).surroundings(margin) if self.zones else None
            with progress(None, "tile", leave=False, is_shown=not is_light) as bar:
                scene = self.detector.scan(
                    raster, scales=options.scales, tta=options.tta, area=area, report=bar.reach
                )
            save_tiled_scenes(path, {job.name: replace(scene, origin=origin)})
            return scene

        def work() -> Detections:
            with raster:
                found = (scene if scene and scene.origin == origin else scanned()).stitched()
            if self.zones and image.georeference:
                found = found[np.unique(self.zones.holding(found, image.georeference)[0])]
            return replace(found, image=image)

        return Task(work, is_light)

    def frames(self, video: Path) -> Iterator[Detections]:
        """What is kept of each frame's objects."""
        options = self.options
        return self.detector.detect_each(
            video,
            min_score=options.min_score,
            classes=self.labels,
            scales=options.scales,
            tta=options.tta,
        )

    def kept(self, found: Detections, *, ranked: bool = False) -> Detections:
        """Those of ``--classes`` that reach ``--min-score``; by default, if ``ranked``, any."""
        least = self.options.min_score
        return self.detector.kept(found, 0 if ranked and least is None else least, self.labels)
