"""What became of each job of ``o2dnet detect``, and the sum of that for the user."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import shapely

from ...rasters.headers import Header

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
    frames: int = 0  # of a video
    tallies: list = field(default_factory=list)
    format_version: int = FORMAT_VERSION


def summary_of(records: Mapping[str, Record], skipped: int, *, has_total: bool) -> str:
    """What these jobs found: in all, or else each. ``skipped`` files were finished before."""
    images = sum(len(record.images) for record in records.values() if not record.frames)
    where = f"{images:,} images"
    if videos := [record.frames for record in records.values() if record.frames]:
        where = f"{where} and " * bool(images) + f"{sum(videos):,} frames of {len(videos):,} videos"
    where = f"in {where} ({skipped:,} finished before)"
    if has_total:
        return f"{sum(record.objects for record in records.values()):,} objects {where}"
    each = [f"{name}: {record.objects:,} objects" for name, record in records.items()]
    return "\n".join([*(each if len(each) <= LISTED else []), f"Detected {where}"])


def any_overlap(headers: Iterable[Header]) -> bool:
    """Whether any two images show the same ground, and not just a common edge."""
    footprints = [one.georeference.footprint(-0.5) for one in headers if one.georeference]
    index = shapely.STRtree(footprints)
    return any(len(index.query(footprint, "intersects")) > 1 for footprint in footprints)
