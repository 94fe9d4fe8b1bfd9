"""COCO JSON, one file a split. An object's outline gives its oriented box."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.files import write_text
from ...core.objects import DIFFICULT, IGNORED, PLAIN, Labels
from ...core.quads import area, corners_to_hboxes, rboxes_to_corners
from ..classes import distinct
from ..discovery.folders import Folders, stem_key, unique_names
from ..records import Entry, Layout, RawLabels, class_name, finite_numbers, is_set, outline_to_quad
from ..syntax.documents import expecting


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "categories"} <= document.keys()


def coco_layout(documents: Mapping[Path, dict], folders: Folders) -> Layout:
    images: dict[str, list[Path]] = defaultdict(list)
    for image in folders.images:
        images[stem_key(image)].append(image)
    entries: list[Entry] = []
    classes: list[str] = []
    sources: dict[tuple[str, str], Path] = {}
    for path, document in documents.items():
        with expecting("a COCO file", path):
            names = {item["id"]: class_name(item["name"], path) for item in document["categories"]}
            found = _entries(path, document, names, images, folders)
        for entry in found:
            if (other := sources.setdefault((entry.split, entry.name), path)) != path:
                raise InputError(f"{other} and {path} both label {entry.name}; give one of them")
        classes += names.values()
        entries += found
    return Layout("coco", entries, distinct(classes))


def _entries(
    path: Path,
    document: dict,
    names: dict[Any, str],
    images: Mapping[str, list[Path]],
    folders: Folders,
) -> list[Entry]:
    annotations: dict[Any, list[tuple[int, dict]]] = {item["id"]: [] for item in document["images"]}
    if len(annotations) < len(document["images"]):
        raise InputError(f"{path}: two images have the same id")
    for index, annotation in enumerate(document.get("annotations", []), start=1):
        if annotation["image_id"] not in annotations:
            raise InputError(
                f"{path}: annotation {index}: no image has id {annotation['image_id']}"
            )
        annotations[annotation["image_id"]].append((index, annotation))

    split = folders.split_of(path, with_name=True)
    listed = [PurePosixPath(item["file_name"].replace("\\", "/")) for item in document["images"]]
    entries = []
    for item, relative, name in zip(document["images"], listed, unique_names(listed)):
        image = _image_for(relative, images.get(stem_key(relative), []), path, split, folders)
        read = partial(_read, path, annotations[item["id"]], names)
        home = split or (image and folders.split_of(image)) or "train"
        entries.append(Entry(home, name, image, read if "annotations" in document else None))
    return entries


def _image_for(
    relative: PurePosixPath, candidates: list[Path], path: Path, split: str | None, folders: Folders
) -> Path | None:
    """Narrow the images of that stem by split, then by their folders and suffix."""
    for fits in (
        lambda image: folders.split_of(image) == split,
        lambda image: image.parts[-len(relative.parts) :] == relative.parts,
        lambda image: path.parent in image.parents,
    ):
        if len(candidates) > 1:
            candidates = [image for image in candidates if fits(image)] or candidates
    if len(candidates) > 1:
        raise InputError(f"{path}: {relative} could be {candidates[0]} or {candidates[1]}")
    return candidates[0] if candidates else None


def _read(path: Path, annotations: list[tuple[int, dict]], names: dict[Any, str]) -> RawLabels:
    raw = RawLabels()
    for index, annotation in annotations:
        where = f"{path}: annotation {index}"
        with expecting("a COCO annotation", where):
            if annotation["category_id"] not in names:
                raise InputError(f"{where}: no category has id {annotation['category_id']!r}")
            difficulty = DIFFICULT if is_set(annotation.get("difficult")) else PLAIN
            if is_set(annotation.get("iscrowd")):
                difficulty = IGNORED
            raw.add(_quad(annotation, where), names[annotation["category_id"]], where, difficulty)
    return raw


def _quad(annotation: dict, where: str) -> list[float]:
    outlines = annotation.get("segmentation")
    if outlines and isinstance(outlines, list):
        pieces = outlines if isinstance(outlines[0], list) else [outlines]
        if numbers := finite_numbers([value for piece in pieces for value in piece], where):
            return outline_to_quad(numbers)
    if len(annotation["bbox"]) != 4:
        raise InputError(
            f"{where}: bbox has {len(annotation['bbox'])} numbers, not 4; tools disagree on a "
            "fifth's unit and direction, so give the corners as a segmentation"
        )
    degrees = (annotation.get("attributes") or {}).get("rotation", 0)  # CVAT's, clockwise
    x, y, width, height, degrees = finite_numbers([*annotation["bbox"], degrees], where)
    box = [x + width / 2, y + height / 2, width, height, math.radians(degrees)]
    return rboxes_to_corners(np.array([box])).ravel().tolist()


def write_coco(
    path: Path,
    images: Iterable[tuple[str, tuple[int, int], Labels | None]],
    classes: Sequence[str],
    scores: Sequence[float] = (),
) -> None:
    """``images`` gives each one's file name, size and labels; ``scores`` runs over all objects."""
    listed: list[dict] = []
    annotations: list[dict] = []
    labelled = False
    for image_id, (file_name, (width, height), labels) in enumerate(images, start=1):
        listed.append({"id": image_id, "file_name": file_name, "width": width, "height": height})
        if labels is not None:
            labelled = True
            annotations += [{"image_id": image_id, **item} for item in _annotations(labels)]
    for annotation, score in zip(annotations, scores):
        annotation["score"] = score
    document: dict[str, Any] = {
        "info": {},
        "images": listed,
        "categories": [{"id": index, "name": name} for index, name in enumerate(classes, start=1)],
    }
    if labelled:
        document["annotations"] = [{"id": n, **item} for n, item in enumerate(annotations, start=1)]
    write_text(path, json.dumps(document))


def _annotations(labels: Labels) -> list[dict]:
    hboxes = corners_to_hboxes(labels.corners)
    hboxes[:, 2:] -= hboxes[:, :2]
    areas = area(labels.corners)
    return [
        {
            "category_id": int(labels.labels[index]) + 1,
            "segmentation": [labels.corners[index].ravel().round(2).tolist()],
            "bbox": hboxes[index].round(2).tolist(),
            "area": round(float(areas[index]), 2),
            "iscrowd": int(difficulty == IGNORED),
            "difficult": int(difficulty != PLAIN),
        }
        for index, difficulty in enumerate(labels.difficulty)
    ]
