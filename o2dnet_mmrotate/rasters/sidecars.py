"""The files beside an image that GDAL reads as part of it."""

from __future__ import annotations

import os
from pathlib import Path

# Placement (world file, CRS, MapInfo table, RPCs), headers, and ERDAS's overviews and overflow.
AFTER_STEM = (
    ".wld", ".prj", ".tab", ".rpb", ".rpc", "_rpc.txt", ".imd", ".hdr", ".aux", ".rrd", ".ige",
)  # fmt: skip
# Metadata, overviews and masks.
AFTER_NAME = (".aux.xml", ".aux", ".prj", ".hdr", ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr")


def sidecars_of(image: Path) -> list[Path]:
    """The world file, ``.prj``, ``.aux.xml``, RPCs, overviews and masks that ``image`` has.

    Each name starts with the image's stem, so a renamed copy keeps ``name[len(image.stem):]``.
    """
    suffix = image.suffix
    world_files = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w")  # .tfw and .tifw
    stem, name = os.path.splitext(image)[0], os.fspath(image)
    endings = [(stem, end) for end in (*world_files, *AFTER_STEM)]
    endings += [(name, end) for end in AFTER_NAME]
    found = []
    for start, end in endings:  # asking by name, as listing a large folder for each image is slow
        spellings = (start + end.lower(), start + end.upper())
        if path := next(filter(os.path.isfile, spellings), None):
            found.append(Path(path))
    return found


def is_world_file(sidecar: Path) -> bool:
    """Whether one of an image's sidecars is its world file."""
    return sidecar.suffix.lower().endswith(("w", "wld"))
