"""YOLO's rows, one file an image: a class's index, then shares of the image's size.

A row is a box (centre and sides), an oriented box or a polygon, and may end in a score.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import shapely
import yaml

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.files import read_text, write_text
from ...core.objects import IGNORED, Labels
from ...core.quads import area
from ...core.windows import clipped, visible_share
from ..account import Reason
from ..records import RawLabels, finite_numbers
from ..shapes import centred_outline, skew
from ..sources import Candidate, LabelFormat
from ..syntax.rows import joined_rows, numbered_lines, split_fields

LEAST_SHARE, MOST_SHARE = -1, 2  # an object that a tile cuts keeps its whole outline
SCORES = Reason("files", "YOLO files whose last column is taken for a score, and dropped", False)
KEYPOINTS = Reason("files", "YOLO pose files, of which only the boxes are read", False)
IN_PIXELS = Reason("files", "rows of numbers read as a class, then corners in pixels", False)


def _recognises(file: Candidate) -> bool:
    shares = file.numbers[1:]
    return len(shares) >= 4 and all(
        abs(share) <= MOST_SHARE for share in shares[: max(4, len(shares) - 2)]
    )


def read_yolo(path: Path, keypoint_columns: int = 0) -> RawLabels:
    """Read one image's objects. ``keypoint_columns`` follow each box of a pose data set."""
    raw, name, has_scores = RawLabels(relative=True), str(path), None
    for number, line in numbered_lines(read_text(path)):
        where = f"{name}:{number}"
        label, *shares = finite_numbers(split_fields(line), where)
        if keypoint_columns and len(shares) - keypoint_columns in (4, 5):
            shares = shares[:4]
        scored = len(shares) % 2 == 1
        if len(shares) < 4 or len(shares) == 7 or has_scores not in (None, scored):
            raise InputError(
                f"{where}: expected a class and then 4 numbers or a polygon's points, with a "
                f"score on every row or on none; found {line!r:.80}"
            )
        if (has_scores := scored) and not 0 <= shares.pop() <= 1:
            raise InputError(
                f"{where}: the last column is not a score from 0 to 1; if it is an angle, give "
                f"the corners instead, as tools disagree on its unit; found {line!r:.80}"
            )
        if min(shares) < LEAST_SHARE or max(shares) > MOST_SHARE:
            raise InputError(f"{where}: YOLO coordinates run from 0 to 1, found {line!r:.80}")
        if 2 in shares[6::3] and {*shares[6::3]} <= {0, 1, 2}:  # each keypoint's visibility
            raise InputError(f"{where}: holds keypoints; give a YAML with their kpt_shape")
        if len(shares) == 4:
            shares = centred_outline(shares[0], shares[1], shares[2], shares[3], 0)
        raw.add(shares, _index(label, where), where)
    if raw.outlines and (has_scores or keypoint_columns):
        raw.note(SCORES if has_scores else KEYPOINTS, path)
    return raw


def _index(label: float, where: str) -> str:
    if label < 0 or label % 1:
        raise InputError(f"{where}: expected a class's index first, found {label:g}")
    return str(int(label))


def _recognises_pixels(file: Candidate) -> bool:
    """Nine numbers could also be DOTA's, with a number for a class. The corners' shape tells."""

    row = file.numbers
    return len(row) in (9, 10) and row[0] % 1 == 0 and 2 * skew(row[1:9]) + 1 < skew(row[:8])


def _read_pixels(path: Path) -> RawLabels:
    raw = RawLabels()
    for number, line in numbered_lines(read_text(path)):
        where = f"{path}:{number}"
        label, *corners = finite_numbers(split_fields(line), where)
        if len(corners) != 8:
            raise InputError(
                f"{where}: the rows seem to be a class, then corners in pixels, but this has "
                f"{len(corners) + 1} columns and not 9"
            )
        raw.add(corners, _index(label, where), where)
    raw.note(IN_PIXELS, path)
    return raw


def write_yolo(path: Path, labels: Labels, size_wh: tuple[int, int]) -> None:
    """Write one image's labels as YOLO-OBB, as far as ``within_yolo`` can keep them."""
    labels = within_yolo(labels, size_wh)
    rows = zip(labels.labels, joined_rows((labels.corners / size_wh).reshape(-1, 8), 8))
    write_text(path, "".join(f"{label} {shares}\n" for label, shares in rows))


def within_yolo(labels: Labels, size_wh: tuple[int, int]) -> Labels:
    """What YOLO can hold: no ignored regions, and only the part of an object that is in the image.

    Ultralytics discards a whole image for one object that reaches too far out of it.
    """
    window = np.array([0.0, 0, *size_wh])
    share = visible_share(labels.corners, window)
    kept = (share > 0) & (labels.difficulty != IGNORED)
    corners, cut = labels.corners.copy(), kept & (share < 1)
    for index, part in zip(np.flatnonzero(cut), clipped(corners[cut], window)):
        corners[index] = _largest_quad_in(part)
    return Labels(corners.clip(0, size_wh), labels.labels, labels.difficulty)[kept]


def _largest_quad_in(shape: shapely.Geometry) -> FloatArray:
    """Moving corners straight into the image would turn the object's sides; this keeps them."""
    points = shapely.get_coordinates(shape.convex_hull)[:-1]
    if len(points) == 3:
        return np.vstack([points, (points[0] + points[2]) / 2])
    quads = np.array(list(combinations(points, 4)))
    return quads[area(quads).argmax()]


def write_yolo_yaml(path: Path, splits: Iterable[str], classes: Sequence[str]) -> None:
    """Write the data set's YAML. Ultralytics demands ``val``, which is train if there is none."""
    folders = {split: f"images/{split}" for split in splits}
    document = {"train": None, "val": folders.get("train"), **folders}
    text = yaml.safe_dump(
        {**document, "names": dict(enumerate(classes))}, allow_unicode=True, sort_keys=False
    )
    write_text(path, text)


FORMAT = LabelFormat(
    "yolo", (".txt",), _recognises, read_yolo, numbered=True, omits_background=True
)
PIXEL_FORMAT = LabelFormat(
    "yolo-pixels", (".txt",), _recognises_pixels, _read_pixels, numbered=True
)
