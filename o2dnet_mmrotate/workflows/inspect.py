"""What a data set holds, what is wrong with it, and what it looks like."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.middle_lines import MiddleLines
from ..core.objects import IGNORED, PLAIN, Labels
from ..core.windows import visible_share
from ..formats.records import LabelledSet, Sample
from ..rasters.images import write_image
from ..rasters.raster import Raster, image_size_wh
from ..reports.drawing import contact_sheet, draw_raster
from ..reports.tables import table
from ..runtime.ceiling import Encoding, recovered
from .progress import progress

SHEET_IMAGES = 16
SHEET_CELL = 400  # pixels


def inspect(data: LabelledSet, encoding: Encoding) -> dict[str, Any]:
    """Counts cover the labels that have an image, or all of them where there is no image."""
    has_images = any(sample.image for sample in data.samples())
    splits = {
        split: [sample for sample in samples if sample.image or not has_images]
        for split, samples in data.splits.items()
    }
    samples = [sample for members in splits.values() for sample in members]
    objects = Labels.concatenate([_objects(sample.labels) for sample in samples])
    sides = MiddleLines.from_corners(objects.corners).lengths
    sizes, found = [], 0
    outside: Counter[str] = Counter()
    for sample in progress(samples, "image"):
        labels = _objects(sample.labels)
        if sample.image:
            sizes.append(size_wh := image_size_wh(sample.image))
        else:
            size_wh = tuple(labels.corners.max(axis=(0, 1), initial=0).astype(int) + 1)
        if len(labels):
            found += recovered(labels, size_wh, encoding)[0]
            lost = visible_share(labels.corners, np.array([0.0, 0, *size_wh])) == 0
            outside[str(sample.image or sample.name)] += int(lost.sum())
    problems = [f"{name}: objects outside the image: {count}" for name, count in (+outside).items()]
    counts = np.bincount(objects.labels, minlength=len(data.classes))
    return {
        "format": data.format,
        **_counts(samples),
        "classes": dict(zip(data.classes, counts.tolist())),
        "difficult": int((objects.difficulty != PLAIN).sum()),
        "ignored_regions": sum(map(_ignored_regions, samples)),
        "splits": {split: _counts(members) for split, members in splits.items()},
        "sizes": {
            "image width": _spread([size[0] for size in sizes]),
            "image height": _spread([size[1] for size in sizes]),
            "object length": _spread(sides.max(axis=1)),
            "object width": _spread(sides.min(axis=1)),
        },
        "recoverable": found / len(objects) if len(objects) else None,
        "problems": data.problems + problems,
    }


def _objects(labels: Labels | None) -> Labels:
    return labels[labels.difficulty != IGNORED] if labels else Labels()


def _ignored_regions(sample: Sample) -> int:
    """A region of no one class is listed under each."""
    labels = sample.labels or Labels()
    return len({outline.tobytes() for outline in labels.corners[labels.difficulty == IGNORED]})


def _counts(samples: list[Sample]) -> dict[str, int]:
    return {
        "images": sum(sample.image is not None for sample in samples),
        "objects": sum(len(_objects(sample.labels)) for sample in samples),
    }


def _spread(values: Any) -> dict[str, float] | None:
    if not len(values):
        return None
    return dict(
        zip(("least", "median", "most"), np.percentile(values, [0, 50, 100]).round(1).tolist())
    )


def describe(report: dict[str, Any], config_name: str) -> str:
    splits = [[split, *counts.values()] for split, counts in report["splits"].items()]
    sizes = [[name, *spread.values()] for name, spread in report["sizes"].items() if spread]
    parts = [
        f"{report['format']}: {report['images']:,} images, {report['objects']:,} objects "
        f"({report['difficult']:,} difficult or cut), "
        f"{report['ignored_regions']:,} ignored regions",
        table([["split", "images", "objects"], *splits]),
        table([["class", "objects"], *report["classes"].items()]),
        table([["pixels", "least", "median", "most"], *sizes]),
    ]
    if report["recoverable"] is not None:
        parts.append(f"Recoverable from perfect maps by {config_name}: {report['recoverable']:.2%}")
    parts.append(
        "\n".join(["Problems:", *(f"  {line}" for line in report["problems"] or ["none"])])
    )
    return "\n\n".join(parts)


def write_contact_sheet(data: LabelledSet, path: Path) -> None:
    """Images from all through the data set, the labelled ones if there are any."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: the contact sheet's name must end in .png or .jpg")
    pictured = [(sample, sample.image) for sample in data.samples() if sample.image]
    pictured = [pair for pair in pictured if pair[0].labels] or pictured
    if not pictured:
        raise InputError(f"{path}: the data set has no images to draw")
    chosen = np.unique(np.linspace(0, len(pictured) - 1, SHEET_IMAGES).round().astype(int))
    pictures = []
    for sample, image in (pictured[index] for index in chosen):
        with Raster(image) as raster:
            picture = draw_raster(raster, _objects(sample.labels), SHEET_CELL, enlarge=True)
        pictures.append((sample.name, picture))
    write_image(path, contact_sheet(pictures, data.classes))
