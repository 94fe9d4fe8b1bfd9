"""LabelMe and X-AnyLabeling JSON, one file an image."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from ...core.errors import InputError
from ...core.files import write_bytes, write_text
from ...core.objects import DIFFICULT, IGNORED, PLAIN, Labels
from ...rasters.images import is_image
from ..account import Reason
from ..records import NO_AREA, RawLabels, class_name, is_set, stated_size
from ..shapes import (
    box_outline,
    check_mask_size,
    mask_outline,
    points_outline,
    refuse_unknown_geometry,
)
from ..sources import Candidate, LabelFormat
from ..syntax.documents import expecting, read_json

WITHOUT_AREA = {"point", "points", "line", "linestrip"}
BY_VERTICES = {"polygon", "rectangle", "rotation", "oriented_rectangle", "quadrilateral"}
IGNORE_LABEL = "__ignore__"
CUBOIDS = Reason("records", "cuboids left out")


def _recognises(file: Candidate) -> bool:
    return isinstance(file.json, dict) and "shapes" in file.json


def read_labelme(path: Path) -> RawLabels:
    """Read one image's shapes. Polygons and masks of one label and group are one object."""
    with expecting("a LabelMe file", path):
        document = read_json(path)
        shapes = list(document["shapes"])
    raw = RawLabels(stated_size(document.get("imageWidth"), document.get("imageHeight")))
    for number, shape in enumerate(shapes, start=1):
        where = f"{path}: shape {number}"
        with expecting("a LabelMe shape", where):
            kind = shape.get("shape_type") or "polygon"
            if kind in WITHOUT_AREA or kind == "cuboid":
                raw.note(CUBOIDS if kind == "cuboid" else NO_AREA, where)
                continue
            outline, name = _outline(kind, shape, where), class_name(shape["label"], where)
            group = shape.get("group_id") if kind in ("polygon", "mask") else None
            if name == IGNORE_LABEL:
                raw.add(outline, None, where, IGNORED, group=group)
            else:
                raw.add(outline, name, where, _difficulty(shape), group=group)
    return raw


def _difficulty(shape: dict) -> int:
    flags = shape.get("flags") or {}
    if is_set(flags.get("ignore")):
        return IGNORED
    return DIFFICULT if is_set(shape.get("difficult") or flags.get("difficult")) else PLAIN


def _outline(kind: str, shape: dict, where: str) -> list[float]:
    outline = points_outline(shape["points"], where)
    if kind == "rectangle":
        refuse_unknown_geometry({**shape, "points": None}, where)
    if kind in BY_VERTICES and len(outline) > 4:
        return outline
    if kind == "polygon":
        return []  # unfinished, so it has no area
    if kind not in ("rectangle", "circle", "mask") or len(outline) != 4:
        raise InputError(f"{where}: a {kind!r} of {len(outline) // 2} points is not read")
    x1, y1, x2, y2 = outline
    if kind == "circle":
        radius = math.hypot(x2 - x1, y2 - y1)
        return box_outline(x1 - radius, y1 - radius, x1 + radius, y1 + radius)
    if kind == "mask":  # a PNG of the part between the two points
        with _embedded(shape["mask"], where) as (_, image):
            check_mask_size(*image.size, where)
            return mask_outline(np.asarray(image.convert("L")), min(x1, x2), min(y1, y2))
    return box_outline(x1, y1, x2, y2)


@contextmanager
def _embedded(text: str, where: object) -> Iterator[tuple[bytes, Image.Image]]:
    data = base64.b64decode(text)
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "TIFF", "BMP", "WEBP"]) as image:
            yield data, image
    except (OSError, SyntaxError):
        raise InputError(f"{where}: its embedded image cannot be read") from None


def _own_image(path: Path) -> Path | None:
    """The image that the file embeds, kept in the user's cache; else the one that it points at."""
    with expecting("a LabelMe file", path):
        document = read_json(path)
        if not document.get("imageData"):
            written = (document.get("imagePath") or "").replace("\\", "/")
            pointed = Path(os.path.normpath(path.parent / written))
            return pointed if is_image(pointed) and os.path.isfile(pointed) else None
        with _embedded(document["imageData"], path) as (data, image):
            suffix = "jpg" if image.format in ("JPEG", "MPO") else str(image.format).lower()
    folder = user_cache_path("o2dnet") / "images" / hashlib.sha256(data).hexdigest()[:32]
    if not (cached := folder / f"{path.stem}.{suffix}").is_file():
        write_bytes(cached, data)
    return cached


def write_labelme(
    path: Path, labels: Labels, classes: Sequence[str], image_name: str, size_wh: tuple[int, int]
) -> None:
    """Write one image's labels as polygons, with flags for those that are not plain."""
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


FORMAT = LabelFormat("labelme", (".json",), _recognises, read_labelme, own_image=_own_image)
