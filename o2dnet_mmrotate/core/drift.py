"""Drift regions: which cells of the output grid answer for which object.

Everything here is in cells, the centre of cell (x, y) being at (x + 0.5, y + 0.5).
"""

from __future__ import annotations

from dataclasses import dataclass

from array_api_compat import array_namespace, device

from .arrays import Array
from .middle_lines import MiddleLines, length
from .quads import contains, corners_to_hboxes, cross


@dataclass(frozen=True)
class OwnedCells:
    owner: Array  # (P,) index of the object
    xy: Array  # (P, 2) integer column and row

    def __getitem__(self, index: Array) -> OwnedCells:
        return OwnedCells(self.owner[index], self.xy[index])


def cells_under(hboxes: Array, size_hw: tuple[int, int]) -> OwnedCells:
    """Every cell of the grid that each horizontal box touches."""
    xp = array_namespace(hboxes)
    last = xp.asarray([size_hw[1] - 1, size_hw[0] - 1], device=device(hboxes))
    # Clamping both ends keeps a point that lies exactly on the far edge.
    low = xp.minimum(xp.astype(xp.floor(xp.clip(hboxes[:, :2], min=0)), xp.int64), last)
    high = xp.minimum(xp.astype(xp.floor(xp.clip(hboxes[:, 2:], min=0)), xp.int64), last)
    size = high - low + 1
    counts = size[:, 0] * size[:, 1]
    owner = xp.repeat(xp.arange(hboxes.shape[0], device=device(hboxes)), counts)
    starts = xp.cumulative_sum(counts) - counts
    place = xp.arange(owner.shape[0], device=device(hboxes)) - starts[owner]
    width = size[:, 0][owner]
    return OwnedCells(owner, low[owner] + xp.stack([place % width, place // width], axis=1))


def cells_inside(corners: Array, size_hw: tuple[int, int]) -> OwnedCells:
    """The cells whose centre each quadrilateral holds, and the cell under its own centre."""
    cells = cells_under(corners_to_hboxes(corners), size_hw)
    outlines, points = corners[cells.owner], cells.xy + 0.5
    return cells[contains(outlines, points) | _is_under(outlines.sum(1) / 4 - points)]


def drift_radius(lines: MiddleLines, *, limit: float) -> Array:
    """Radius of each object's drift region, shape (N,). Paper eq. 7."""
    xp = array_namespace(lines.centre)
    lengths = lines.lengths
    return xp.clip(xp.minimum(lengths[:, 0], lengths[:, 1]) / 2, max=limit)


def drift_regions(
    lines: MiddleLines,
    planes: Array,
    size_hw: tuple[int, int],
    *,
    limit: float,
    stretch: float = 0.0,
    centre_cell: bool = True,
) -> OwnedCells:
    """Give each object the cells of its drift region.

    Args:
        planes: (N,) integers. Objects on one plane compete for cells, and the smaller wins.
        limit: The largest radius.
        stretch: The region reaches at least this share of the way to the longer line's ends.
        centre_cell: Each object has first call on the cell under its centre.
    """
    xp = array_namespace(lines.centre)
    longer = lines.longer_first().halves[:, 0]
    direction = longer / xp.clip(length(longer), min=1e-12)[:, None]
    across = drift_radius(lines, limit=limit)
    along = xp.maximum(across, stretch * length(longer))
    reach = abs(direction) * (along - across)[:, None] + across[:, None]
    cells = cells_under(xp.concat([lines.centre - reach, lines.centre + reach], axis=1), size_hw)

    step = cells.xy + 0.5 - lines.centre[cells.owner]
    axis, along, across = direction[cells.owner], along[cells.owner], across[cells.owner]
    in_ellipse = ((step * axis).sum(1) * across) ** 2 + (cross(step, axis) * along) ** 2 < (
        along * across
    ) ** 2
    is_centre = _is_centre_cell(cells, lines, size_hw) & centre_cell
    claimed = in_ellipse | is_centre
    cells, is_centre = cells[claimed], is_centre[claimed]

    size_rank = xp.argsort(xp.argsort(lines.area))
    priority = size_rank[cells.owner] + len(lines) * ~is_centre
    place = (planes[cells.owner] * size_hw[0] + cells.xy[:, 1]) * size_hw[1] + cells.xy[:, 0]
    order = xp.argsort(place * (2 * len(lines)) + priority)
    place = place[order]
    return cells[order[place != xp.concat([place[:1] - 1, place[:-1]])]]


def _is_under(step: Array) -> Array:
    return (abs(step) <= 0.5).all(1)


def _is_centre_cell(cells: OwnedCells, lines: MiddleLines, size_hw: tuple[int, int]) -> Array:
    """One cell an object, also where its centre lies on a cell's border; none if off the grid."""
    xp = array_namespace(lines.centre)
    own = cells_under(xp.concat([lines.centre, lines.centre], axis=1), size_hw).xy
    on_grid = _is_under(lines.centre - own - 0.5)
    return (cells.xy == own[cells.owner]).all(1) & on_grid[cells.owner]
