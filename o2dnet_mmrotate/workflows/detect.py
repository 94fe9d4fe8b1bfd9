"""Detect in a batch of images: resumable, past bad files, and shared out under ``torchrun``."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from ..core.errors import InputError
from ..core.files import check_writable, write_text
from ..core.objects import Detections
from ..detector import Detector
from ..formats.discovery.folders import Folders, refuse_twins, unique_names
from ..formats.labels.dota import CLASS_LIST, write_class_list
from ..formats.results.map_layers import write_csv
from ..formats.syntax.documents import read_json
from ..rasters.raster import Raster
from ..scenes.tile_results import TiledScene, load_tiled_scenes, save_tiled_scenes
from ..shipped import model_path
from .areas import Areas, membership
from .outputs import (
    ON_A_MAP,
    PER_IMAGE,
    PICTURE_END,
    Scene,
    georeference_of,
    write_coco_results,
    write_task1,
)
from .progress import progress

RECORDS = ".detect"  # each image's raw detections, and what became of it
CLAIMS = f"{RECORDS}/written"  # an empty twin of each file that we wrote


@dataclass(frozen=True)
class Options:
    formats: Sequence[str] = ()  # by default geojson where an image has a CRS, and else csv
    min_score: float | None = None  # by default the model's own; task1, being ranked, keeps all
    scales: Sequence[float] = (1.0,)
    tta: bool = False
    area: Path | None = None
    bands: Sequence[int] | None = None
    device: str | None = None


@dataclass
class Outcome:
    images: int = 0  # of this process, as are the next two
    skipped: int = 0
    objects: int = 0
    failures: list[str] = field(default_factory=list)  # of all, once all have ended


class Batch:
    def __init__(self, model: Path, inputs: Sequence[Path], out: Path, options: Options) -> None:
        if {"dota", "yolo"} <= {*options.formats}:
            raise InputError(
                "dota and yolo both write <image>.txt; give them separate runs and folders"
            )
        self.model, self.out, self.options = model_path(model), out, options
        self.images = _find_images(inputs)
        self.areas = Areas.read(options.area) if options.area else None
        self._check_out()
        self.detector = Detector.load(model, device=options.device, bands=options.bands)
        given = options.min_score
        self.min_score = self.detector.settings.min_score if given is None else given

    def _check_out(self) -> None:
        """Results are named as labels are, so replace no file that an earlier run did not write."""
        kinds = [kind for kind in self.options.formats or ("geojson", "csv") if kind in PER_IMAGE]
        files = {f"{name}{PER_IMAGE[kind][0]}" for name in self.images for kind in kinds}
        if {"dota", "yolo"} & {*kinds}:
            files.add(CLASS_LIST)
        for file in sorted(files):
            if (self.out / file).exists() and not (self.out / CLAIMS / file).exists():
                raise InputError(
                    f"{self.out / file}: was not written by detect; give another --out"
                )
        check_writable(self.out / CLAIMS / "any")

    def _claimed(self, file: str) -> Path:
        (self.out / CLAIMS / file).touch()
        return self.out / file

    def run(self) -> Outcome:
        rank, size = (int(os.environ.get(*pair)) for pair in (("RANK", 0), ("WORLD_SIZE", 1)))
        outcome = Outcome()
        for name in progress(list(self.images)[rank::size], "image"):
            record = self._record(name)
            finished = (
                record
                and not record["error"]
                and all((self.out / file).exists() for file in record["files"])
            )
            if not finished:
                record = self._process(name)
            outcome.images += not record["error"]
            outcome.skipped += bool(finished)
            outcome.objects += record["objects"]

        # The last process to end speaks for all: torchrun stops the rest when one fails.
        records = {name: self._record(name) for name in self.images}
        if all(records.values()):
            outcome.failures = [record["error"] for record in records.values() if record["error"]]
            if good := {name: record for name, record in records.items() if not record["error"]}:
                self._write_shared(good)
        return outcome

    @cached_property
    def _inference_stamp(self) -> str:
        options, digest = self.options, hashlib.sha256(self.model.read_bytes())
        for layer in self.areas.layers if self.areas else []:
            digest.update(repr([layer.crs, *shapely.to_wkb(layer.shapes)]).encode())
        return f"{digest.hexdigest()} {list(options.scales)} {options.tta} {options.bands}"

    def _origin(self, name: str) -> str:
        image = self.images[name]
        version = (image.stat().st_size, image.stat().st_mtime_ns) if image.exists() else None
        return f"{self._inference_stamp} {image.resolve()} {version}"

    def _stamp(self, name: str) -> str:
        return f"{self._origin(name)} {sorted(self.options.formats)} {self.min_score}"

    def _record(self, name: str) -> dict:
        """Empty unless this image has been dealt with, by this model and with these options."""
        path = self.out / RECORDS / f"{name}.json"
        record = read_json(path) if path.exists() else {}
        return record if record.get("stamp") == self._stamp(name) else {}

    def _process(self, name: str) -> dict:
        record: dict = {"stamp": self._stamp(name), "error": None, "files": [], "objects": 0}
        try:
            with self.detector.open(self.images[name]) as raster:
                record.update(self._write_image(name, raster))
        except InputError as error:
            record["error"] = str(error)
        write_text(self.out / RECORDS / f"{name}.json", json.dumps(record))
        return record

    def _write_image(self, name: str, raster: Raster) -> dict:
        formats = self.options.formats or ["geojson" if raster.georeference else "csv"]
        if {*formats} & {*ON_A_MAP}:
            georeference_of(raster)  # fails before the work, and not after it
        writers = {
            f"{name}{PER_IMAGE[kind][0]}": PER_IMAGE[kind][1]
            for kind in formats
            if kind in PER_IMAGE
        }
        found = self._detections(name, raster)
        found = found[found.scores >= self.min_score]
        for file, write in writers.items():
            write(self._claimed(file), Scene(self.images[name], raster, found))
        counts = membership(self.areas.over(raster), found)[1].tolist() if self.areas else None
        return {"files": list(writers), "objects": len(found), "counts": counts}

    def _detections(self, name: str, raster: Raster) -> Detections:
        """All of them, whatever their score: saved ones where they still hold."""
        path, origin = self.out / RECORDS / f"{name}.npz", self._origin(name)
        shapes = self.areas.over(raster) if self.areas else None
        scene = load_tiled_scenes(path).get(name) if path.exists() else None
        if scene is None or scene.origin != origin:
            area = None if shapes is None else shapely.union_all(shapes)
            with progress(None, "tile", leave=False) as bar:
                scanned = self.detector.scan(
                    raster,
                    scales=self.options.scales,
                    tta=self.options.tta,
                    area=area,
                    report=bar.reach,
                )
            scene = TiledScene(scanned.tiles, scanned.detections, origin)
            save_tiled_scenes(path, {name: scene})
        found = scene.stitched()
        return found if shapes is None else found[membership(shapes, found)[0]]

    def _write_shared(self, records: dict[str, dict]) -> None:
        formats, classes = {*self.options.formats}, self.detector.classes
        if formats & {"task1", "coco"}:
            results = {}
            for name in records:
                with self.detector.open(self.images[name]) as raster:
                    results[name] = self._detections(name, raster)
            if "task1" in formats:
                write_task1(self.out, _above(results, self.options.min_score or 0), classes)
            if "coco" in formats:
                write_coco_results(self.out, _above(results, self.min_score), self.images, classes)
        if formats & {"dota", "yolo"}:
            write_class_list(self._claimed(CLASS_LIST).parent, classes)
        if self.areas:
            counts = np.sum([record["counts"] for record in records.values()], axis=0)
            rows = [
                [area, name, count]
                for area, row in zip(self.areas.names, counts.tolist())
                for name, count in zip(classes, row)
            ]
            write_csv(self.out / "area_counts.csv", ["area", "class", "count"], rows)


def _above(results: dict[str, Detections], least: float) -> dict[str, Detections]:
    return {name: found[found.scores >= least] for name, found in results.items()}


def _find_images(inputs: Sequence[Path]) -> dict[str, Path]:
    found: dict[Path, Path] = {}
    for given in inputs:
        images = [given]
        if given.is_dir():  # without the pictures that an earlier run drew
            images = [path for path in Folders(given).images if not path.name.endswith(PICTURE_END)]
        if not images:
            raise InputError(f"{given}: holds no images")
        found.update((image.absolute(), image) for image in images)
    paths = list(found.values())
    refuse_twins(paths)
    return dict(zip(unique_names(paths), paths))
