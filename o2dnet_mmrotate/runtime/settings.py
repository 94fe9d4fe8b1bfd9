"""All that prediction needs besides the weights. Every checkpoint carries it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any

from ..core.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Sizing:
    """How an image is resized for the network."""

    scale: float = 1.0
    fit: tuple[int, int] | None = None  # instead: as large as fits these sides, either way round

    def factor(self, size_wh: tuple[int, int]) -> float:
        if self.fit is None:
            return self.scale
        return min(max(self.fit) / max(size_wh), min(self.fit) / min(size_wh))


@dataclass(frozen=True)
class ModelSettings:
    classes: tuple[str, ...]
    network: dict[str, Any]  # the config's ``model``
    sizing: Sizing
    tile_size: int | None  # in the scene's pixels; None takes each image whole
    overlap: int

    def to_plain(self) -> dict[str, Any]:
        """Only what JSON can hold."""
        return json.loads(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}))

    @classmethod
    def from_plain(cls, plain: Any, source: object) -> ModelSettings:
        try:
            if (version := plain["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{source}: has model format {version}, but this release reads up to "
                    f"{FORMAT_VERSION}; upgrade o2dnet-mmrotate"
                )
            sizing = Sizing(**plain["sizing"])
            classes = tuple(plain["classes"])
            return cls(classes, plain["network"], sizing, plain["tile_size"], plain["overlap"])
        except (KeyError, TypeError) as error:
            raise InputError(f"{source}: its settings are damaged: {error}") from None
