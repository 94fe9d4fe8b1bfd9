"""Files that GDAL reads by window. Slow to import, so photographs do without it."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import MaskFlags, Resampling
from rasterio.io import DatasetReader

from ..core.errors import InputError
from .georeference import Georeference
from .sidecars import sidecars_of
from .sources import MAX_RASTER_PIXELS, Patch, Source, Window, check_size, choose_bands
from .vrt import is_vrt, rasters_named_by

# Those that hold their own pixels. Others could point GDAL at any file or address.
DRIVERS = ("GTiff", "PNG", "JPEG", "BMP", "WEBP", "GIF", "PNM", "JP2OpenJPEG", "HFA", "NITF")
MAX_BLOCK_VALUES = 2**30  # a TIFF's strip or tile is read whole
CACHE_BYTES = (2**26, 2**30)  # least and most; GDAL's default is a twentieth of all memory
CACHED_ROWS = 2048  # of a file in strips, so that a row of tiles decodes each strip once
RGB, CMYK = ("red", "green", "blue"), ("cyan", "magenta", "yellow", "black")

_cache_needs: dict[int, int] = {}  # bytes, for each open source


class GdalSource(Source):
    """A raster file. Palettes, inks, min-is-white and depths under 8 bits come out as light."""

    def __init__(self, path: Path) -> None:
        self.name, sidecars = str(path), sidecars_of(path)
        named = rasters_named_by(path) if path.suffix.lower() == ".vrt" else []
        theirs = [sidecar for raster in named for sidecar in sidecars_of(raster)]
        for sidecar in sidecars + theirs:  # GDAL opens these two with any driver
            if sidecar.suffix.lower() in (".ovr", ".msk"):
                _opened(sidecar, DRIVERS).close()
        blocks = []  # those that decoding meets: a VRT's own are only nominal
        for raster in named:
            if not is_vrt(raster):
                with _opened(raster, DRIVERS) as part:
                    blocks += part.block_shapes[:1]
        file = _opened(path, ["VRT"] if path.suffix.lower() == ".vrt" else DRIVERS)
        colour_space = file.tags(ns="IMAGE_STRUCTURE").get("SOURCE_COLOR_SPACE")
        if file.driver == "GTiff" and colour_space == "CMYK":
            file.close()  # libtiff's own conversion flips each strip of a turned image
            file = _dataset(f"GTIFF_RAW:{path.absolute()}", ["GTiff"], path)
        self.file = file
        self._check()
        with _reading(self.name):
            self.georeference = Georeference.of(file, sidecars)
            self.companions = [*sidecars, *named, *theirs, *map(Path, file.files[1:])]
            self.masked = any(flags != [MaskFlags.all_valid] for flags in file.mask_flag_enums)
            self.has_overviews = bool(file.overviews(1))
            self._describe_bands()
        self.size_wh, self.block_wh = (
            (file.width, file.height),
            max(blocks or file.block_shapes, key=max)[::-1],
        )
        self.unit, self.gain, self.offset = file.units[0] or "", file.scales[0], file.offsets[0]
        self._reserve_cache()

    def _reserve_cache(self) -> None:
        row = self.block_wh[0] * self.file.count * self.dtype.itemsize
        _cache_needs[id(self)] = row * min(CACHED_ROWS, self.file.height)
        if "GDAL_CACHEMAX" not in os.environ:
            needed = sum(_cache_needs.copy().values())  # a copy, as other threads open files too
            rasterio.env.set_gdal_config("GDAL_CACHEMAX", int(np.clip(needed, *CACHE_BYTES)))

    def _check(self) -> None:
        file = self.file
        if not file.count:
            raise InputError(f"{self.name}: holds no band of pixels")
        check_size(self.name, (file.width, file.height), MAX_RASTER_PIXELS)
        if (block := math.prod(file.block_shapes[0]) * file.count) > MAX_BLOCK_VALUES:
            raise InputError(
                f"{self.name}: is stored in blocks of {block:,} values, over the limit of "
                f"{MAX_BLOCK_VALUES:,}; save it with tiles"
            )
        if any("complex" in dtype for dtype in file.dtypes):
            raise InputError(f"{self.name}: holds complex numbers; save their magnitude instead")
        # A NITF's later segments are a cloud mask or the like, or else more rows of the scene.
        for segment in file.subdatasets[1:] if file.driver == "NITF" else ():
            with _dataset(segment, ["NITF"], self.name) as other:
                if other.width == file.width:
                    raise InputError(
                        f"{self.name}: holds several image segments; save each with gdal_translate"
                    )

    def _describe_bands(self) -> None:
        file, roles = self.file, [role.name for role in self.file.colorinterp]
        self.dtype = np.result_type(*file.dtypes)
        structure = {**file.tags(ns="IMAGE_STRUCTURE"), **file.tags(1, ns="IMAGE_STRUCTURE")}
        bits = int(structure.get("NBITS", 8 * self.dtype.itemsize))
        self.full = 2**bits - 1 if self.dtype.kind == "u" else 0  # the value of most light or ink
        self.is_inverted = structure.get("MINISWHITE") == "YES"
        self.is_cmyk = tuple(roles[:4]) == CMYK and self.full > 0
        self.palette = None
        if roles[0] == "palette" and not self.is_inverted:  # else GDAL made it, of 8 bits
            colours = file.colormap(1)
            self.palette = np.array([colours[index] for index in sorted(colours)], np.uint8)
            self.dtype = self.palette.dtype
        if self.is_cmyk or self.palette is not None:
            roles = list(RGB)
        named = [roles.index(role) + 1 for role in RGB if role in roles]
        others = [index + 1 for index, role in enumerate(roles) if role != "alpha"] or [1]
        self.band_count = len(roles)
        self.colour_bands = tuple(named if len(named) == 3 else others[:3])

    def read(self, window: Window, bands: Sequence[int]) -> Patch:
        """Read some bands of a window."""
        if self.palette is not None:
            indices, valid = self._stored(window, [1], Resampling.nearest)
            colours = self.palette.take(indices[..., 0].astype(np.intp), axis=0, mode="clip")
            if not self.palette[:, 3].all():
                valid = (colours[..., 3] > 0) & (True if valid is None else valid)
            return Patch(choose_bands(colours, bands), valid)
        if self.is_cmyk:
            inks, valid = self._stored(window, [*bands, 4])
            light = (self.full - inks[..., :-1]) * (1 - inks[..., -1:] / self.full)
            return Patch(light.round().astype(self.dtype), valid)
        values, valid = self._stored(window, bands)
        if self.is_inverted:
            values = self.full - values
        if self.is_8_bit and self.full < 255:
            values = (values * (255 / self.full)).round().astype(np.uint8)
        return Patch(values, valid)

    def _stored(
        self, window: Window, bands: Sequence[int], resampling: Resampling = Resampling.average
    ) -> Patch:
        where = {
            "window": rasterio.windows.Window(window.x, window.y, window.width, window.height),
            "out_shape": window.reduced_wh[::-1],
        }
        with _reading(self.name):
            if len({*self.file.dtypes}) == 1:
                planes = self.file.read(list(bands), resampling=resampling, **where)
            else:  # a VRT's bands may differ in type, and are then read one by one
                each = [self.file.read(band, resampling=resampling, **where) for band in bands]
                planes = np.array(each, self.dtype)
            valid = self.file.read_masks(list(bands), **where).any(axis=0) if self.masked else None
        return Patch(planes.transpose(1, 2, 0), valid)

    def close(self) -> None:
        """Close the file."""
        _cache_needs.pop(id(self), None)
        self.file.close()


def _opened(path: Path, drivers: Sequence[str]) -> DatasetReader:
    if "VRT" not in drivers and is_vrt(path):
        raise InputError(f"{path}: is a VRT, which points at other files; name it .vrt")
    return _dataset(os.fspath(path.absolute()), drivers, path)


def _dataset(address: str, drivers: Sequence[str], name: object) -> DatasetReader:
    with _reading(name), warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return DatasetReader(address, driver=list(drivers))


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        with rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True):
            yield
    except (rasterio.errors.RasterioError, rasterio.errors.CRSError) as error:
        raise InputError(f"{name}: cannot read the image: {error.__cause__ or error}") from None
