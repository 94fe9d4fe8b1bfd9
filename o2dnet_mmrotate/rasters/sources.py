"""Where a raster's values come from: an array, a photograph, or a file read by window."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..core.arrays import BoolArray
from ..core.errors import InputError
from .images import GIS_SUFFIXES

if TYPE_CHECKING:
    from .georeference import Georeference

MAX_PHOTO_PIXELS = 2**30  # DOTA v2.0's largest scenes have about 0.8 billion
MAX_RASTER_PIXELS = 2**40  # a million pixels a side
MAX_BLOCK_VALUES = 2**30  # a TIFF's strip or tile is read whole
LARGE_PHOTO_PIXELS = 2**26  # a larger PNG or JPEG is read by window too
GDAL_CACHE_BYTES = 2**28  # its default is a twentieth of the machine's memory
WORLD_FILE_SUFFIXES = (".pgw", ".jgw", ".bpw", ".wld")

Image.MAX_IMAGE_PIXELS = None  # Pillow's limit would refuse DOTA's scenes; ours is checked below


@dataclass(frozen=True)
class Window:
    """Whole pixels. With ``step`` above 1, each square of that side is averaged into one."""

    x: int
    y: int
    width: int
    height: int
    step: int = 1

    @property
    def reduced_wh(self) -> tuple[int, int]:
        return max(1, self.width // self.step), max(1, self.height // self.step)


class Source:
    name: str
    size_wh: tuple[int, int]
    band_count: int
    colour_bands: tuple[int, ...]  # counted from 1: red, green and blue, or all but alpha
    is_8_bit: bool
    georeference: Georeference | None = None

    def read(self, window: Window, bands: Sequence[int]) -> tuple[np.ndarray, BoolArray | None]:
        """Values (H, W, bands), and which pixels hold data where not all do."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class ArraySource(Source):
    """(H, W) or (H, W, bands). Of 2 or 4 bands of 8 bits, the last is alpha."""

    def __init__(self, values: np.ndarray) -> None:
        if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "uif":
            raise InputError(
                f"expected an image of shape (H, W) or (H, W, bands), "
                f"not {values.shape} of {values.dtype}"
            )
        if values.ndim == 3 and values.shape[0] <= 4 and values.shape[2] > 32:
            raise InputError(f"an image of shape {values.shape} has its bands first; put them last")
        self.values = np.atleast_3d(values)
        self._describe("the array", (values.shape[1], values.shape[0]), self.values.shape[2])
        self.is_8_bit = values.dtype == np.uint8

    def _describe(self, name: str, size_wh: tuple[int, int], band_count: int) -> None:
        self.name, self.size_wh, self.band_count = name, size_wh, band_count
        self.colour_bands = (1, 2, 3) if band_count >= 3 else (1,)

    def read(self, window: Window, bands: Sequence[int]) -> tuple[np.ndarray, BoolArray | None]:
        part = self.values[window.y : window.y + window.height, window.x : window.x + window.width]
        has_alpha = self.is_8_bit and self.band_count in (2, 4) and self.band_count not in bands
        wanted = [band - 1 for band in bands] + [self.band_count - 1] * has_alpha
        if wanted != list(range(self.band_count)):
            part = part[..., wanted]
        if window.step > 1:
            part = part if self.is_8_bit else part.astype(np.float32)
            part = np.atleast_3d(cv2.resize(part, window.reduced_wh, interpolation=cv2.INTER_AREA))
        return (part[..., :-1], part[..., -1] > 0) if has_alpha else (part, None)


class PhotoSource(ArraySource):
    """Decoded whole on first use, and turned as its EXIF tag says, as labelling tools show it."""

    is_8_bit = True

    def __init__(self, path: Path) -> None:
        self.path = path
        with _opened_photo(path) as image:
            # Image.getexif reads the header alone; PNG's override would decode every pixel.
            self.orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            size_wh = (image.height, image.width) if self.orientation in range(5, 9) else image.size
            self._describe(str(path), size_wh, 4 if image.has_transparency_data else 3)

    @cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        with _opened_photo(self.path) as image:
            if self.orientation != 1:
                ImageOps.exif_transpose(image, in_place=True)
            mode = "RGBA" if self.band_count == 4 else "RGB"
            return np.asarray(image if image.mode == mode else image.convert(mode))


@contextmanager
def _opened_photo(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            _check_size(path, image.size, MAX_PHOTO_PIXELS)
            yield image
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image, or an empty file") from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: cannot read the image: {error}") from None


class GdalSource(Source):
    def __init__(self, path: Path) -> None:
        import rasterio  # slow to load, and photographs do without it
        from rasterio.enums import MaskFlags

        from .georeference import Georeference

        self.name = str(path)
        if "GDAL_CACHEMAX" not in os.environ:
            rasterio.env.set_gdal_config("GDAL_CACHEMAX", GDAL_CACHE_BYTES)
        with self._reading(), warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            # Naming the drivers keeps a file from being a VRT that points somewhere else.
            drivers = ["GTiff", "PNG", "JPEG", "BMP", "JP2OpenJPEG", "HFA"]
            self.file = file = rasterio.io.DatasetReader(os.fspath(path.absolute()), driver=drivers)
            self.georeference = Georeference.of(file)
        self.size_wh, self.band_count = (file.width, file.height), file.count
        _check_size(path, self.size_wh, MAX_RASTER_PIXELS)
        block = math.prod(file.block_shapes[0]) * file.count
        if block > MAX_BLOCK_VALUES:
            raise InputError(
                f"{path}: is stored in blocks of {block:,} values, over the limit of "
                f"{MAX_BLOCK_VALUES:,}; save it with tiles"
            )
        if "complex" in file.dtypes[0]:
            raise InputError(f"{path}: holds complex numbers; save their magnitude instead")
        self.is_8_bit = file.dtypes[0] == "uint8"
        self.masked = any(flags != [MaskFlags.all_valid] for flags in file.mask_flag_enums)
        roles = [role.name for role in file.colorinterp]
        self.palette = None
        if roles[0] == "palette":
            colours = file.colormap(1)
            self.palette = np.array([colours[index][:3] for index in sorted(colours)], np.uint8)
            self.band_count, self.is_8_bit, roles = 3, True, ["red", "green", "blue"]
        named = [roles.index(role) + 1 for role in ("red", "green", "blue") if role in roles]
        others = [index + 1 for index, role in enumerate(roles) if role != "alpha"]
        self.colour_bands = tuple(named if len(named) == 3 else others[:3])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        import rasterio

        try:
            with rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True):
                yield
        except rasterio.errors.RasterioError as error:
            cause = error.__cause__ or error
            raise InputError(f"{self.name}: cannot read the image: {cause}") from None

    def read(self, window: Window, bands: Sequence[int]) -> tuple[np.ndarray, BoolArray | None]:
        from rasterio.enums import Resampling

        where = ((window.y, window.y + window.height), (window.x, window.x + window.width))
        shape = window.reduced_wh[::-1]
        with self._reading():
            if self.palette is not None:
                colours = self.palette[self.file.read(1, window=where, out_shape=shape)]
                values = colours[..., [band - 1 for band in bands]]
            else:
                planes = self.file.read(
                    list(bands), window=where, out_shape=shape, resampling=Resampling.average
                )
                values = planes.transpose(1, 2, 0)
            if not self.masked:
                return values, None
            masks = self.file.read_masks(
                [1] if self.palette is not None else list(bands), window=where, out_shape=shape
            )
            return values, masks.any(axis=0)

    def close(self) -> None:
        self.file.close()


def open_source(path: Path) -> Source:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() in GIS_SUFFIXES:
        return GdalSource(path)
    photo = PhotoSource(path)
    sidecars = [*map(path.with_suffix, WORLD_FILE_SUFFIXES), Path(f"{path}.aux.xml")]
    large = photo.size_wh[0] * photo.size_wh[1] > LARGE_PHOTO_PIXELS and photo.orientation == 1
    if path.suffix.lower() != ".webp" and (large or any(map(Path.exists, sidecars))):
        return GdalSource(path)
    with path.open("rb") as file:
        header = file.read(25)
    # Pillow would cut a colour PNG of 16 bits down to 8.
    return GdalSource(path) if header[1:4] == b"PNG" and header[24] == 16 else photo


def _check_size(path: Path, size_wh: tuple[int, int], most: int) -> None:
    if size_wh[0] * size_wh[1] > most:
        raise InputError(
            f"{path}: {size_wh[0]:,} × {size_wh[1]:,} pixels is over the limit of {most:,}"
        )
