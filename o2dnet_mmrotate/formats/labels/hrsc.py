"""HRSC2016's XML, one file an image. Every object is a ship, as in its usual benchmark."""

from __future__ import annotations

import math
from pathlib import Path

from ...core.objects import DIFFICULT, PLAIN
from ..records import RawLabels, finite_numbers, is_set, stated_size
from ..shapes import centred_outline
from ..sources import LabelFormat
from ..syntax.markup import XmlFile, child_texts

TOP = "HRSC_Image"
BOX_FIELDS = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")  # radians, clockwise


def read_hrsc(path: Path) -> RawLabels | None:
    """Read one image's ships. None for an image that the file says nobody labelled."""
    file = XmlFile(path, TOP)
    text = file.root.findtext
    raw = RawLabels(stated_size(text("Img_SizeWidth"), text("Img_SizeHeight")))
    for element, where in file.each("HRSC_Object"):
        x, y, width, height, angle = finite_numbers(child_texts(element, BOX_FIELDS, where), where)
        difficulty = DIFFICULT if is_set(element.findtext("difficult")) else PLAIN
        outline = centred_outline(x, y, width, height, math.degrees(angle))
        raw.add(outline, "ship", where, difficulty)
    return raw if raw.outlines or is_set(text("Annotated", "1")) else None


FORMAT = LabelFormat("hrsc", (".xml",), lambda file: file.tag == TOP, read_hrsc)
