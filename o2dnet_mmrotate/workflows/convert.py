"""Write a data set again in another format, with copies of its images."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.files import atomic_folder
from ..core.objects import CUT, IGNORED, PLAIN, Labels
from ..core.windows import visible_share
from ..formats.account import Account, Reason
from ..formats.image_frames import pillow_frame
from ..formats.labels.coco import write_coco
from ..formats.labels.dota import write_class_list, write_dota
from ..formats.labels.labelme import write_labelme
from ..formats.labels.yolo import write_yolo, write_yolo_yaml
from ..formats.records import LabelledSet, Sample
from ..rasters.sidecars import sidecars_of
from .progress import progress

ULTRALYTICS_LEAST_SIDE = 10  # pixels
NO_IMAGE = Reason("files", "labels with no image, which only DOTA can hold, not written")
UNLABELLED = Reason("images", "images with no labels, which would become background, not written")
FOREIGN_IMAGE = Reason("images", "images that Ultralytics cannot open, copied as they are", False)
NO_VAL = Reason("files", "YAMLs that give train as val, since Ultralytics demands one", False)
IGNORED_LOST = Reason("records", "ignored regions, which YOLO cannot mark, not written")
OUTSIDE_LOST = Reason("records", "objects outside their image, not written")
TRIMMED = Reason("records", "objects cut to their image's edge, as YOLO needs", False)
MADE_PLAIN = Reason("records", "difficult objects, which YOLO cannot mark, written as plain", False)
MADE_DIFFICULT = Reason("records", "objects cut by a tile's edge, written as difficult", False)


@dataclass
class Conversion:
    """A copy in the making, and the account of what its format cannot hold."""

    data: LabelledSet
    out: Path
    written: int = 0  # samples
    account: Account = field(default_factory=Account)

    def copy_image(self, sample: Sample, folder: Path) -> tuple[Path, tuple[int, int]]:
        """Copy an image and its sidecars under the sample's name. Returns the copy and its size."""
        image = sample.image
        assert image is not None
        folder.mkdir(parents=True, exist_ok=True)
        for file in (image, *sidecars_of(image)):
            shutil.copyfile(file, folder / f"{sample.name}{file.name[len(image.stem) :]}")
        return folder / f"{sample.name}{image.suffix}", self.data.frames[image].size_wh

    def note(self, reason: Reason, sample: Sample, which: np.ndarray) -> None:
        """List the objects of a sample that ``which`` marks."""
        self.account.add(reason, [sample.name] * int(which.sum()))


def convert(data: LabelledSet, target: str, out: Path) -> Conversion:
    """Write ``data`` into the new folder ``out`` in the format ``target``."""
    with atomic_folder(out) as folder:
        job, splits = Conversion(data, folder), []
        for split, samples in data.splits.items():
            if samples := _writable(samples, target, job.account):
                WRITERS[target](job, split, progress(samples, "image"))
                job.written += len(samples)
                splits.append(split)
        if not splits:
            raise InputError(f"{target} needs each image's size, but the data set has no images")
        if target == "yolo":
            write_yolo_yaml(folder / "data.yaml", splits, data.classes)
            job.account.add(
                NO_VAL, [out / "data.yaml"] * ("train" in splits and "val" not in splits)
            )
        elif target != "coco":
            write_class_list(folder, data.classes)
    return job


def _writable(samples: list[Sample], target: str, account: Account) -> list[Sample]:
    if target != "dota":
        account.add(NO_IMAGE, [sample.name for sample in samples if not sample.image])
        samples = [sample for sample in samples if sample.image]
    labelled = [sample for sample in samples if sample.labels is not None]
    if target in ("yolo", "coco") and labelled:
        account.add(UNLABELLED, [sample.image for sample in samples if sample.labels is None])
        return labelled
    return samples


def _to_dota(job: Conversion, split: str, samples: Iterable[Sample]) -> None:
    for sample in samples:
        if sample.image:
            job.copy_image(sample, job.out / split / "images")
        if sample.labels is not None:
            path = job.out / split / "labelTxt" / f"{sample.name}.txt"
            write_dota(path, sample.labels, job.data.classes)


def _to_yolo(job: Conversion, split: str, samples: Iterable[Sample]) -> None:
    for sample in samples:
        image, size_wh = job.copy_image(sample, job.out / "images" / split)
        if min(size_wh) < ULTRALYTICS_LEAST_SIDE or pillow_frame(image) is None:
            job.account.add(FOREIGN_IMAGE, [sample.image])
        if (labels := sample.labels) is not None:
            write_yolo(job.out / "labels" / split / f"{sample.name}.txt", labels, size_wh)
            objects = labels[labels.difficulty != IGNORED]
            share = visible_share(objects.corners, np.array([0.0, 0, *size_wh]))
            job.note(IGNORED_LOST, sample, labels.difficulty == IGNORED)
            job.note(OUTSIDE_LOST, sample, share == 0)
            job.note(TRIMMED, sample, (share > 0) & (share < 1))
            job.note(MADE_PLAIN, sample, (share > 0) & (objects.difficulty != PLAIN))


def _to_labelme(job: Conversion, split: str, samples: Iterable[Sample]) -> None:
    for sample in samples:
        name, size_wh, labels = _with_flags(job, split, sample)
        if labels is not None:
            path = job.out / split / f"{sample.name}.json"
            write_labelme(path, labels, job.data.classes, name, size_wh)


def _to_coco(job: Conversion, split: str, samples: Iterable[Sample]) -> None:
    images = (_with_flags(job, split, sample) for sample in samples)
    write_coco(job.out / "annotations" / f"instances_{split}.json", images, job.data.classes)


def _with_flags(
    job: Conversion, split: str, sample: Sample
) -> tuple[str, tuple[int, int], Labels | None]:
    """Copy an image for a format that marks only difficult and ignored objects."""
    image, size_wh = job.copy_image(sample, job.out / split)
    if sample.labels is not None:
        job.note(MADE_DIFFICULT, sample, sample.labels.difficulty == CUT)
    return image.name, size_wh, sample.labels


WRITERS: dict[str, Callable[[Conversion, str, Iterable[Sample]], None]] = {
    "dota": _to_dota,
    "yolo": _to_yolo,
    "coco": _to_coco,
    "labelme": _to_labelme,
}
