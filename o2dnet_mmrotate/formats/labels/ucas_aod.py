"""UCAS-AOD labels: four corners and five more numbers a row. The folder gives the class."""

from __future__ import annotations

from pathlib import Path

from ...core.errors import InputError
from ...core.files import read_text
from ..records import RawLabels, finite_numbers
from ..sources import LabelFormat
from ..syntax.rows import numbered_lines, split_fields

COLUMNS = 13
FOLDER_CLASSES = {"0": "car", "1": "plane", "car": "car", "plane": "plane"}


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


FORMAT = LabelFormat(
    "ucas-aod", (".txt",), lambda file: len(file.numbers) == COLUMNS, read_ucas_aod
)
