"""Detect in a batch of images: resumable, past bad files, and shared out under ``torchrun``."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...core.errors import InputError
from ...core.files import write_text
from ...core.locking import rank_and_size
from ...core.objects import Detections
from ...core.ownership import OutputFolder
from ...core.tasks import Task, overlapped
from ...formats.discovery.folders import DETECT, unique_names
from ...formats.labels.dota import write_class_list
from ...formats.results.dota_results import result_file_name
from ...formats.syntax.documents import read_json
from ...rasters.video import CutOffVideo, Video, is_video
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
    PER_VIDEO,
    Scene,
    write_coco_results,
    write_frames,
    write_task1,
)
from .records import FORMAT_VERSION, Record, any_overlap, summary_of
from .scans import Job, Options, Scanner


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
        self.inputs, (self.images, self.notes) = inputs, find_images(inputs, self.folder)
        video = next(filter(is_video, self.images.values()), None)
        if video and (options.area or options.mosaic or {*options.formats} - PER_VIDEO.keys()):
            raise InputError(
                f"{video}: a video takes no --area or --mosaic, and no --format but "
                f"{' and '.join(PER_VIDEO)}"
            )
        self.scanner = Scanner(model, options, self.folder.records)
        self.classes, self.zones = self.scanner.detector.classes, self.scanner.zones
        self.layers = (options.formats or ["geojson"]) if options.mosaic else []
        self.notes += self.zones.notes if self.zones else []
        self.failures: list[str] = []

    def run(self) -> Outcome:
        """Deal with this process's share of the images; the last to end writes what covers all."""
        rank, size = rank_and_size()
        with self.folder:
            jobs = self._mosaic_jobs() if self.options.mosaic else self._image_jobs()
            self._claim_shared_files()
            share = jobs[rank::size]
            records = {job.name: self._record(job) for job in share}
            own = {name: one for name, one in records.items() if one and self._is_finished(one)}
            skipped = sum(len(record.images) for record in own.values())
            waiting = [job for job in share if job.name not in own]
            unit = "group" if self.options.mosaic else "image"
            own.update(progress(self._processed(waiting), unit, len(waiting)))
            own = {job.name: own[job.name] for job in share}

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
        records = {  # an image that was never scanned holds no name
            path.stem: record
            for path in self.folder.records.glob("*.json")
            if (record := read_json(path)).get("files") or path.with_suffix(".npz").exists()
        }
        names = result_names(self.images, records, self.folder)
        kinds = [kind for kind in self.options.formats or ("geojson", "csv") if kind in PER_IMAGE]
        ends = [PER_IMAGE[kind][0] for kind in kinds]
        for identity, name in names.items():
            own = self._video_ends().values() if is_video(self.images[identity]) else ends
            self.folder.check((name + end for end in own), [identity])
        if any("format_version" not in record for record in records.values()):
            for file in self._shared_files():  # release 0.2.0 made no claim to these
                self.folder.adopt(file, unchanged=False)
        return [Job(names[identity], {identity: path}) for identity, path in self.images.items()]

    def _video_ends(self) -> dict[str, str]:
        return {kind: PER_VIDEO[kind] for kind in self.options.formats or PER_VIDEO}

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
        options = self.options
        return f"{origin} {sorted(options.formats)} {options.min_score} {self.scanner.labels}"

    def _record(self, job: Job) -> Record | None:
        """None unless the job has been dealt with, by this model and with these options."""
        path = self.folder.records / f"{job.name}.json"
        saved = read_json(path) if path.exists() else {}
        is_current = saved.get("format_version") == FORMAT_VERSION
        return Record(**saved) if is_current and saved["stamp"] == self._stamp(job) else None

    def _is_finished(self, record: Record) -> bool:
        present = all((self.folder.path / file).exists() for file in record.files)
        return present and not record.error and not record.conflicts

    def _processed(self, jobs: list[Job]) -> Iterator[tuple[str, Record]]:
        images = (job for job in jobs if not is_video(job.first))
        for job, found in overlapped(self._begin, images):
            yield job.name, self._recorded(job, partial(self._write_image, found))
        for job in jobs:
            if is_video(job.first):
                yield job.name, self._recorded(job, self._write_video)

    def _recorded(self, job: Job, write: Callable[[Job, Record], None]) -> Record:
        """Have ``write`` write the job's own files and fill in its record, and save that."""
        path = self.folder.records / f"{job.name}.json"
        record = Record(list(job.images), stamp="")
        write_text(path, json.dumps(vars(record)))  # a kill now leaves the name taken
        try:
            write(job, record)
        except InputError as error:
            record.error = str(error)
        record.stamp = self._stamp(job)
        write_text(path, json.dumps(vars(record)))
        return record

    def _formats(self, job: Job) -> set[str]:
        is_placed = self.scanner.header(job.first).georeference
        return {*self.options.formats} or {"geojson" if is_placed else "csv"}

    def _begin(self, job: Job) -> Task[Detections]:
        header = self.scanner.header(job.first)
        if self.zones or self._formats(job) & {*(LAYERS if header.georeference else ON_A_MAP)}:
            header.on_map()  # fails before the work, and not after it
        return self.scanner.task(job)

    def _write_image(self, result: Callable[[], Detections], job: Job, record: Record) -> None:
        found = self.scanner.kept(result())
        scene = Scene(record.images[0], self.scanner.header(job.first).size_wh, found)
        with self.folder.staging(job.images) as stage:
            for kind in self._formats(job).intersection(PER_IMAGE).difference(self.layers):
                end, write = PER_IMAGE[kind]
                write(stage.path / (job.name + end), scene)
            if self.zones:
                with self.scanner.open(job) as raster:
                    record.tallies = self.zones.tally(raster, found)
        record.files, record.conflicts, record.objects = stage.files, stage.conflicts, len(found)

    def _write_video(self, job: Job, record: Record) -> None:
        video = Video(job.first)

        def frames() -> Iterator[Detections]:
            try:
                for found in progress(self.scanner.frames(video.path), "frame", video.length):
                    record.frames, record.objects = record.frames + 1, record.objects + len(found)
                    yield found
            except CutOffVideo as error:
                record.conflicts.append(f"{error}; the results of those were written")

        with self.folder.staging(job.images) as stage:
            files = {
                kind: stage.path / (job.name + end) for kind, end in self._video_ends().items()
            }
            write_frames(frames(), video.rate, files)
        record.files, record.conflicts = stage.files, record.conflicts + stage.conflicts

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
                counted = {label: self.classes[label] for label in self.scanner.labels}
                if bare := self.zones.write_counts(stage.path / COUNTS_FILE, tallies, counted):
                    self.notes.append(
                        f"no raster covers {bare:,} of the {len(self.zones.names):,} zones; "
                        f"in {COUNTS_FILE} they have covered = 0"
                    )
        self.failures += stage.conflicts

    def _write_results(self, out: Path, jobs: list[Job]) -> None:
        ranked = [self.scanner.kept(self.scanner.task(job).work(), ranked=True) for job in jobs]
        parts = [self.scanner.kept(found) for found in ranked]
        for kind in self.layers:
            LAYERS[kind](out / f"{MOSAIC}.{kind}", parts)
        paths = [path for job in jobs for path in job.images.values()]
        if "task1" in self.options.formats:  # named as labels are, whatever else the folder holds
            names = dict(zip(self.images.values(), unique_names(list(self.images.values()))))
            write_task1(out, dict(zip(map(names.__getitem__, paths), ranked)), self.classes)
        if "coco" in self.options.formats:
            results = [(self.scanner.header(path), one) for path, one in zip(paths, parts)]
            write_coco_results(out / COCO_FILE, results, self.classes)
            by_image = {header.path: found for header, found in results}
            self.notes += write_result_lists(out, self.inputs, by_image)

    def _summary(self, good: list[Job], own: dict[str, Record], skipped: int) -> str:
        own = {name: record for name, record in own.items() if not record.error}
        headers = (self.scanner.header(job.first) for job in good if not is_video(job.first))
        overlap = not self.options.mosaic and len(own) > 1 and any_overlap(headers)
        self.notes += ["the rasters overlap, so there is no total; --mosaic gives one"] * overlap
        return summary_of(own, skipped, has_total=not overlap)
