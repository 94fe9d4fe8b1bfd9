"""COCO JSON, one file a split. An object's outline or mask gives its oriented box."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from ...core.errors import InputError
from ...core.files import write_text
from ...core.objects import DIFFICULT, IGNORED, PLAIN, Detections, Labels
from ...core.quads import area, corners_to_hboxes
from ..account import Reason
from ..classes import class_key
from ..discovery.folders import Folders
from ..placement import same_aspect
from ..records import CocoIds, RawLabels, class_name, finite_numbers, is_set, stated_size
from ..shapes import box_outline, check_mask_size, mask_outline, refuse_unknown_geometry
from ..sources import Candidate, LabelFormat, Listing, Source
from ..syntax.documents import expecting

ROOT_CATEGORY = Reason("records", "Roboflow's root category, which is no class", expected=True)
TURN_LOST = Reason(
    "files",
    "COCO files from Label Studio, which saves a turned box as the upright one round it; "
    "its JSON export keeps the turn",
    left_out=False,
)

Size = tuple[float, float]


def _recognises(file: Candidate) -> bool:
    return isinstance(file.json, dict) and {"images", "categories"} <= file.json.keys()


def _open(files: Sequence[Candidate], _: Folders) -> list[Source]:
    sources = []
    for file in files:
        with expecting("a COCO file", file.path):
            sources.append(_source(file.path, file.json))
    return sources


def _source(path: Path, document: dict) -> Source:
    annotations: dict[Any, list[tuple[int, dict]]] = {item["id"]: [] for item in document["images"]}
    if len(annotations) < len(document["images"]):
        raise InputError(f"{path}: two images have the same id")
    for number, annotation in enumerate(document.get("annotations", []), start=1):
        if annotation["image_id"] not in annotations:
            raise InputError(
                f"{path}: annotation {number}: no image has id {annotation['image_id']}"
            )
        annotations[annotation["image_id"]].append((number, annotation))

    names = {item["id"]: class_name(item["name"], path) for item in document["categories"]}
    if len(names) < len(document["categories"]):
        raise InputError(f"{path}: two categories have the same id")
    source = Source(FORMAT, path, [])
    source.account.add(ROOT_CATEGORY, [f"{path}: {names.pop(key)}" for key in _roots(document)])
    source.classes = list(names.values())
    category_ids = {name: key for key, name in reversed(names.items())}
    # Label Studio states a photo's size before its EXIF turn, but places labels after it.
    label_studio = "Label Studio" in str(document.get("info"))
    if label_studio and any(not item.get("segmentation") for item in document["annotations"]):
        source.account.add(TURN_LOST, [path])
    for item in document["images"]:
        size_wh = None if label_studio else stated_size(item.get("width"), item.get("height"))
        read = partial(_read, path, annotations[item["id"]], names, size_wh)
        name = item.get("file_name") or item["coco_url"]  # as in LVIS
        listing = Listing(path, str(name), read if "annotations" in document else None)
        listing.coco_ids = CocoIds(path, item["id"], category_ids)
        source.listings.append(listing)
    return source


def _roots(document: dict) -> list[Any]:
    """The ids of categories that only stand above the others, as Roboflow's project name does."""
    categories = document["categories"]
    parents = {item.get("supercategory") for item in categories}
    used = {item.get("category_id") for item in document.get("annotations", [])}
    return [
        item["id"]
        for item in categories
        if item.get("supercategory") == "none"
        and item["name"] in parents
        and item["id"] not in used
    ]


def _read(
    path: Path, annotations: list[tuple[int, dict]], names: dict[Any, str], size_wh: Size | None
) -> RawLabels:
    raw = RawLabels(size_wh)
    for number, annotation in annotations:
        where = f"{path}: annotation {number}"
        with expecting("a COCO annotation", where):
            if annotation["category_id"] not in names:
                raise InputError(f"{where}: no category has id {annotation['category_id']!r}")
            difficulty, shape = _difficulty(annotation), annotation.get("segmentation")
            crowd_box = difficulty == IGNORED and "bbox" in annotation  # which covers all of it
            if shape and isinstance(shape, dict) and not crowd_box:
                outline = _mask_outline(shape, raw, where)
            else:
                outline = _outline(annotation, where)
            raw.add(outline, names[annotation["category_id"]], where, difficulty)
    return raw


def _difficulty(annotation: dict) -> int:
    attributes = annotation.get("attributes")
    # CVAT, whose records have attributes, sets iscrowd on every mask.
    single = isinstance(attributes, dict) and isinstance(annotation.get("segmentation"), dict)
    flags = {**_attributes(annotation), **annotation}
    if is_set(flags.get("is_crowd" if single else "iscrowd")) or is_set(flags.get("ignore")):
        return IGNORED
    return DIFFICULT if is_set(flags.get("difficult")) else PLAIN


def _attributes(annotation: dict) -> dict:
    attributes = annotation.get("attributes")
    return {**attributes} if isinstance(attributes, dict) else {}


def _outline(annotation: dict, where: str) -> list[float]:
    attributes, shape = _attributes(annotation), annotation.get("segmentation") or []
    (degrees,) = finite_numbers([attributes.pop("rotation", 0)], where)  # CVAT's, clockwise
    if shape and not isinstance(shape, dict):
        if not isinstance(shape, list):
            raise InputError(f"{where}: the segmentation is neither polygons nor a mask")
        pieces = shape if isinstance(shape[0], list) else [shape]
        if any(len(piece) % 2 for piece in pieces):
            raise InputError(f"{where}: a polygon has an odd count of numbers")
        outline = finite_numbers([value for piece in pieces for value in piece], where)
        # Converters fill the field with the upright box, which says nothing of the turn.
        upright = len({*outline[0::2]}) <= 2 and len({*outline[1::2]}) <= 2
        if len(outline) > 4 and not upright:
            return outline
        if len(outline) > 4 and degrees % 90 == 0:
            refuse_unknown_geometry({**attributes, **annotation}, where)
            return outline
    if len(annotation["bbox"]) != 4:
        raise InputError(
            f"{where}: bbox has {len(annotation['bbox'])} numbers, not 4; tools disagree on a "
            "fifth's unit and direction, so give the corners as a segmentation"
        )
    refuse_unknown_geometry({**attributes, **annotation}, where)
    x, y, width, height = finite_numbers(annotation["bbox"], where)
    return box_outline(x, y, x + width, y + height, degrees)


def _mask_outline(rle: dict, raw: RawLabels, where: str) -> list[float]:
    height, width = map(int, rle["size"])
    check_mask_size(width, height, where)
    raw.size_wh = raw.size_wh or (width, height)
    if not same_aspect(raw.size_wh, (width, height)):
        raise InputError(f"{where}: the mask's {width} × {height} pixels are not its image's shape")
    rle = {"size": [height, width], "counts": rle["counts"]}
    if isinstance(rle["counts"], list):
        if sum(rle["counts"]) != width * height or min(rle["counts"]) < 0:
            raise InputError(f"{where}: the mask's runs do not fill {width} × {height} pixels")
        rle = coco_mask.frPyObjects(rle, height, width)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools's own, under NumPy 2
        mask = coco_mask.decode(rle)
    left, top, across, down = coco_mask.toBbox(rle).astype(int).tolist()
    outline = mask_outline(mask[top : top + down, left : left + across], left, top)
    return [number * raw.size_wh[0] / width for number in outline]


def write_coco(
    path: Path,
    images: Iterable[tuple[str, tuple[int, int], Labels | None]],
    classes: Sequence[str],
    scores: Sequence[float] = (),
) -> None:
    """Write a COCO file.

    Args:
        images: Each one's file name, size and labels.
        scores: For detections, running over all objects.
    """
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


def write_coco_result_list(path: Path, results: Iterable[tuple[CocoIds, Detections]]) -> list[str]:
    """Write the bare list that pycocotools' ``loadRes`` takes, numbered as the truth is.

    Returns the classes that the truth lacks, whose detections are left out.
    """
    rows, lacking = [], set()
    for ids, found in results:
        category_ids = {class_key(name): key for name, key in ids.category_ids.items()}
        shapes = _annotations(Labels(found.corners, found.labels, np.zeros_like(found.labels)))
        for name, shape, score in zip(found.names, shapes, found.scores.tolist()):
            if (category_id := category_ids.get(class_key(name))) is None:
                lacking.add(name)
                continue
            row = {"image_id": ids.image_id, "category_id": category_id, "score": score}
            rows.append({**row, "bbox": shape["bbox"], "segmentation": shape["segmentation"]})
    write_text(path, json.dumps(rows))
    return sorted(lacking)


FORMAT = LabelFormat("coco", (".json",), _recognises, open=_open)
