"""Scenes' detections before stitching, and the file that keeps them."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.files import atomic
from ..core.levels import Levels
from ..core.objects import Detections
from ..formats.syntax.archives import opened_zip
from .pyramid import join_levels
from .stitching import stitch
from .tiling import Tile

FORMAT_VERSION = 2


@dataclass(frozen=True)
class TiledScene:
    """A scene's tiles, and what was found in each."""

    tiles: list[Tile]
    detections: list[Detections]  # each in its tile's pixels
    origin: str = ""  # identifies the model and image that gave them
    levels: Levels = field(default_factory=Levels)
    tile_levels: Sequence[int] = ()  # where there are several levels
    finest_scale: float = 1.0  # from the scene's pixels to those of the finest level

    def stitched(self) -> Detections:
        """Each object once, in the scene's pixels, best first."""
        own = np.array(self.tile_levels or [0] * len(self.tiles))
        members = (np.flatnonzero(own == level) for level in range(len(self.levels)))
        by_level = [
            stitch([self.tiles[row] for row in rows], [self.detections[row] for row in rows])
            for rows in members
        ]
        return join_levels(by_level, self.levels, self.finest_scale)


def saved_tiles_path(submission: Path) -> Path:
    """Where the tiles' detections are kept beside a submission's zip."""
    return submission.with_suffix(".tiles.npz")


def save_tiled_scenes(path: Path, scenes: Mapping[str, TiledScene]) -> None:
    """Write one or more named scenes as an ``.npz`` file."""
    parts = [part for scene in scenes.values() for part in scene.detections]
    found = Detections.concatenate(parts)
    index = {
        "format_version": FORMAT_VERSION,
        "classes": found.classes,
        "scenes": {
            name: {
                "origin": scene.origin,
                "tiles": [[*vars(tile).values()] for tile in scene.tiles],
                "levels": astuple(scene.levels),
                "tile_levels": scene.tile_levels,
                "finest_scale": scene.finest_scale,
            }
            for name, scene in scenes.items()
        },
    }
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez(
            file,
            index=np.frombuffer(json.dumps(index).encode(), dtype=np.uint8),
            counts=[len(part) for part in parts],
            corners=found.corners,
            labels=found.labels,
            scores=found.scores,
        )


def load_tiled_scenes(path: Path) -> dict[str, TiledScene]:
    """Read what ``save_tiled_scenes`` wrote, in this or an earlier release."""
    try:
        with opened_zip(path), np.load(path) as saved:
            index, ends = json.loads(saved["index"].tobytes()), saved["counts"].cumsum()
            columns = saved["corners"], saved["labels"], saved["scores"]
    except InputError:
        raise
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path}: not a whole file of saved tile results") from None
    if index["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a newer release; upgrade o2dnet-mmrotate")
    found = Detections(tuple(index["classes"]), *columns)
    parts = (found[start:end] for start, end in zip([0, *ends], ends))
    return {
        name: TiledScene(
            [Tile(*tile) for tile in scene["tiles"]],
            [next(parts) for _ in scene["tiles"]],
            scene["origin"],
            Levels(*scene.get("levels", ())),  # format 1 has one level
            scene.get("tile_levels", ()),
            scene.get("finest_scale", 1.0),
        )
        for name, scene in index["scenes"].items()
    }
