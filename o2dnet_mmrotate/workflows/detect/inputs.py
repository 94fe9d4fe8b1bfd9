"""The images that ``o2dnet detect`` is given, and the names of their results."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.ownership import OutputFolder
from ...formats.discovery.folders import PICTURE_END, Folders, stem_key, unique_names
from ...formats.labels.dota import CLASS_LIST
from ...rasters.vrt import is_vrt
from .coco_results import coco_images
from .outputs import COCO_FILE, COUNTS_FILE, MOSAIC

# An image of such a name would take the place of a file that covers all images.
RESERVED = {Path(file).stem for file in (CLASS_LIST, COCO_FILE, COUNTS_FILE, MOSAIC)}
# Release 0.2.0 kept an image's path only within its record's stamp.
PATH_IN_STAMP = re.compile(r"(?:True|False) (?:None|[(\[].*?[)\]]) (.+) (?:\(\d+, \d+\)|None) \[")


def find_images(inputs: Sequence[Path], folder: OutputFolder) -> dict[str, Path]:
    """Each image among these files and folders, once, by its identity in the output folder."""
    found: dict[str, Path] = {}
    for given in inputs:
        images = list(coco_images(given)) if given.suffix.lower() == ".json" else [given]
        if given.is_dir():  # without the pictures that an earlier run drew
            files = Folders(given)
            images = [path for path in files.images if not path.name.endswith(PICTURE_END)]
            images += [
                path for path in files.others if path.suffix.lower() == ".vrt" and is_vrt(path)
            ]
        if not images:
            raise InputError(f"{given}: holds no images")
        for image in images:
            found.setdefault(folder.identify(image), image)
    return found


def result_names(
    images: Mapping[str, Path], records: Mapping[str, dict], folder: OutputFolder
) -> dict[str, str]:
    """Name each image's results: as a data set names it, unless another image has that name.

    An image that the folder's ``records`` know keeps its name. Names differ in more than letter
    case, as on Windows and macOS files must.
    """
    names = {_image_of(record, folder): name for name, record in records.items()}
    used = {name.casefold() for name in (*records, *RESERVED)}
    for (identity, path), wanted in zip(images.items(), unique_names(list(images.values()))):
        if identity not in names:
            name = next(one for one in _candidates(path, wanted) if one.casefold() not in used)
            names[identity] = name
            used.add(name.casefold())
    return {identity: names[identity] for identity in images}


def _candidates(path: Path, wanted: str) -> Iterator[str]:
    yield wanted
    yield f"{path.parent.resolve().name}-{stem_key(path)}"
    yield from (f"{wanted}-{number}" for number in itertools.count(2))


def _image_of(record: dict, folder: OutputFolder) -> str | None:
    if "images" in record:
        return record["images"][0]
    match = PATH_IN_STAMP.search(record.get("stamp", ""))
    return folder.identify(Path(match[1])) if match else None
