"""The masks of CVAT's PASCAL VOC export, which are objects that its XML does not list."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.files import read_text
from ...rasters.raster import read_image
from ..records import RawLabels
from ..shapes import mask_outline
from ..syntax.documents import expecting
from ..syntax.rows import numbered_lines

LABEL_MAP = "labelmap.txt"  # rows of name:red,green,blue:parts:actions
COLOUR_WEIGHTS = np.array([2**16, 2**8, 1])


def add_masks(raw: RawLabels, xml: Path) -> None:
    """Add the masks that go with an XML file which says that it is segmented.

    Without a label map the set is PASCAL's own, whose masks only repeat its boxes.
    """
    folder = next((item for item in xml.absolute().parents if item.name == "Annotations"), None)
    if folder is None or not (label_map := folder.with_name(LABEL_MAP)).is_file():
        return
    name = xml.absolute().relative_to(folder).with_suffix(".png")
    paths = [folder.with_name(f"Segmentation{kind}") / name for kind in ("Object", "Class")]
    objects, colours = (read_image(path) @ COLOUR_WEIGHTS for path in paths)
    if objects.shape != colours.shape:
        raise InputError(f"{paths[0]} and {paths[1]} differ in size")
    classes = _classes_by_colour(label_map)
    for number, colour in enumerate(np.unique(objects[objects > 0]), start=1):
        mask, where = objects == colour, f"{paths[0]}: object {number}"
        if (class_colour := colours[mask][0]) not in classes:
            raise InputError(f"{where}: {label_map} has no class of colour #{class_colour:06x}")
        raw.add(mask_outline(mask), classes[class_colour], where)


def _classes_by_colour(path: Path) -> dict[int, str]:
    classes = {}
    for number, line in numbered_lines(read_text(path)):
        with expecting("a row of a label map", f"{path}:{number}"):
            name, colour, _, _ = line.rsplit(":", 3)
            if colour:
                classes[int(np.array(colour.split(","), int) @ COLOUR_WEIGHTS)] = name
    return classes
