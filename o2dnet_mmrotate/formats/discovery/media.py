"""What there is to detect in: images, folders of them, and videos."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from ...core.errors import InputError
from ...rasters.opening import AnyImage
from ...rasters.video import Video, is_video
from ...rasters.vrt import is_vrt
from .folders import PICTURE_END, VIDEO_END, Folders

Image = str | os.PathLike | np.ndarray | PIL.Image.Image


@dataclass(frozen=True)
class Still:
    """One image, or one frame of a video."""

    image: AnyImage
    path: Path | None = None
    frame: int | None = None
    seconds: float | None = None
    is_settled: bool = True  # False where asking for the next may change this one, or may wait

    @classmethod
    def of(cls, image: Image, is_settled: bool = True) -> Still:
        """From one image, and not from a folder or a video."""
        if not isinstance(image, (str, os.PathLike)):
            return cls(image, is_settled=is_settled)
        if (path := Path(image)).is_dir() or is_video(path):
            raise InputError(f"{path}: is a folder or a video; give it to detect_each")
        return cls(path.absolute(), path, is_settled=is_settled)  # outlasts a change of folder


def stills_of(source: Any, is_settled: bool = True) -> Iterator[Still]:
    """Each image of an image, a folder, a video, or an iterable of those."""
    if isinstance(source, (str, os.PathLike)):
        given = Path(source)
        for path in media_in(given)[0] if given.is_dir() else [given]:
            if is_video(path):
                for pixels, number, seconds in Video(path).frames():
                    yield Still(pixels, path, number, seconds)
            else:
                yield Still.of(path, is_settled)
    elif isinstance(source, Iterable) and getattr(source, "ndim", 1) not in (2, 3):
        for item in source:  # a camera's loop may fill one array, or one file, again and again
            yield from stills_of(item, is_settled and isinstance(source, (list, tuple, np.ndarray)))
    else:
        yield Still.of(source, is_settled)


def media_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images or, if it has none, its videos; and the videos that are passed over.

    The copies that ``detect`` drew are in neither list.
    """
    files = Folders(folder)
    images = [path for path in files.images if not path.name.endswith(PICTURE_END)]
    images += [path for path in files.others if path.suffix.lower() == ".vrt" and is_vrt(path)]
    videos = [path for path in files.others if is_video(path) and not path.name.endswith(VIDEO_END)]
    if not (images or videos):
        raise InputError(f"{folder}: holds no images")
    return (images, videos) if images else (videos, [])
