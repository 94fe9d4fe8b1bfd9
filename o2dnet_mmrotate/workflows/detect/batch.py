"""Detect in a batch of images: resumable, past bad files, and shared out under ``torchrun``."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import shapely

from ...core.errors import InputError
from ...core.files import write_text
from ...core.locking import rank_and_size
from ...core.objects import Detections
from ...core.ownership import OutputFolder
from ...formats.discovery.folders import DETECT, unique_names
from ...formats.labels.dota import write_class_list
from ...formats.results.dota_results import result_file_name
from ...formats.results.map_layers import Placed
from ...formats.syntax.documents import read_json
from ..progress import progress
from .coco_results import write_result_lists
from .inputs import find_images, result_names
from .outputs import (
    COCO_FILE,
    COUNTS_FILE,
    LAYERS,
    MOSAIC,
    ON_A_MAP,
    PER_IMAGE,
    Scene,
    write_coco_results,
    write_task1,
)
from .scans import Job, Options, Scanner

FORMAT_VERSION = 2  # of a record; release 0.2.0's have none
LISTED = 20  # rasters whose own counts are printed where there can be no total


@dataclass
class Record:
    """What became of a job, kept as ``.detect/<name>.json``."""

    images: list[str]
    stamp: str  # of its inputs and options
    error: str | None = None
    files: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    objects: int = 0
    tallies: list = field(default_factory=list)
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True)
class Outcome:
    """What to tell the user."""

    summary: str  # of this process's images
    notes: list[str]
    failures: list[str]  # of all processes, once all have ended


class Batch:
    """One run of ``o2dnet detect``. Making it checks the options and loads the model."""

    def __init__(self, model: Path, inputs: Sequence[Path], out: Path, options: Options) -> None:
        if {"dota", "yolo"} <= {*options.formats}:
            raise InputError(
                "dota and yolo both write <image>.txt; give them separate runs and folders"
            )
        if options.mosaic and not {*options.formats} <= LAYERS.keys():
            raise InputError(f"--mosaic writes one layer, as {', '.join(LAYERS)}")
        self.options, self.folder = options, OutputFolder(out, DETECT, shared=True)
        self.inputs, self.images = inputs, find_images(inputs, self.folder)
        self.scanner = Scanner(model, options, self.folder.records)
        self.classes, self.zones = self.scanner.detector.classes, self.scanner.zones
        self.layers = (options.formats or ["geojson"]) if options.mosaic else []
        self.notes: list[str] = [*self.zones.notes] if self.zones else []
        self.failures: list[str] = []

    def run(self) -> Outcome:
        """Deal with this process's share of the images; the last to end writes what covers all."""
        rank, size = rank_and_size()
        with self.folder:
            jobs = self._mosaic_jobs() if self.options.mosaic else self._image_jobs()
            self._claim_shared_files()
            own, skipped = {}, 0
            for job in progress(jobs[rank::size], "group" if self.options.mosaic else "image"):
                record = self._record(job)
                if record and self._is_finished(record):
                    skipped += len(job.images)
                else:
                    record = self._process(job)
                own[job.name] = record

            # The last process to end speaks for all: torchrun stops the rest when one fails.
            done = [(job, one) for job in jobs if (one := own.get(job.name) or self._record(job))]
            if len(done) == len(jobs):
                for _, record in done:
                    self.failures += [record.error] if record.error else record.conflicts
                self._write_shared([(job, record) for job, record in done if not record.error])
        summary = self._summary([job for job, one in done if not one.error], own, skipped)
        failures = self.failures if len(done) == len(jobs) else []
        return Outcome(summary, self.notes + self.folder.notes, failures)

    def _image_jobs(self) -> list[Job]:
        saved = self.folder.records.glob("*.json")  # an image that was never scanned holds no name
        records = {one.stem: read_json(one) for one in saved if one.with_suffix(".npz").exists()}
        names = result_names(self.images, records, self.folder)
        kinds = [kind for kind in self.options.formats or ("geojson", "csv") if kind in PER_IMAGE]
        for identity, name in names.items():
            self.folder.check((name + PER_IMAGE[kind][0] for kind in kinds), [identity])
        if any("format_version" not in record for record in records.values()):
            for file in self._shared_files():  # release 0.2.0 made no claim to these
                self.folder.adopt(file, unchanged=False)
        return [Job(names[identity], {identity: path}) for identity, path in self.images.items()]

    def _mosaic_jobs(self) -> list[Job]:
        from ...rasters.mosaic import touching_groups  # slow to load

        identities = {}
        for identity, path in self.images.items():
            try:
                self.scanner.header(path).on_map()
                identities[self.scanner.header(path)] = identity
            except InputError as error:
                self.failures.append(str(error))
        groups = [
            {identities[header]: header.path for header in group}
            for group in touching_groups(list(identities))
        ]
        digests = (hashlib.sha256(ascii([*group]).encode()).hexdigest()[:16] for group in groups)
        return [Job(f"{MOSAIC}/{digest}", group) for digest, group in zip(digests, groups)]

    def _shared_files(self) -> list[str]:
        formats = self.options.formats
        return [
            *(result_file_name(1, name) for name in self.classes if "task1" in formats),
            *[COCO_FILE] * ("coco" in formats),
            *[COUNTS_FILE] * bool(self.zones),
            *(f"{MOSAIC}.{kind}" for kind in self.layers),
        ]

    def _claim_shared_files(self) -> None:
        """Refuse now if a file that covers all images could not be written at the end."""
        self.folder.check(self._shared_files(), self.images)
        if {"dota", "yolo"} & {*self.options.formats}:  # other runs' labels may rely on the list
            with self.folder.staging(self.images) as stage:
                write_class_list(stage.path, self.classes)
            if stage.conflicts:
                raise InputError(stage.conflicts[0])

    def _stamp(self, job: Job) -> str:
        try:
            origin = self.scanner.origin(job)
        except InputError as error:
            origin = str(error)
        return f"{origin} {sorted(self.options.formats)} {self.options.min_score}"

    def _record(self, job: Job) -> Record | None:
        """None unless the job has been dealt with, by this model and with these options."""
        path = self.folder.records / f"{job.name}.json"
        saved = read_json(path) if path.exists() else {}
        is_current = saved.get("format_version") == FORMAT_VERSION
        return Record(**saved) if is_current and saved["stamp"] == self._stamp(job) else None

    def _is_finished(self, record: Record) -> bool:
        present = all((self.folder.path / file).exists() for file in record.files)
        return present and not record.error and not record.conflicts

    def _process(self, job: Job) -> Record:
        path = self.folder.records / f"{job.name}.json"
        record = Record(list(job.images), stamp="")
        write_text(path, json.dumps(asdict(record)))  # a kill now leaves the name taken
        try:
            self._write_own(job, record)
        except InputError as error:
            record.error = str(error)
        record.stamp = self._stamp(job)
        write_text(path, json.dumps(asdict(record)))
        return record

    def _write_own(self, job: Job, record: Record) -> None:
        """Detect, write the job's own files, and fill in its record."""
        identity, image = next(iter(job.images.items()))
        header = self.scanner.header(image)
        formats = self.options.formats or ["geojson" if header.georeference else "csv"]
        if self.zones or {*formats} & {*(LAYERS if header.georeference else ON_A_MAP)}:
            header.on_map()  # fails before the work, and not after it
        with self.scanner.open(job) as raster, self.folder.staging(job.images) as stage:
            found = self.scanner.confident(self.scanner.detections(job, raster))
            for kind in {*formats}.intersection(PER_IMAGE).difference(self.layers):
                end, write = PER_IMAGE[kind]
                write(stage.path / (job.name + end), Scene(identity, raster, found))
            record.tallies = self.zones.tally(raster, found) if self.zones else []
        record.files, record.conflicts, record.objects = stage.files, stage.conflicts, len(found)

    def _write_shared(self, good: list[tuple[Job, Record]]) -> None:
        if not good or not self._shared_files():
            return
        with self.folder.staging([name for job, _ in good for name in job.images]) as stage:
            if self.layers or {"task1", "coco"} & {*self.options.formats}:
                self._write_results(stage.path, [job for job, _ in good])
            if self.zones:
                tallies = (
                    (MOSAIC if self.options.mosaic else job.name, tally)
                    for job, record in good
                    for tally in record.tallies
                )
                if bare := self.zones.write_counts(stage.path / COUNTS_FILE, tallies, self.classes):
                    self.notes.append(
                        f"no raster covers {bare:,} of the {len(self.zones.names):,} zones; "
                        f"in {COUNTS_FILE} they have covered = 0"
                    )
        self.failures += stage.conflicts

    def _write_results(self, out: Path, jobs: list[Job]) -> None:
        everything: list[Detections] = []
        parts = []
        for job in jobs:
            with self.scanner.open(job) as raster:
                everything.append(self.scanner.detections(job, raster))
            parts.append(Placed(self.scanner.confident(everything[-1]), raster.georeference))
        for kind in self.layers:
            LAYERS[kind](out / f"{MOSAIC}.{kind}", parts)
        paths = [path for job in jobs for path in job.images.values()]
        if "task1" in self.options.formats:  # named as labels are, whatever else the folder holds
            names = dict(zip(self.images.values(), unique_names(list(self.images.values()))))
            ranked = everything if self.options.min_score is None else [one.found for one in parts]
            write_task1(out, dict(zip(map(names.__getitem__, paths), ranked)), self.classes)
        if "coco" in self.options.formats:
            results = [(self.scanner.header(path), one.found) for path, one in zip(paths, parts)]
            write_coco_results(out / COCO_FILE, results, self.classes)
            by_image = {header.path: found for header, found in results}
            self.notes += write_result_lists(out, self.inputs, by_image)

    def _summary(self, good: list[Job], own: dict[str, Record], skipped: int) -> str:
        counts = {name: record.objects for name, record in own.items() if not record.error}
        images = sum(len(own[name].images) for name in counts)
        where = f"in {images:,} images ({skipped:,} finished before)"
        if self.options.mosaic or len(counts) < 2 or not self._overlap(good):
            return f"{sum(counts.values()):,} objects {where}"
        self.notes.append("the rasters overlap, so there is no total; --mosaic gives one")
        each = [f"{name}: {count:,} objects" for name, count in counts.items()]
        return "\n".join([*(each if len(each) <= LISTED else []), f"Detected {where}"])

    def _overlap(self, jobs: list[Job]) -> bool:
        """Whether any two images show the same ground, and not just a common edge."""
        headers = [self.scanner.header(path) for job in jobs for path in job.images.values()]
        footprints = [one.georeference.footprint(-0.5) for one in headers if one.georeference]
        index = shapely.STRtree(footprints)
        return any(len(index.query(footprint, "intersects")) > 1 for footprint in footprints)
