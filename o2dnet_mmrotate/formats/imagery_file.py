"""Beside prepared tiles: how they were made from their rasters, for the model to remember."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

from ..core.files import write_text
from ..rasters.raster import RasterPreprocessing
from .syntax.documents import expecting, read_json

NAME = "imagery.json"


def write_imagery(folder: Path, imagery: RasterPreprocessing) -> None:
    """Save how the tiles in ``folder`` were made."""
    write_text(folder / NAME, json.dumps(asdict(imagery)))


def read_imagery(folder: Path) -> RasterPreprocessing:
    """Read how the tiles in ``folder`` were made; the defaults if it does not say."""
    if not (folder / NAME).is_file():
        return RasterPreprocessing()
    with expecting("a description of tiles", folder / NAME):
        return RasterPreprocessing(**read_json(folder / NAME))
