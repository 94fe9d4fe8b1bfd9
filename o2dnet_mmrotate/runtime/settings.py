"""All that prediction needs besides the weights. Every checkpoint carries it."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.levels import Levels
from ..core.objects import Detections
from ..rasters.raster import RasterPreprocessing
from ..scenes.tiling import MAX_SCALE

FORMAT_VERSION = 2
SETTINGS_KEY = "o2dnet"  # in a checkpoint's ``meta``, and in an ONNX file's metadata


@dataclass(frozen=True)
class ResizeRule:
    """How an image is resized for the network."""

    scale: float = 1.0
    fit: tuple[int, int] | None = None  # instead: as large as fits these sides, either way round

    def factor(self, size_wh: tuple[int, int]) -> float:
        """What to resize an image of this many pixels by."""
        if self.fit is None:
            return self.scale
        return min(max(self.fit) / max(size_wh), min(self.fit) / min(size_wh))


@dataclass(frozen=True)
class ModelSettings:
    """A model's classes, and how an image gets to its network and its boxes get back."""

    classes: tuple[str, ...]
    network: dict[str, Any]  # the config's ``model``
    imagery: RasterPreprocessing  # from a raster to a scene like those that were trained on
    tile_size: int | None  # in that scene's pixels; None takes it whole
    overlap: int
    sizing: ResizeRule  # from a tile to the network's input
    min_score: float = 0.3  # o2dnet train puts the best on validation here
    offset: tuple[float, float] = (0.0, 0.0)  # added to boxes, in a tile's pixels, to match labels
    levels: Levels = field(default_factory=Levels)  # of the image pyramid
    class_min_scores: tuple[float, ...] = ()  # each class's own, in place of ``min_score``

    def __post_init__(self) -> None:
        imagery, sizing = self.imagery, self.sizing
        sizes = [imagery.scale, imagery.ground_resolution or 1, sizing.scale, *(sizing.fit or ())]
        others = [
            self.min_score,
            *self.class_min_scores,
            *self.offset,
            *np.ravel(imagery.limits or ()),
        ]
        whole = [self.tile_size or 0, self.overlap, *(imagery.bands or ())]
        if not (
            self.classes
            and all(isinstance(name, str) for name in self.classes)
            and all(0 < size < math.inf for size in sizes)
            and all(map(math.isfinite, others))
            and all(isinstance(number, int) for number in whole)
            and len(self.offset) == 2
            and len(self.class_min_scores) in (0, len(self.classes))
            and sizing.scale <= MAX_SCALE
        ):
            raise TypeError("a value is of the wrong kind, or out of range")

    def confident(self, found: Detections, min_score: float | None = None) -> Detections:
        """The detections that reach ``min_score``, or by default their own class's threshold."""
        if min_score is None and self.class_min_scores:
            return found[found.scores >= np.array(self.class_min_scores)[found.labels]]
        return found[found.scores >= (self.min_score if min_score is None else min_score)]

    def to_plain(self) -> dict[str, Any]:
        """Only what JSON can hold."""
        return json.loads(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}))

    @classmethod
    def from_plain(cls, plain: Any, source: object) -> ModelSettings:
        """Read what ``to_plain`` gave in this or an earlier release. Errors name ``source``."""
        try:
            if (version := plain["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{source}: has model format {version}, but this release reads up to "
                    f"{FORMAT_VERSION}; upgrade o2dnet-mmrotate"
                )
            fields = {key: value for key, value in plain.items() if key != "format_version"}
            fields.update(
                classes=tuple(plain["classes"]),
                imagery=RasterPreprocessing(**plain["imagery"]),
                sizing=ResizeRule(**plain["sizing"]),
                offset=tuple(plain["offset"]),
                levels=Levels(**plain.get("levels", {})),  # format 1 has one
                class_min_scores=tuple(plain.get("class_min_scores", ())),
            )
            return cls(**fields)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{source}: its settings are damaged: {error}") from None
