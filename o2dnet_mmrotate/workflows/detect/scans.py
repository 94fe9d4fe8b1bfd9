"""A model's detections in an image or a mosaic, saved so that a rerun need not find them again."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.objects import Detections
from ...detector import Detector
from ...rasters.headers import Header
from ...rasters.raster import Raster
from ...scenes.tile_results import load_tiled_scenes, save_tiled_scenes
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
    scales: Sequence[float] = (1.0,)
    tta: bool = False
    area: Path | None = None
    bands: Sequence[int] | None = None
    device: str | None = None
    mosaic: bool = False


@dataclass(frozen=True)
class Job:
    """What is scanned as one raster: an image or, in a mosaic, rasters that touch."""

    name: str
    images: dict[str, Path]  # by identity in the output folder


class Scanner:
    """A model with a run's options, and a folder in which to save each job's tiles."""

    def __init__(self, model: Path, options: Options, saved: Path) -> None:
        self.model, self.options, self.saved = model_path(model), options, saved
        self.zones: Zones | None = None
        if options.area:
            from . import areas  # slow to load

            self.zones = areas.Zones.read(options.area)
        self.detector = Detector.load(model, device=options.device, bands=options.bands)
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
        versions = [(name, self.header(path).version) for name, path in job.images.items()]
        return hashlib.sha256(ascii([self._settings, versions]).encode()).hexdigest()

    def detections(self, job: Job, raster: Raster) -> Detections:
        """All within the zones, whatever their score: from saved tiles where those still hold."""
        path, origin = self.saved / f"{job.name}.npz", self.origin(job)
        scene = load_tiled_scenes(path).get(job.name) if path.exists() else None
        zones, place = self.zones, raster.georeference
        if scene is None or scene.origin != origin:
            margin = ZONE_MARGIN / (raster.scale * min(self.options.scales))
            area = zones.over(raster).surroundings(margin) if zones else None
            with progress(None, "tile", leave=False) as bar:
                scene = self.detector.scan(
                    raster,
                    scales=self.options.scales,
                    tta=self.options.tta,
                    area=area,
                    report=bar.reach,
                )
            save_tiled_scenes(path, {job.name: replace(scene, origin=origin)})
        found = scene.stitched()
        return found[np.unique(zones.holding(found, place)[0])] if zones and place else found

    def confident(self, found: Detections) -> Detections:
        """Those that reach ``--min-score``, or else the model's own threshold."""
        return self.detector.settings.confident(found, self.options.min_score)
