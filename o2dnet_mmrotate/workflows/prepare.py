"""Cut a data set's scenes into tiles."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import cv2
import numpy as np

from ..core.arrays import Pixels
from ..core.cores import usable_cores
from ..core.errors import InputError
from ..core.files import write_text
from ..core.ownership import OutputFolder
from ..formats.discovery.folders import SCENE_LABELS, UNFINISHED
from ..formats.imagery_file import read_imagery, write_imagery
from ..formats.labels.dota import CLASS_LIST, write_class_list, write_dota
from ..formats.records import SPLITS, LabelledSet, Sample
from ..formats.syntax.documents import read_json
from ..rasters.headers import Header
from ..rasters.images import write_image
from ..rasters.raster import Raster, RasterPreprocessing, fit_limits, read_image
from ..scenes.tiling import Tile, check_tiling, tile_grid
from .progress import progress

FORMAT_VERSION = 1
SETTINGS = "settings.json"  # in .prepare, beside a record of each scene's files
PADDING = (124, 116, 104)  # the mean colour, which normalises to zero
MAX_DEFAULT_WORKERS = 8  # each holds a whole scene in memory


@dataclass(frozen=True)
class Tiling:
    """How scenes are cut, in pixels of the resized scene."""

    size: int = 800
    overlap: int = 200
    scales: tuple[float, ...] = (1.0,)
    bands: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Prepared:
    """What a run did."""

    scenes: int
    cut_now: int  # the others were finished already
    notes: list[str]


@dataclass(frozen=True)
class Job:
    """One scene to cut."""

    folder: OutputFolder
    split: str
    sample: Sample
    image: Path
    classes: tuple[str, ...]

    @property
    def record(self) -> Path:
        """The file that lists the scene's tiles, and says what they were cut from."""
        return self.folder.records / self.split / f"{self.sample.name}.json"

    @property
    def fingerprint(self) -> str:
        """Text that changes with the image, its sidecars or its labels."""
        version = Header.read(self.image).version.encode()
        return hashlib.sha256(version + self._label_bytes()).hexdigest()

    @property
    def labels_digest(self) -> str:
        """Text that changes with its labels alone."""
        return hashlib.sha256(self._label_bytes()).hexdigest()

    def _label_bytes(self) -> bytes:
        if (labels := self.sample.labels) is None:
            return b""
        names = repr([self.classes[label] for label in labels.labels]).encode()
        return names + labels.corners.tobytes() + labels.difficulty.tobytes()


def prepare(data: LabelledSet, out: Path, tiling: Tiling, workers: int | None = None) -> Prepared:
    """Cut every scene into ``out``. A rerun cuts only those that are new, changed or unfinished."""
    check_tiling(tiling.size, tiling.overlap, tiling.scales)
    folder = OutputFolder(out, "prepare")
    jobs = [
        Job(folder, split, sample, sample.image, data.classes)
        for split, samples in data.splits.items()
        for sample in samples
        if sample.image
    ]
    if not jobs:
        raise InputError("the data set has no images to cut")
    if not (folder.records / SETTINGS).exists() and not folder.is_new:
        raise InputError(f"{out}: is not empty; give a new folder")
    # Release 0.2.0 made no claims, but its last act in the folder came after the class list.
    listed = out / CLASS_LIST
    is_list_unchanged = listed.exists() and listed.stat().st_mtime_ns <= out.stat().st_mtime_ns
    with folder:
        folder.adopt(CLASS_LIST, unchanged=is_list_unchanged)
        _claim(folder, tiling)
        records = {path: read_json(path) for path in folder.records.glob("*/*.json")}
        records = {path: one for path, one in records.items() if path.parent.name in SPLITS}
        if records:  # a rerun keeps the first run's scaling
            imagery = read_imagery(out)
            _refuse_another_set(folder, jobs, records, tiling, imagery)
        else:
            fitted = [job.image for job in jobs if job.split == jobs[0].split]
            imagery = fit_limits(fitted, RasterPreprocessing(tiling.bands))
        (out / UNFINISHED).touch()
        with folder.staging() as stage:
            write_class_list(stage.path, data.classes)
            if not records:
                write_imagery(stage.path, imagery)
        for gone in records.keys() - {job.record for job in jobs}:
            for file in records[gone]["files"]:
                folder.remove(file)
            gone.unlink()
        waiting = [job for job in jobs if not _is_finished(job, records.get(job.record))]
        conflicts = stage.conflicts + _cut_all(waiting, tiling, imagery, workers)
        (out / UNFINISHED).unlink()
    if conflicts:
        raise InputError("\n  ".join(["every scene is cut, but:", *conflicts]))
    return Prepared(len(jobs), len(waiting), folder.notes)


def _claim(folder: OutputFolder, tiling: Tiling) -> None:
    """Never mix tiles that were cut in different ways."""
    path = folder.records / SETTINGS
    settings = json.loads(json.dumps({"format_version": FORMAT_VERSION, **asdict(tiling)}))
    if not path.exists():
        write_text(path, json.dumps(settings))
    elif (earlier := read_json(path)) != settings:
        raise InputError(f"{folder.path}: holds tiles cut with {earlier}; give another --out")


def _refuse_another_set(
    folder: OutputFolder,
    jobs: list[Job],
    records: dict[Path, dict],
    tiling: Tiling,
    imagery: RasterPreprocessing,
) -> None:
    """Go on only if each scene in the folder is in the data set, or its image has been deleted."""
    images = {job.record: folder.identify(job.image) for job in jobs}
    # Release 0.2.0 did not record the image; "." stands for one that is still there.
    earlier = {path: record.get("image", ".") for path, record in records.items()}
    for job in jobs:  # the data set may have been moved
        if earlier.get(job.record, images[job.record]) != images[job.record] and _is_same_scene(
            job, records[job.record], tiling, imagery
        ):
            earlier[job.record] = images[job.record]
    known = {*images.values()}
    if not folder.covers(known, earlier.values()):
        example = min(path.stem for path, image in earlier.items() if image not in known)
        raise InputError(
            f"{folder.path}: holds tiles of scenes that are not in this data set, such as "
            f"{example}; give another --out"
        )


def _is_same_scene(job: Job, record: dict, tiling: Tiling, imagery: RasterPreprocessing) -> bool:
    """Whether tiles recorded under the job's name, but not from its path, are of its scene."""
    if record.get("labels", job.labels_digest) != job.labels_digest:
        return False
    if record["fingerprint"] in (job.fingerprint, None):  # None: it was never finished
        return True
    with Raster(job.image, imagery) as raster:
        tiles = list(_tiles(job, raster, tiling).items())
        name, tile = tiles[len(tiles) // 2]
        pixels = _padded(raster.read(*astuple(tile)), tiling.size)
    return _shows(job.folder.path / job.split / "images" / f"{name}.png", pixels)


def _shows(path: Path, pixels: Pixels) -> bool:
    return path.is_file() and np.array_equal(read_image(path), pixels)


def _is_finished(job: Job, record: dict | None) -> bool:
    if record is None or record["fingerprint"] != job.fingerprint:
        return False
    return all((job.folder.path / file).exists() for file in record["files"])


def _cut_all(
    jobs: list[Job], tiling: Tiling, imagery: RasterPreprocessing, workers: int | None
) -> list[str]:
    jobs = sorted(jobs, key=lambda job: -job.image.stat().st_size)  # the workers then end together
    pool = ThreadPoolExecutor(workers or min(usable_cores(), MAX_DEFAULT_WORKERS))
    try:
        done = pool.map(lambda job: _cut(job, tiling, imagery), jobs)
        return [conflict for own in progress(done, "scene", len(jobs)) for conflict in own]
    finally:
        pool.shutdown(cancel_futures=True)


def _cut(job: Job, tiling: Tiling, imagery: RasterPreprocessing) -> list[str]:
    """Cut one scene in place of its earlier tiles. Gives the conflicts with files that stay."""
    folder, fingerprint = job.folder, job.fingerprint
    earlier = read_json(job.record) if job.record.exists() else {"image": None, "files": []}

    def record(files: Iterable[str], fingerprint: str | None) -> None:
        entries = {"image": folder.identify(job.image), "labels": job.labels_digest}
        state = {"files": sorted(files), "fingerprint": fingerprint}
        write_text(job.record, json.dumps({**entries, **state}))

    (folder.path / job.split / "annfiles").mkdir(parents=True, exist_ok=True)
    with folder.staging() as stage:
        _write_scene(job, stage.path / job.split, tiling, imagery)
        if "image" not in earlier:
            _adopt_unclaimed(job, earlier, stage.path)
        # Files are recorded first and the fingerprint last, so a rerun can clear a part-cut scene.
        record({*earlier["files"], *stage.contents()}, None)
    for file in {*earlier["files"]}.difference(stage.files):
        folder.remove(file)
    record(stage.files, None if stage.conflicts else fingerprint)
    return stage.conflicts


def _adopt_unclaimed(job: Job, record: dict, staged: Path) -> None:
    """Release 0.2.0 kept no checksums, but it finished a scene's record after its files."""
    for file in record["files"]:
        path, new = job.folder.path / file, staged / file
        unchanged = path.is_file() and (
            record["fingerprint"] is None
            or path.stat().st_mtime_ns <= job.record.stat().st_mtime_ns
            or (new.suffix == ".png" and new.exists() and _shows(path, read_image(new)))
        )
        job.folder.adopt(file, unchanged=unchanged)


def _tiles(job: Job, raster: Raster, tiling: Tiling) -> dict[str, Tile]:
    return {
        tile.name(job.sample.name): tile
        for scale in tiling.scales
        for tile in tile_grid(raster.size_wh, tiling.size, tiling.overlap, scale)
    }


def _write_scene(job: Job, out: Path, tiling: Tiling, imagery: RasterPreprocessing) -> None:
    labels = job.sample.labels
    with Raster(job.image, imagery) as raster:
        for name, tile in _tiles(job, raster, tiling).items():
            pixels = raster.read(*astuple(tile))
            write_image(out / "images" / f"{name}.png", _padded(pixels, tiling.size))
            if labels is not None:
                seen = tile.labels_from(labels, raster.size_wh)
                write_dota(out / "annfiles" / f"{name}.txt", seen, job.classes)
    if labels is not None:
        write_dota(out / SCENE_LABELS / f"{job.sample.name}.txt", labels, job.classes)


def _padded(pixels: Pixels | None, size: int) -> Pixels:
    """Stock pipelines resize tiles to one size, which would enlarge a small scene's objects."""
    if pixels is None:
        return np.zeros((size, size, 3), np.uint8)
    below, right = size - pixels.shape[0], size - pixels.shape[1]
    if not (below or right):
        return pixels
    return np.asarray(
        cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_CONSTANT, value=PADDING)
    )
