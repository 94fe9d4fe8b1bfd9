"""Cut a data set's scenes into tiles."""

from __future__ import annotations

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import cv2
import numpy as np

from ..core.arrays import Pixels
from ..core.errors import InputError
from ..core.files import write_text
from ..formats.discovery.folders import SCENE_LABELS, UNFINISHED
from ..formats.imagery_file import read_imagery, write_imagery
from ..formats.labels.dota import write_class_list, write_dota
from ..formats.records import LabelledSet, Sample
from ..formats.syntax.documents import read_json
from ..rasters.images import write_image
from ..rasters.raster import Imagery, Raster, fit_limits
from ..scenes.tiling import check_tiling, tile_grid
from .progress import progress

FORMAT_VERSION = 1
RECORDS = ".prepare"  # the settings, and a record of each scene's files
PADDING = (124, 116, 104)  # the mean colour, which normalises to zero
MAX_DEFAULT_WORKERS = 8  # each holds a whole scene in memory


@dataclass(frozen=True)
class Tiling:
    size: int = 800
    overlap: int = 200
    scales: tuple[float, ...] = (1.0,)
    bands: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Prepared:
    scenes: int
    cut_now: int  # the others were finished already


@dataclass(frozen=True)
class Job:
    out: Path
    split: str
    sample: Sample
    image: Path

    @property
    def record(self) -> Path:
        return self.out / RECORDS / self.split / f"{self.sample.name}.json"


def prepare(data: LabelledSet, out: Path, tiling: Tiling, workers: int | None = None) -> Prepared:
    """Run again, it cuts only the scenes that are new, changed or unfinished."""
    check_tiling(tiling.size, tiling.overlap, tiling.scales)
    jobs = [
        Job(out, split, sample, sample.image)
        for split, samples in data.splits.items()
        for sample in samples
        if sample.image
    ]
    if not jobs:
        raise InputError("the data set has no images to cut")
    _claim(out, tiling)
    (out / UNFINISHED).touch()
    if not (out / RECORDS / jobs[0].split).exists():  # a rerun keeps the first run's scaling
        fitted = [job.image for job in jobs if job.split == jobs[0].split]
        write_imagery(out, fit_limits(fitted, Imagery(tiling.bands)))
    imagery = read_imagery(out)
    for gone in {*(out / RECORDS).glob("*/*.json")} - {job.record for job in jobs}:
        _remove_recorded(out, gone)

    waiting = [job for job in jobs if not _is_finished(job, data.classes)]
    waiting.sort(key=lambda job: -job.image.stat().st_size)  # the workers then end together
    pool = ThreadPoolExecutor(workers or min(os.cpu_count() or 1, MAX_DEFAULT_WORKERS))
    try:
        done = pool.map(lambda job: _cut(job, data.classes, tiling, imagery), waiting)
        list(progress(done, "scene", len(waiting)))
    finally:
        pool.shutdown(cancel_futures=True)
    write_class_list(out, data.classes)
    (out / UNFINISHED).unlink()
    return Prepared(len(jobs), len(waiting))


def _claim(out: Path, tiling: Tiling) -> None:
    """Never mix tiles with other files, or with tiles cut in another way."""
    path = out / RECORDS / "settings.json"
    settings = json.loads(json.dumps({"format_version": FORMAT_VERSION, **asdict(tiling)}))
    if path.exists():
        if (earlier := read_json(path)) != settings:
            raise InputError(f"{out}: holds tiles cut with {earlier}; give another --out")
    elif out.exists() and any(entry.name != RECORDS for entry in out.iterdir()):
        raise InputError(f"{out}: is not empty; give a new folder")
    write_text(path, json.dumps(settings))


def _fingerprint(job: Job, classes: tuple[str, ...]) -> str:
    status, labels = job.image.stat(), job.sample.labels
    digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
    if labels is not None:
        names = repr([classes[label] for label in labels.labels]).encode()
        digest.update(names + labels.corners.tobytes() + labels.difficulty.tobytes())
    return digest.hexdigest()


def _is_finished(job: Job, classes: tuple[str, ...]) -> bool:
    if not job.record.exists():
        return False
    record = read_json(job.record)
    present = all((job.out / file).exists() for file in record["files"])
    return present and record["fingerprint"] == _fingerprint(job, classes)


def _remove_recorded(out: Path, record: Path) -> None:
    if record.exists():
        for file in read_json(record)["files"]:
            if ".." not in Path(file).parts and not Path(file).is_absolute():
                (out / file).unlink(missing_ok=True)
        record.unlink()


def _cut(job: Job, classes: tuple[str, ...], tiling: Tiling, imagery: Imagery) -> None:
    scene, labels, folder = job.sample.name, job.sample.labels, job.out / job.split
    with Raster(job.image, imagery) as raster:
        tiles = {
            tile.name(scene): tile
            for scale in tiling.scales
            for tile in tile_grid(raster.size_wh, tiling.size, tiling.overlap, scale)
        }
        files = [f"{job.split}/images/{name}.png" for name in tiles]
        if labels is not None:
            files += [f"{job.split}/annfiles/{name}.txt" for name in tiles]
            files.append(f"{job.split}/{SCENE_LABELS}/{scene}.txt")
        # Files are recorded first and the fingerprint last, so a rerun can clear a part-cut scene.
        _remove_recorded(job.out, job.record)
        write_text(job.record, json.dumps({"files": files, "fingerprint": None}))
        (folder / "annfiles").mkdir(parents=True, exist_ok=True)
        for name, tile in tiles.items():
            pixels = raster.read(*astuple(tile))
            write_image(folder / "images" / f"{name}.png", _padded(pixels, tiling.size))
            if labels is not None:
                seen = tile.labels_from(labels, raster.size_wh)
                write_dota(folder / "annfiles" / f"{name}.txt", seen, classes)
    if labels is not None:
        write_dota(folder / SCENE_LABELS / f"{scene}.txt", labels, classes)
    write_text(job.record, json.dumps({"files": files, "fingerprint": _fingerprint(job, classes)}))


def _padded(pixels: Pixels | None, size: int) -> Pixels:
    """Stock pipelines resize tiles to one size, which would enlarge a small scene's objects."""
    if pixels is None:
        return np.zeros((size, size, 3), np.uint8)
    below, right = size - pixels.shape[0], size - pixels.shape[1]
    return np.asarray(
        cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING)
    )
