"""What a data set holds, what is wrong with it, and what it looks like."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.middle_lines import MiddleLines
from ..core.objects import IGNORED, PLAIN, Labels
from ..formats.account import some
from ..formats.records import LabelledSet, Sample
from ..rasters.images import write_image
from ..rasters.raster import Raster
from ..reports.drawing import contact_sheet, draw_raster
from ..reports.tables import table
from ..runtime.ceiling import Encoding, recovered
from .progress import progress

CEILING_IMAGES = 2000  # decoding takes a few milliseconds each
SHEET_IMAGES = 16
SHEET_CELL = 400  # pixels


def inspect(data: LabelledSet, encoding: Encoding) -> dict[str, Any]:
    """Describe a data set. Counts cover the labels that have an image, or all if none has."""
    has_images = any(sample.image for sample in data.samples())
    splits = {
        split: [sample for sample in samples if sample.image or not has_images]
        for split, samples in data.splits.items()
    }
    samples = [sample for members in splits.values() for sample in members]
    objects = _objects(_all_labels(samples))
    sides = MiddleLines.from_corners(objects.corners).lengths
    sizes = [data.frames[item.image].size_wh for item in progress(samples, "image") if item.image]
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
        **_ceiling(data, [sample for sample in samples if sample.labels], encoding),
        "problems": data.problems,
        "account": data.account.as_json(),
    }


def _ceiling(data: LabelledSet, samples: list[Sample], encoding: Encoding) -> dict[str, Any]:
    """The share of labels that perfect maps give back, in images from all through the set."""
    chosen = _evenly(samples, CEILING_IMAGES)
    found = total = 0
    for sample in progress(chosen, "image"):
        if len(labels := _objects(sample.labels)):
            reach = tuple(labels.corners.max(axis=(0, 1), initial=0).astype(int) + 1)
            size_wh = data.frames[sample.image].size_wh if sample.image else reach
            found += recovered(labels, size_wh, encoding)[0]
            total += len(labels)
    return {
        "recoverable": found / total if total else None,
        "recoverable_is_sampled": len(chosen) < len(samples),
    }


def _evenly(items: list, most: int) -> list:
    indices = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[index] for index in indices]


def _all_labels(samples: list[Sample]) -> Labels:
    return Labels.concatenate([sample.labels for sample in samples if sample.labels])


def _objects(labels: Labels | None) -> Labels:
    return labels[labels.difficulty != IGNORED] if labels else Labels()


def _ignored_regions(sample: Sample) -> int:
    """A region of no one class is listed under each."""
    labels = sample.labels
    if not labels or IGNORED not in labels.difficulty:
        return 0
    return len({outline.tobytes() for outline in labels.corners[labels.difficulty == IGNORED]})


def _counts(samples: list[Sample]) -> dict[str, int]:
    return {
        "images": sum(sample.image is not None for sample in samples),
        "objects": len(_objects(_all_labels(samples))),
    }


def _spread(values: Any) -> dict[str, float] | None:
    if not len(values):
        return None
    return dict(
        zip(("least", "median", "most"), np.percentile(values, [0, 50, 100]).round(1).tolist())
    )


def describe(report: dict[str, Any], config_name: str) -> str:
    """The report as text."""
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
        sample = f", in {CEILING_IMAGES:,} of the images" * report["recoverable_is_sampled"]
        parts.append(
            f"Recoverable from perfect maps by {config_name}: {report['recoverable']:.2%}{sample}"
        )
    return "\n\n".join([*parts, _describe_account(report["account"])])


def _describe_account(account: dict[str, Any]) -> str:
    def lines(problem: bool) -> list[str]:
        return [
            f"  {item['reason']}: {item['count']:,} ({some(item['places'])})"
            for item in account["listed"]
            if item["problem"] == problem
        ]

    used, others = account["used"], lines(False)
    return "\n".join([
        f"Used: {used['images']:,} images, and {used['files']:,} label files and lists",
        *(["Also there:", *others] if others else []),
        "Problems:",
        *(lines(True) or ["  none"]),
    ])  # fmt: skip


def write_contact_sheet(data: LabelledSet, path: Path) -> None:
    """Draw images from all through the data set, the labelled ones if there are any."""
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path}: the contact sheet's name must end in .png or .jpg")
    pictured = [(sample, sample.image) for sample in data.samples() if sample.image]
    pictured = [pair for pair in pictured if pair[0].labels] or pictured
    if not pictured:
        raise InputError(f"{path}: the data set has no images to draw")
    pictures = []
    for sample, image in _evenly(pictured, SHEET_IMAGES):
        with Raster(image) as raster:
            picture = draw_raster(raster, _objects(sample.labels), SHEET_CELL)
        pictures.append((sample.name, picture))
    write_image(path, contact_sheet(pictures, data.classes))
