"""Write a data set again in another format, with copies of its images."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.files import atomic_folder
from ..formats.labels.coco import write_coco
from ..formats.labels.dota import write_class_list, write_dota
from ..formats.labels.labelme import write_labelme
from ..formats.labels.yolo import write_yolo, write_yolo_yaml
from ..formats.records import LabelledSet, Sample
from ..rasters.raster import image_size_wh
from .progress import progress

Classes = Sequence[str]


def convert(data: LabelledSet, target: str, out: Path) -> int:
    """Gives the number of samples written. Only DOTA can hold labels that have no image."""
    splits = {
        split: [sample for sample in samples if sample.image or target == "dota"]
        for split, samples in data.splits.items()
    }
    splits = {split: samples for split, samples in splits.items() if samples}
    if not splits:
        raise InputError(f"{target} needs each image's size, but the data set has no images")
    with atomic_folder(out) as folder:
        for split, samples in splits.items():
            if target in ("yolo", "coco"):  # these would take an unlabelled image for background
                samples[:] = [sample for sample in samples if sample.labels is not None] or samples
            WRITERS[target](folder, split, progress(samples, "image"), data.classes)
        if target == "yolo":
            write_yolo_yaml(folder / "data.yaml", splits, data.classes)
        elif target != "coco":
            write_class_list(folder, data.classes)
    return sum(map(len, splits.values()))


def _copy_image(sample: Sample, folder: Path) -> Path:
    assert sample.image is not None
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(sample.image, folder / f"{sample.name}{sample.image.suffix}"))


def _size_wh(sample: Sample) -> tuple[int, int]:
    assert sample.image is not None
    return image_size_wh(sample.image)


def _to_dota(out: Path, split: str, samples: Sequence[Sample], classes: Classes) -> None:
    for sample in samples:
        if sample.image:
            _copy_image(sample, out / split / "images")
        if sample.labels is not None:
            write_dota(out / split / "labelTxt" / f"{sample.name}.txt", sample.labels, classes)


def _to_yolo(out: Path, split: str, samples: Sequence[Sample], classes: Classes) -> None:
    for sample in samples:
        _copy_image(sample, out / "images" / split)
        if sample.labels is not None:
            path = out / "labels" / split / f"{sample.name}.txt"
            write_yolo(path, sample.labels, _size_wh(sample))


def _to_labelme(out: Path, split: str, samples: Sequence[Sample], classes: Classes) -> None:
    for sample in samples:
        image = _copy_image(sample, out / split)
        if sample.labels is not None:
            path = out / split / f"{sample.name}.json"
            write_labelme(path, sample.labels, classes, image.name, _size_wh(sample))


def _to_coco(out: Path, split: str, samples: Sequence[Sample], classes: Classes) -> None:
    images = (
        (_copy_image(sample, out / split).name, _size_wh(sample), sample.labels)
        for sample in samples
    )
    write_coco(out / "annotations" / f"instances_{split}.json", images, classes)


WRITERS: dict[str, Callable[[Path, str, Sequence[Sample], Classes], None]] = {
    "dota": _to_dota,
    "yolo": _to_yolo,
    "coco": _to_coco,
    "labelme": _to_labelme,
}
