"""CVAT's own XML 1.1, for images and for video: one file for a job, task or project."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from ...core.errors import InputError
from ...core.objects import DIFFICULT, PLAIN
from ..account import Reason
from ..discovery.folders import Folders, split_named
from ..records import NO_AREA, RawLabels, class_name, finite_numbers, is_set, stated_size
from ..shapes import (
    box_outline,
    centred_outline,
    check_mask_size,
    mask_outline,
    points_outline,
    refuse_unknown_geometry,
)
from ..sources import Candidate, LabelFormat, Listing, Source
from ..syntax.documents import expecting
from ..syntax.markup import XmlFile

TOP = "annotations"
MAX_BYTES = 2**29  # about three million boxes
WITHOUT_AREA = {"points", "polyline", "skeleton"}
NOT_FLAT = Reason("records", "cuboids and whole-image tags left out")
_FRAME = re.compile(r"frame_(\d+)")

Shape = tuple[Element, str, str]  # with its class and its place


def _open(files: Sequence[Candidate], folders: Folders) -> list[Source]:
    return [_source(XmlFile(file.path, TOP, MAX_BYTES), folders) for file in files]


def _source(file: XmlFile, folders: Folders) -> Source:
    listings = []
    for image, where in file.each("image"):
        with expecting("a CVAT image", where):
            shapes = [
                (shape, shape.get("label", ""), f"{where}: shape {number}")
                for number, shape in enumerate(image, start=1)
            ]
            read = partial(_read, shapes, stated_size(image.get("width"), image.get("height")))
            split = split_named(image.get("subset") or file.root.findtext("meta/*/subset") or "")
            listings.append(Listing(file.path, image.attrib["name"], read, split))
    classes = [
        class_name(label.findtext("name"), file.path)
        for label in file.root.iterfind("meta/*/labels/label")
        if label.findtext("type") not in (*WITHOUT_AREA, "tag", "cuboid")
    ]
    return Source(FORMAT, file.path, listings + _frames(file, folders), classes)


def _frames(file: XmlFile, folders: Folders) -> list[Listing]:
    """A video's labels come by track, with a shape for every frame that shows the object."""
    frames: dict[tuple[str | None, int], list[Shape]] = defaultdict(list)
    for track, where in file.each("track"):
        with expecting("a CVAT track", where):
            for shape in track.iterfind("*[@frame]"):
                frame = int(shape.attrib["frame"])
                shapes = frames[split_named(track.get("subset", "")), frame]
                if not is_set(shape.get("outside")):
                    shapes.append((shape, track.attrib["label"], f"{where}: frame {frame}"))
    if frames and not any(split for split, _ in frames):  # frames with no track are background
        for image in folders.images:
            if (match := _FRAME.fullmatch(image.stem)) and image.is_relative_to(file.path.parent):
                frames.setdefault((None, int(match[1])), [])
    sides = (file.root.findtext(f"meta//original_size/{side}") for side in ("width", "height"))
    size_wh = stated_size(*sides) if file.root.find("meta/project") is None else None
    return [
        Listing(file.path, f"frame_{frame:06d}", partial(_read, shapes, size_wh), split)
        for (split, frame), shapes in frames.items()
    ]


def _read(shapes: list[Shape], size_wh: tuple[float, float] | None) -> RawLabels:
    raw = RawLabels(size_wh)
    for shape, name, where in shapes:
        if shape.tag in (*WITHOUT_AREA, "tag", "cuboid"):
            raw.note(NO_AREA if shape.tag in WITHOUT_AREA else NOT_FLAT, where)
            continue
        attributes = {item.get("name", ""): item.text for item in shape.iterfind("attribute")}
        difficulty = DIFFICULT if is_set(attributes.get("difficult")) else PLAIN
        group = shape.get("group_id") if shape.tag in ("polygon", "mask") else None
        with expecting(f"a CVAT {shape.tag}", where):
            outline = _outline(shape, attributes, where)
        raw.add(outline, name, where, difficulty, group=None if group == "0" else group)
    return raw


def _outline(shape: Element, attributes: dict, where: str) -> list[float]:
    def numbers(*names: str) -> list[float]:
        return finite_numbers([shape.attrib[name] for name in names], where)

    (degrees,) = finite_numbers([shape.get("rotation", 0)], where)  # clockwise, about the centre
    if shape.tag == "box":
        if not degrees:
            refuse_unknown_geometry({**attributes, **shape.attrib}, where)
        x1, y1, x2, y2 = numbers("xtl", "ytl", "xbr", "ybr")
        return box_outline(x1, y1, x2, y2, degrees)
    if shape.tag == "ellipse":
        x, y, radius_x, radius_y = numbers("cx", "cy", "rx", "ry")
        return centred_outline(x, y, 2 * radius_x, 2 * radius_y, degrees)
    if shape.tag == "polygon" and not degrees:
        return points_outline([xy.split(",") for xy in shape.attrib["points"].split(";")], where)
    if shape.tag == "mask" and not degrees:
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        check_mask_size(width, height, where)
        runs = [int(run) for run in shape.attrib["rle"].split(",")]  # along rows, unset first
        if sum(runs) != width * height:
            raise InputError(f"{where}: the mask's runs do not fill {width} × {height} pixels")
        mask = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
        return mask_outline(mask, left, top)
    raise InputError(f"{where}: a {'turned ' * bool(degrees)}<{shape.tag}> is not read")


FORMAT = LabelFormat("cvat", (".xml",), lambda file: file.tag == TOP, open=_open)
