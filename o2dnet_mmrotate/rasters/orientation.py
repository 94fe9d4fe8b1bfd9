"""Turning a raster as its orientation tag says, while it is read by window."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from .sources import Patch, Source, Window

# By the tag's value: whether the stored x and y run backwards. From 5 on, they also swap.
MIRRORED = {2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (0, 1), 7: (1, 1), 8: (1, 0)}


class TurnedSource(Source):
    """Another source, upright. Each pixel keeps the place on the map that GDAL gives it."""

    def __init__(self, stored: Source, orientation: int) -> None:
        vars(self).update(vars(stored))  # all that describes its bands
        self.stored, self.order = stored, -1 if orientation >= 5 else 1
        mirrored = np.array(MIRRORED[orientation])
        self.signs = 1 - 2 * mirrored
        linear = np.diag(self.signs)[:, :: self.order]
        self.to_stored = np.column_stack([linear, mirrored * stored.size_wh])  # (2, 3)
        if self.order < 0:
            self.size_wh, self.block_wh = stored.size_wh[::-1], stored.block_wh[::-1]
        if stored.georeference:
            self.georeference = stored.georeference.regridded(self.to_stored, self.size_wh)

    def read(self, window: Window, bands: Sequence[int]) -> Patch | None:
        """Read some bands of an upright window."""
        ends = [[window.x, window.x + window.width], [window.y, window.y + window.height], [1, 1]]
        (left, right), (top, bottom) = np.sort(self.to_stored @ ends).tolist()
        patch = self.stored.read(Window(left, top, right - left, bottom - top, window.step), bands)
        if patch is None:
            return None
        valid = None if patch.valid is None else self._upright(patch.valid)
        return Patch(self._upright(patch.values), valid)

    def _upright(self, array: np.ndarray) -> np.ndarray:
        array = array[:: self.signs[1], :: self.signs[0]]
        return array.swapaxes(0, 1) if self.order < 0 else array

    def close(self) -> None:
        """Close the stored source."""
        self.stored.close()


def tiff_orientation(path: Path) -> int:
    """A TIFF's orientation tag, which GDAL does not give. 1 for any other file."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of tags that are no concern of ours
        header = file.read(16)
        if header[:4] not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return 1
        # Pillow knows a BigTIFF only by the little-endian form of its first bytes.
        start = b"II+\0" + header[4:] if b"+" in header[:4] else header[:8]
        tags = ImageFileDirectory_v2(start, prefix=header[:2])
        file.seek(tags.next)
        tags.load(file)
        return tags.get(ExifTags.Base.Orientation, 1)
