"""Drift regions: which cells of the output grid answer for which object.

Everything here is in cells, the centre of cell (x, y) being at (x + 0.5, y + 0.5).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Array, BoolArray, FloatArray, IntArray
from .middle_lines import MiddleLines, length
from .quads import contains, corners_to_hboxes, cross

HULL_CORE = 0.5  # a hull is far wider than its object, so its drift region is of a smaller box
AROUND = np.array([(x, y) for y in (0, -1, 1) for x in (0, -1, 1)])


@dataclass(frozen=True)
class OwnedCells:
    """P cells, each with the object that it belongs to."""

    owner: IntArray  # (P,) index of the object
    xy: IntArray  # (P, 2) column and row

    def __getitem__(self, index: Array) -> OwnedCells:
        return OwnedCells(self.owner[index], self.xy[index])


def cells_under(hboxes: FloatArray, size_hw: tuple[int, int]) -> OwnedCells:
    """Every cell of the grid that each horizontal box touches."""
    # Clamping both ends keeps a point that lies exactly on the far edge.
    last = np.array(size_hw[::-1]) - 1
    low, high = np.clip(hboxes.reshape(-1, 2, 2), 0, last).astype(np.int64).transpose(1, 0, 2)
    size = high - low + 1
    counts = size[:, 0] * size[:, 1]
    owner = np.repeat(np.arange(len(hboxes)), counts)
    place = np.arange(len(owner)) - (counts.cumsum() - counts)[owner]
    row, column = np.divmod(place, size[owner, 0])
    return OwnedCells(owner, low[owner] + np.stack([column, row], axis=1))


def cells_inside(corners: FloatArray, size_hw: tuple[int, int]) -> OwnedCells:
    """The cells whose centre each quadrilateral holds, and the cell under its own centre."""
    cells = cells_under(corners_to_hboxes(corners), size_hw)
    outlines, points = corners[cells.owner], cells.xy + 0.5
    return cells[contains(outlines, points) | _is_under(outlines.sum(1) / 4 - points)]


def drift_radius(lines: MiddleLines, *, limit: float) -> FloatArray:
    """Radius of each object's drift region, shape (N,). Paper eq. 7."""
    return np.minimum(limit, lines.lengths.min(axis=1) / 2)


def drift_regions(
    lines: MiddleLines,
    planes: IntArray,
    size_hw: tuple[int, int],
    *,
    limit: float,
    stretch: float = 0.0,
    centre_cell: bool = True,
    nearest_wins: bool = False,
) -> OwnedCells:
    """Give each object the cells of its drift region, sorted by plane, row and column.

    Args:
        planes: (N,) integers. Objects on one plane compete for cells, and the smaller wins.
        limit: The largest radius.
        stretch: The region reaches at least this share of the way to the longer line's ends.
        centre_cell: Each object has first call on the cell under its centre, or one beside it.
        nearest_wins: A cell goes to the region whose middle it is nearest, not the smaller.
    """
    longer = lines.longer_first().halves[:, 0]
    direction = longer / np.maximum(length(longer), 1e-12)[:, None]
    across = np.maximum(drift_radius(lines, limit=limit), 1e-9)
    along = np.maximum(across, stretch * length(longer))
    reach = abs(direction) * (along - across)[:, None] + across[:, None]
    cells = cells_under(np.hstack([lines.centre - reach, lines.centre + reach]), size_hw)

    step, axis = cells.xy + 0.5 - lines.centre[cells.owner], direction[cells.owner]
    distance = np.hypot(
        (step * axis).sum(1) / along[cells.owner], cross(step, axis) / across[cells.owner]
    )
    cells, distance = cells[distance < 1], distance[distance < 1]
    cells = cells[np.argsort(distance if nearest_wins else lines.area[cells.owner], kind="stable")]
    if centre_cell:
        own = _centre_cells(lines, planes, size_hw)
        cells = OwnedCells(np.append(own.owner, cells.owner), np.vstack([own.xy, cells.xy]))
    return cells[np.unique(_place(cells, planes, size_hw), return_index=True)[1]]


def _place(cells: OwnedCells, planes: IntArray, size_hw: tuple[int, int]) -> IntArray:
    return (planes[cells.owner] * size_hw[0] + cells.xy[:, 1]) * size_hw[1] + cells.xy[:, 0]


def _is_under(step: FloatArray) -> BoolArray:
    return abs(step).max(axis=1) <= 0.5


def _centre_cells(lines: MiddleLines, planes: IntArray, size_hw: tuple[int, int]) -> OwnedCells:
    """One cell for each object whose centre is on the grid.

    Where several centres share a cell, the smallest object has it and the others take the nearest
    free cells round it.
    """
    own = cells_under(np.hstack([lines.centre, lines.centre]), size_hw)
    own = own[_is_under(lines.centre - own.xy - 0.5)]
    own = own[np.argsort(lines.area[own.owner], kind="stable")]
    places, first = np.unique(_place(own, planes, size_hw), return_index=True)
    taken = set(places.tolist())
    for row in np.setdiff1d(np.arange(len(own.owner)), first, assume_unique=True):
        xy = np.clip(own.xy[row] + AROUND, 0, np.array(size_hw[::-1]) - 1)
        xy = xy[np.argsort(length(xy + 0.5 - lines.centre[own.owner[row]]), kind="stable")]
        choices = _place(OwnedCells(own.owner[[row]], xy), planes, size_hw).tolist()
        best = next((index for index, place in enumerate(choices) if place not in taken), 0)
        own.xy[row] = xy[best]
        taken.add(choices[best])
    return own
