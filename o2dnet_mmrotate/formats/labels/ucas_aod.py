"""UCAS-AOD labels: four corners and five more numbers a row. The folder gives the class."""

from __future__ import annotations

import math
from pathlib import Path

from ...core.errors import InputError
from ...core.files import read_text
from ..records import RawLabels, finite_numbers
from ..shapes import skew
from ..sources import Candidate, LabelFormat
from ..syntax.rows import numbered_lines, split_fields

COLUMNS = 13
FOLDER_CLASSES = {"0": "car", "1": "plane", "car": "car", "plane": "plane"}


def _recognises(file: Candidate) -> bool:
    """A class and six points have as many columns, but do not start with a rectangle."""
    row = file.numbers
    return len(row) == COLUMNS and skew(row[:8]) <= 2 + math.dist(row[:2], row[4:6]) / 10


def read_ucas_aod(path: Path) -> RawLabels:
    """Read one image's labels."""
    folders = [folder.name.lower() for folder in [*path.absolute().parents][:2]]
    name = next((FOLDER_CLASSES[name] for name in folders if name in FOLDER_CLASSES), "object")
    raw = RawLabels()
    for number, line in numbered_lines(read_text(path)):
        where, fields = f"{path}:{number}", split_fields(line)
        if len(fields) != COLUMNS:
            raise InputError(f"{where}: expected UCAS-AOD's {COLUMNS} columns, found {len(fields)}")
        raw.add(finite_numbers(fields[:8], where), name, where)
    return raw


FORMAT = LabelFormat("ucas-aod", (".txt",), _recognises, read_ucas_aod)
