"""What a rectangular window (x1, y1, x2, y2) shows of the objects that it cuts."""

from __future__ import annotations

import numpy as np
import shapely

from .arrays import BoolArray, FloatArray
from .middle_lines import MiddleLines
from .overlap import shared_area
from .quads import area, corners_to_hboxes, hboxes_to_corners, rboxes_to_corners

WHOLE_SHARE = 0.9  # an object this visible keeps its label as it is
LEARNABLE_SHARE = 0.3  # a less visible one is neither target nor background


def clearance(hboxes: FloatArray, windows: FloatArray) -> FloatArray:
    """How far each box lies inside its window; negative where it sticks out."""
    gaps = np.concatenate(
        [hboxes[..., :2] - windows[..., :2], windows[..., 2:] - hboxes[..., 2:]], axis=-1
    )
    return gaps.min(axis=-1)


def visible_share(corners: FloatArray, windows: FloatArray) -> FloatArray:
    """The share of each object's area inside one window (4,), or inside its own (N, 4)."""
    windows = np.broadcast_to(windows, (len(corners), 4))
    hboxes = corners_to_hboxes(corners)
    inside = clearance(hboxes, windows) >= 0
    meets = ((hboxes[:, :2] < windows[:, 2:]) & (hboxes[:, 2:] > windows[:, :2])).all(axis=1)
    share = inside.astype(np.float64)
    if (cut := meets & ~inside).any():
        shared = shared_area(corners[cut], hboxes_to_corners(windows[cut]))
        share[cut] = (shared / np.maximum(area(corners[cut]), 1e-12)).round(9)
    return share


def clipped(corners: FloatArray, windows: FloatArray) -> np.ndarray:
    """The part of each object inside its window, as Shapely geometries."""
    outlines = shapely.make_valid(shapely.polygons(corners))
    return shapely.intersection(outlines, shapely.box(*np.transpose(windows)))


def box_along(shapes: np.ndarray, angles: FloatArray) -> FloatArray:
    """Corners of the tightest rectangle at the given angle round each non-empty geometry."""
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    turn = np.exp(1j * angles)
    local = (points[:, 0] + 1j * points[:, 1]) / turn[owner]
    starts = np.searchsorted(owner, np.arange(len(shapes)))
    xy = np.stack([local.real, local.imag], axis=1)
    low, high = np.minimum.reduceat(xy, starts), np.maximum.reduceat(xy, starts)
    centre = ((low + high) / 2) @ np.array([1, 1j]) * turn
    return rboxes_to_corners(np.column_stack([centre.real, centre.imag, high - low, angles]))


def trimmed(corners: FloatArray, windows: FloatArray) -> FloatArray:
    """Each partly visible object, shortened along its own axes to what its window shows."""
    angles = MiddleLines.from_corners(corners).to_rboxes()[:, 4]
    return box_along(clipped(corners, windows), angles)


def labels_in_window(
    corners: FloatArray, window: FloatArray
) -> tuple[FloatArray, BoolArray, BoolArray]:
    """How to train on a window: each object's corners, whether it shows, and whether to ignore it.

    There is one window (4,), or one for each object (N, 4). A cut object is trimmed, so that the
    network is never asked for an end that it cannot see.
    """
    share = visible_share(corners, window)
    shows = share > 0
    corners = corners.copy()
    if (cut := shows & (share < WHOLE_SHARE)).any():
        corners[cut] = trimmed(corners[cut], np.broadcast_to(window, (len(cut), 4))[cut])
    return corners, shows, share < LEARNABLE_SHARE
