"""XML in PASCAL VOC's frame, one file an image, with each shape that tools put in it.

| Shape | Written by |
|---|---|
| ``<rotated_bndbox>`` | SSDD |
| ``<robndbox>`` | roLabelImg (centre, sides, angle); DIOR-R and MAR20 (corners) |
| ``<polygon>`` | DroneVehicle, Roboflow and X-AnyLabeling (``<x1>``); CVAT's LabelMe (``<pt>``) |
| ``<points>``, ``<segm>`` | FAIR1M; SSDD's outlines |
| ``<bndbox>`` | All; CVAT turns it by an attribute ``rotation`` |
"""

from __future__ import annotations

import math
import re
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

from ...core.errors import InputError
from ...core.objects import DIFFICULT, PLAIN
from ..account import Reason
from ..records import NO_AREA, RawLabels, finite_numbers, is_set, stated_size
from ..shapes import box_outline, centred_outline, points_outline, refuse_unknown_geometry
from ..sources import LabelFormat
from ..syntax.markup import XmlFile, child_texts
from ..syntax.rows import is_number
from .voc_masks import add_masks

TOP = "annotation"
NAMED_CORNERS = tuple(
    f"{axis}_{corner}"
    for corner in ("left_top", "right_top", "right_bottom", "left_bottom")
    for axis in "xy"
)
NOT_SHAPES = {"bndbox", "part", "actions", "attributes"}  # children that hold numbers too
DELETED = Reason("records", "objects marked as deleted, left out")


def read_voc_xml(path: Path) -> RawLabels:
    """Read one image's objects, each from the most exact shape that it has."""
    file = XmlFile(path, TOP)
    raw = RawLabels(stated_size(*map(file.root.findtext, ("size/width", "size/height"))))
    for element, where in file.each("object"):
        if is_set(element.findtext("deleted")):
            raw.note(DELETED, where)
        elif (outline := _outline(element, where)) is None:
            raw.note(NO_AREA, where)
        else:
            name = element.findtext("name") or element.findtext("possibleresult/name") or ""
            difficult = is_set(element.findtext("difficult"))
            raw.add(outline, name, where, DIFFICULT if difficult else PLAIN)
    if is_set(file.root.findtext("segmented")):
        add_masks(raw, path)
    return raw


def _outline(element: Element, where: str) -> list[float] | None:
    """None for an object that is only a point."""
    if (unit := element.findtext("coordinate", "pixel").strip()) != "pixel":
        raise InputError(f"{where}: coordinates are read in pixels, not as {unit!r}")
    if (box := element.find("robndbox")) is not None:
        if box.find(NAMED_CORNERS[0]) is not None:
            return finite_numbers(child_texts(box, NAMED_CORNERS, where), where)
        fields = child_texts(box, ("cx", "cy", "w", "h", "angle"), where)
        x, y, width, height, angle = finite_numbers(fields, where)  # radians, clockwise
        return centred_outline(x, y, width, height, math.degrees(angle))
    for tag in ("rotated_bndbox", "polygon", "points", "segm"):
        if (shape := element.find(tag)) is not None and len(shape):
            outline = _vertices(shape, where)
            if element.findtext("type") != "bounding_box":
                return outline
            xs, ys = outline[0::2], outline[1::2]
            return _box([min(xs), min(ys), max(xs), max(ys)], element, where)
    if (box := element.find("bndbox")) is not None:
        sides = finite_numbers(child_texts(box, ("xmin", "ymin", "xmax", "ymax"), where), where)
        return _box(sides, element, where)
    if element.find("point") is not None:
        return None
    children = ", ".join(f"<{child.tag}>" for child in element)
    raise InputError(f"{where}: the object has no shape that is read, only {children:.200}")


def _vertices(shape: Element, where: str) -> list[float]:
    if points := shape.findall("pt"):
        return points_outline([child_texts(point, ("x", "y"), where) for point in points], where)
    if all("," in (child.text or "") for child in shape):
        return points_outline([(child.text or "").split(",") for child in shape], where)
    count = max(3, (sum(child.tag[0] in "xy" for child in shape) + 1) // 2)
    return finite_numbers(child_texts(shape, _vertex_tags(count), where), where)


@cache
def _vertex_tags(count: int) -> tuple[str, ...]:
    return tuple(f"{axis}{number}" for number in range(1, count + 1) for axis in "xy")


def _box(sides: list[float], element: Element, where: str) -> list[float]:
    """An upright box turned by CVAT's attribute, once it is sure that nothing else shapes it."""
    attributes = dict(re.findall(r"(\w+)=([^,]*)", element.findtext("attributes") or ""))
    for item in element.iterfind("attributes/attribute"):
        attributes[item.findtext("name", "").strip()] = item.findtext("value")
    (degrees,) = finite_numbers([attributes.pop("rotation", 0)], where)
    for child in [*element, *element.iterfind("bndbox/*")]:
        attributes.update(child.attrib)
        if not len(child):
            attributes[child.tag] = child.text
        elif child.tag not in {*NOT_SHAPES, "polygon"} and (
            sum(map(is_number, child.itertext())) >= 4
        ):
            raise InputError(f"{where}: <{child.tag}> is not a shape that is read")
    refuse_unknown_geometry({**element.attrib, **attributes}, where)
    return box_outline(sides[0], sides[1], sides[2], sides[3], degrees)


FORMAT = LabelFormat("voc-xml", (".xml",), lambda file: file.tag == TOP, read_voc_xml)
