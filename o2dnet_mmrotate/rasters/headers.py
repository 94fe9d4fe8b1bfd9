"""What is known of an image file without reading its pixels."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.files import checksum
from .raster import Raster

if TYPE_CHECKING:
    from .georeference import Georeference

SMALL_FILE_BYTES = 2**16  # a companion up to this size is known by its contents, not its time


@dataclass(frozen=True, eq=False)
class Header:
    """An image file's size, place and version."""

    path: Path
    size_wh: tuple[int, int]
    georeference: Georeference | None
    storage: tuple[object, ...]  # equal for rasters whose values can be compared
    own_version: str  # changes when the file does
    companions_version: str  # changes with its sidecars, or a VRT's rasters; empty if it has none

    @classmethod
    def read(cls, path: Path) -> Header:
        """Open an image just long enough to describe it."""
        with Raster(path) as raster:
            source = raster.source
        companions = sorted({file.absolute() for file in source.companions if file.is_file()})
        theirs = "".join(f" {file.name} {_version(file)}" for file in companions)
        storage = source.dtype, source.colour_bands, source.unit, source.gain, source.offset
        return cls(path, source.size_wh, source.georeference, storage, size_and_time(path), theirs)

    @property
    def version(self) -> str:
        """Text that changes when any file that the image is read from does."""
        return self.own_version + self.companions_version

    def on_map(self) -> Georeference:
        """The georeference, or an error that says why there is none."""
        if self.georeference is None:
            raise InputError(
                f"{self.path}: has no CRS, so it cannot be placed on a map; georeference it (a "
                "world file needs a .prj), or use --format csv for pixel coordinates"
            )
        if not self.georeference.ground_resolution > 0:
            raise InputError(
                f"{self.path}: its coordinates are not on the Earth in "
                f"{self.georeference.crs.name}; correct its CRS"
            )
        return self.georeference


def _version(file: Path) -> str:
    return checksum(file) if file.stat().st_size <= SMALL_FILE_BYTES else size_and_time(file)


def size_and_time(file: Path) -> str:
    """Text that changes when a file does, and is quick to get however large it is."""
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"
