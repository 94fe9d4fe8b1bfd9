"""The images and videos that ``o2dnet detect`` is given, and the names of their results."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.ownership import OutputFolder
from ...formats.discovery.folders import stem_key, unique_names
from ...formats.discovery.media import media_in
from ...formats.labels.dota import CLASS_LIST
from .coco_results import coco_images
from .outputs import COCO_FILE, COUNTS_FILE, MOSAIC

# An image of such a name would take the place of a file that covers all images.
RESERVED = {Path(file).stem for file in (CLASS_LIST, COCO_FILE, COUNTS_FILE, MOSAIC)}
# Release 0.2.0 kept an image's path only within its record's stamp.
PATH_IN_STAMP = re.compile(r"(?:True|False) (?:None|[(\[].*?[)\]]) (.+) (?:\(\d+, \d+\)|None) \[")


def find_images(inputs: Sequence[Path], folder: OutputFolder) -> tuple[dict[str, Path], list[str]]:
    """Each image or video of these files and folders, once, by its identity in the output folder.

    Also gives notes for the user.
    """
    found: dict[str, Path] = {}
    passed_over: list[Path] = []
    for given in inputs:
        images = list(coco_images(given)) if given.suffix.lower() == ".json" else [given]
        if given.is_dir():
            images, videos = media_in(given)
            passed_over += videos
        if not images:
            raise InputError(f"{given}: holds no images")
        for image in images:
            found.setdefault(folder.identify(image), image)
    left = [video for video in passed_over if folder.identify(video) not in found]
    return found, [
        f"videos that lie among images are passed over unless they are named: {len(left):,}, "
        f"such as {video}"
        for video in left[:1]
    ]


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
