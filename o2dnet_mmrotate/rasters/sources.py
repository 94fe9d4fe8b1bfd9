"""Where a raster's values come from: the interface, arrays, and images that Pillow decodes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from ..core.arrays import BoolArray, IntArray
from ..core.errors import InputError

if TYPE_CHECKING:
    from .georeference import Georeference

MAX_PHOTO_PIXELS = 2**30  # DOTA v2.0's largest scenes have about 0.8 billion
MAX_RASTER_PIXELS = 2**40  # a million pixels a side
LAST_BYTES = {"JPEG": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}  # of a whole file

Image.MAX_IMAGE_PIXELS = None  # Pillow's limit would refuse DOTA's scenes; ours is checked below


@dataclass(frozen=True)
class Window:
    """A rectangle of whole pixels. With ``step`` above 1, each square of that side becomes one."""

    x: int
    y: int
    width: int
    height: int
    step: int = 1

    @property
    def reduced_wh(self) -> tuple[int, int]:
        """The size of what is read."""
        return max(1, self.width // self.step), max(1, self.height // self.step)

    @property
    def bounds(self) -> IntArray:
        """(x1, y1, x2, y2)."""
        return np.array([self.x, self.y, self.x + self.width, self.y + self.height])

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and columns."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class Patch(NamedTuple):
    """The values of a window."""

    values: np.ndarray  # (H, W, bands)
    valid: BoolArray | None = None  # (H, W): which pixels hold data, where the source says


class Source:
    """Values that can be read by window."""

    name: str
    size_wh: tuple[int, int]
    band_count: int
    colour_bands: tuple[int, ...]  # counted from 1: red, green and blue, or all but alpha
    dtype: np.dtype  # uint8 runs from black to white; any other needs a stretch
    georeference: Georeference | None = None
    has_overviews: bool = False  # only then may a window's step be above 1
    block_wh: tuple[int, int] = (1, 1)  # of the strips or tiles that are decoded whole
    companions: Sequence[Path] = ()  # other files that it is read from
    unit: str = ""  # of ``value * gain + offset``, where the file says
    gain: float = 1.0
    offset: float = 0.0

    @property
    def is_8_bit(self) -> bool:
        """Whether the values are shown as they are."""
        return self.dtype == np.uint8

    def read(self, window: Window, bands: Sequence[int]) -> Patch | None:
        """Read some bands of a window. May give None where it holds no data."""
        raise NotImplementedError

    def close(self) -> None:
        """Release any open file."""

    def split(self, window: Window, pixels: int) -> list[Window]:
        """Cut a window into parts of about this many pixels, shaped to be quick to read."""
        step, (block_width, block_height) = window.step, self.block_wh
        width = max(math.isqrt(pixels), block_width) if block_width >= block_height else 0
        width = min(width or pixels // block_height, window.width)
        width, height = (max(1, side // step) * step for side in (width, pixels // max(width, 1)))
        right, bottom = window.x + window.width, window.y + window.height
        return [
            Window(x, y, min(width, right - x), min(height, bottom - y), step)
            for y in range(window.y, bottom, height)
            for x in range(window.x, right, width)
        ]


class ArraySource(Source):
    """An array (H, W) or (H, W, bands), masked or not. Of 2 or 4 bands of 8 bits, one is alpha."""

    def __init__(self, values: np.ndarray) -> None:
        if values.ndim not in (2, 3) or not values.size or values.dtype.kind not in "buif":
            raise InputError(
                f"expected an image of shape (H, W) or (H, W, bands), "
                f"not {values.shape} of {values.dtype}"
            )
        if values.ndim == 3 and values.shape[0] <= 4 and values.shape[2] > 32:
            raise InputError(f"an image of shape {values.shape} has its bands first; put them last")
        self.values = np.atleast_3d(values * np.uint8(255) if values.dtype == bool else values)
        height, width, self.band_count = self.values.shape
        self.name, self.size_wh = "the array", (width, height)
        self.dtype = self.values.dtype.newbyteorder("=")
        self.has_alpha = self.is_8_bit and self.band_count in (2, 4)
        self.colour_bands = (1, 2, 3)[: self.band_count - self.has_alpha]

    def read(self, window: Window, bands: Sequence[int]) -> Patch:
        """Read some bands of a window."""
        part = self.values[window.slices]
        values = choose_bands(part, bands)
        valid = ~np.ma.getmaskarray(values).all(axis=2) if np.ma.isMaskedArray(part) else None
        if self.has_alpha and self.band_count not in bands:
            valid = np.asarray(part[..., -1] > 0) & (True if valid is None else valid)
        return Patch(np.asarray(values, self.dtype), valid)


class PhotoSource(ArraySource):
    """A file that is decoded whole on first use, and turned as labelling tools show it."""

    def __init__(self, path: Path) -> None:
        self.path, self.name, self.dtype = path, str(path), np.dtype(np.uint8)
        with _opened_photo(path) as image:
            # Image.getexif reads the header alone; PNG's override would decode every pixel.
            self.orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            self.size_wh = image.size[::-1] if self.orientation in range(5, 9) else image.size
            self.has_alpha = image.has_transparency_data
            # libpng would print a warning for many a colour profile.
            is_odd = image.format == "PNG" and {"icc_profile", "loop"} & image.info.keys()
            is_plain = image.mode in ("L", "RGB") and not (self.has_alpha or is_odd)
            self._last_bytes = LAST_BYTES.get(image.format or "") if is_plain else None
            self.band_count, self.colour_bands = 3 + self.has_alpha, (1, 2, 3)
            # Pillow would cut a colour PNG of 16 bits down to 8; only its raw mode tells.
            self.is_deep = _is_deep(image) or any(";16B" in str(tile[3]) for tile in image.tile)

    @cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        """All the pixels."""
        if self._last_bytes and self.orientation == 1:
            # OpenCV decodes straight into an array, and lets other threads run all the while.
            # But it may give half of a file that is cut off.
            data = np.fromfile(self.path, np.uint8)
            flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
            is_whole = data[-len(self._last_bytes) :].tobytes() == self._last_bytes
            if is_whole and (bgr := cv2.imdecode(data, flags)) is not None:
                return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
        with _opened_photo(self.path) as image:
            if self.orientation != 1:
                ImageOps.exif_transpose(image, in_place=True)
            return _colours(image)


def choose_bands(values: np.ndarray, bands: Sequence[int]) -> np.ndarray:
    """Some bands, counted from 1, of (H, W, bands). No copy is made to give all of them."""
    wanted = [band - 1 for band in bands]
    return values if wanted == list(range(values.shape[2])) else values[..., wanted]


def array_of(image: Image.Image) -> np.ndarray:
    """The values of a PIL image of any mode, as its file would give them."""
    image = ImageOps.exif_transpose(image) or image
    return np.asarray(image) if _is_deep(image) else _colours(image)


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _colours(image: Image.Image) -> np.ndarray:
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


@contextmanager
def _opened_photo(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(path) as image:
            check_size(path, image.size, MAX_PHOTO_PIXELS)
            yield image
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image, or an empty file") from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path}: cannot read the image: {error}") from None


def check_size(name: object, size_wh: tuple[int, int], most: int) -> None:
    """Refuse an image of more than ``most`` pixels."""
    if size_wh[0] * size_wh[1] > most:
        raise InputError(
            f"{name}: {size_wh[0]:,} × {size_wh[1]:,} pixels is over the limit of {most:,}"
        )
