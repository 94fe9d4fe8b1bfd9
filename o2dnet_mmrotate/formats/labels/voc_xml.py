"""XML labels in PASCAL VOC's frame: roLabelImg's, SSDD's and plain horizontal boxes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import ElementTree

from ...core.errors import InputError
from ...core.files import read_bytes
from ...core.objects import DIFFICULT, PLAIN
from ...core.quads import boxes_to_corners
from ..records import RawLabels, finite_numbers, is_set

MAX_XML_BYTES = 2**26  # about 150,000 objects in one image

# In order of preference. roLabelImg's angle is in radians, clockwise.
BOX_FIELDS = {
    "rotated_bndbox": ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4"),
    "robndbox": ("cx", "cy", "w", "h", "angle"),
    "bndbox": ("xmin", "ymin", "xmax", "ymax"),
}


def read_voc_xml(path: Path) -> RawLabels:
    data = read_bytes(path, MAX_XML_BYTES)
    try:
        root = ElementTree.fromstring(data)
    except ParseError as error:
        raise InputError(f"{path}:{error.position[0]}: not valid XML: {error}") from None
    except (ValueError, LookupError) as error:  # entities, or an unknown encoding
        raise InputError(f"{path}: cannot read this XML: {error}") from None
    if root.tag != "annotation":
        raise InputError(f"{path}: expected <annotation> at the top, found <{root.tag}>")

    raw = RawLabels()
    lines = iter(_object_lines(data))
    for element in root.iter("object"):
        where = f"{path}:{next(lines, 1)}"
        difficult = is_set(element.findtext("difficult"))
        name = element.findtext("name") or ""
        raw.add(_quad(element, where), name, where, DIFFICULT if difficult else PLAIN)
    return raw


def _object_lines(data: bytes) -> list[int]:
    """The line of each <object>, which ElementTree does not keep."""
    return [
        number
        for number, line in enumerate(data.splitlines(), start=1)
        for _ in re.findall(rb"<object[\s>/]", line + b" ")
    ]


def _quad(element: Element, where: str) -> Sequence[float]:
    for tag, fields in BOX_FIELDS.items():
        if (box := element.find(tag)) is not None:
            if absent := [name for name in fields if box.find(name) is None]:
                raise InputError(f"{where}: <{tag}> has no <{absent[0]}>")
            numbers = finite_numbers([box.findtext(name) for name in fields], where)
            return boxes_to_corners(np.array([numbers])).ravel().tolist()
    raise InputError(f"{where}: the object has none of {', '.join(BOX_FIELDS)}")
