"""LabelMe and X-AnyLabeling JSON, one file an image."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import write_text
from ...core.objects import DIFFICULT, IGNORED, PLAIN, Labels
from ..records import RawLabels, class_name, finite_numbers, is_set, outline_to_quad
from ..syntax.documents import expecting, read_json

WITHOUT_AREA = {"point", "points", "line", "linestrip"}
IGNORE_LABEL = "__ignore__"


def read_labelme(path: Path) -> RawLabels:
    raw = RawLabels()
    with expecting("a LabelMe file", path):
        shapes = list(read_json(path)["shapes"])
    # Polygons with one label and group are the pieces of one object.
    objects: dict[Any, tuple[list[float], str, str, int]] = {}
    for index, shape in enumerate(shapes):
        where = f"{path}: shape {index + 1}"
        with expecting("a LabelMe shape", where):
            kind = shape.get("shape_type") or "polygon"
            if kind in WITHOUT_AREA:
                raw.skipped["points and lines left out"] += 1
                continue
            grouped = kind == "polygon" and shape.get("group_id") is not None
            key = (shape["label"], shape["group_id"]) if grouped else index
            name = class_name(shape["label"], where)
            outline = objects.setdefault(key, ([], name, where, _difficulty(shape)))[0]
            outline += _outline(kind, shape["points"], where)
    for outline, name, where, difficulty in objects.values():
        if name == IGNORE_LABEL:
            raw.add(outline_to_quad(outline), None, where, IGNORED)
        else:
            raw.add(outline_to_quad(outline), name, where, difficulty)
    return raw


def _difficulty(shape: dict) -> int:
    flags = shape.get("flags") or {}
    if is_set(flags.get("ignore")):
        return IGNORED
    return DIFFICULT if is_set(shape.get("difficult") or flags.get("difficult")) else PLAIN


def _outline(kind: str, points: Sequence[Sequence[float]], where: str) -> list[float]:
    if not points or any(len(point) != 2 for point in points):
        raise InputError(f"{where}: expected points of two numbers each, found {points!r:.80}")
    numbers = finite_numbers([value for point in points for value in point], where)
    if len(points) != 2 or kind not in ("rectangle", "mask", "circle"):
        return numbers
    x1, y1, x2, y2 = numbers
    if kind == "circle":
        radius = math.hypot(x2 - x1, y2 - y1)
        x1, y1, x2, y2 = x1 - radius, y1 - radius, x1 + radius, y1 + radius
    return [x1, y1, x2, y1, x2, y2, x1, y2]


def write_labelme(
    path: Path, labels: Labels, classes: Sequence[str], image_name: str, size_wh: tuple[int, int]
) -> None:
    shapes = [
        {
            "label": classes[label],
            "points": corners.round(2).tolist(),
            "group_id": None,
            "shape_type": "polygon",
            "flags": {"ignore" if difficulty == IGNORED else "difficult": bool(difficulty)},
        }
        for corners, label, difficulty in zip(labels.corners, labels.labels, labels.difficulty)
    ]
    document: dict[str, Any] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": image_name,
        "imageData": None,
        "imageWidth": size_wh[0],
        "imageHeight": size_wh[1],
    }
    write_text(path, json.dumps(document, ensure_ascii=False, indent=1))
