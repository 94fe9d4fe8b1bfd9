"""Reading and writing videos frame by frame, with the FFmpeg that OpenCV holds."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..core.arrays import Pixels
from ..core.errors import InputError

VIDEO_SUFFIXES = {
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv",
}  # fmt: skip
USUAL_RATE, MAX_RATE = 25.0, 1000  # frames a second; a file that does not know may state 90,000
WHOLE_SHARE = 0.9  # of the stated length, which some containers only estimate


class CutOffVideo(InputError):
    """A video ends well before its stated length. The frames before that were given."""


class Frame(NamedTuple):
    """One picture of a video."""

    pixels: Pixels
    number: int  # from 0
    seconds: float  # from the start


def is_video(path: Path) -> bool:
    """Whether the name is that of a video."""
    return path.suffix.lower() in VIDEO_SUFFIXES


class Video:
    """A video file, with its frames a second as ``rate`` and their stated number as ``length``."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as capture:
            self.length = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            rate = capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= MAX_RATE else USUAL_RATE

    @contextmanager
    def _opened(self) -> Iterator[cv2.VideoCapture]:
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file")
        # A relative name could start like one of FFmpeg's protocols.
        capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise InputError(f"{self.path}: not a video, or one that is cut off")
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # OpenCV 4.11 leaves it off
            yield capture
        finally:
            capture.release()

    def frames(self) -> Iterator[Frame]:
        """Yield each frame in RGB, turned as a player shows it."""
        count, seconds = 0, 0.0
        with self._opened() as capture:
            while (bgr := capture.read()[1]) is not None:
                stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000  # 0 where a frame has no time
                seconds = stated or (seconds + 1 / self.rate) * bool(count)
                yield Frame(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)), count, seconds)
                count += 1
        if not count:
            raise InputError(f"{self.path}: no frame can be decoded; save it as H.264")
        # Where the rate varies, the stated length is a guess from the duration.
        if max(count, seconds * self.rate) + 1 < WHOLE_SHARE * self.length:
            raise CutOffVideo(
                f"{self.path}: is cut off or damaged after {count:,} of its {self.length:,} frames"
            )


@contextmanager
def writing_video(path: Path, rate: float) -> Iterator[Callable[[Pixels], None]]:
    """Yield a function that adds an RGB frame to an MPEG-4 file. All must have one size."""
    writer, count = cv2.VideoWriter(), 0

    def write(pixels: Pixels) -> None:
        nonlocal count
        below, right = pixels.shape[0] % 2, pixels.shape[1] % 2  # the codec takes even sides
        even = cv2.copyMakeBorder(pixels, 0, below, 0, right, cv2.BORDER_REPLICATE)
        if not count:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            writer.open(str(path.absolute()), cv2.CAP_FFMPEG, codec, rate, even.shape[1::-1])
        writer.write(cv2.cvtColor(even, cv2.COLOR_RGB2BGR))
        count += 1

    try:
        yield write
    finally:
        writer.release()
    with suppress(InputError):  # OpenCV reports no failure to write
        if Video(path).length == count:
            return
    raise OSError(errno.EIO, "could not be written whole; is the disk full?", str(path))
