"""An object as two middle lines, each joining the midpoints of opposite sides.

For the box (0, 0), (40, 0), (40, 10), (0, 10)::

    +-----------3-----------+      centre (20, 5)
    |           | line 2    |      halves (20, 0) and (0, -5)
    2-----------o-----------1      endpoints (40, 5), (0, 5), (20, 0), (20, 10)
    |   line 1  |           |
    +-----------4-----------+
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from .arrays import Array, array_namespace
from .quads import cross, halves_to_corners

UPRIGHT_DEGREES = 2.0


def length(vectors: Array) -> Array:
    """The length of each vector (..., 2), shape (...)."""
    return (vectors[..., 0] ** 2 + vectors[..., 1] ** 2) ** 0.5


@dataclass(frozen=True)
class MiddleLines:
    """N objects as pairs of middle lines, in the unit of the points that they came from."""

    centre: Array  # (N, 2): the intersection point
    halves: Array  # (N, 2, 2): for each line, from the centre to its first endpoint

    @classmethod
    def from_corners(cls, corners: Array) -> MiddleLines:
        """From corners (N, 4, 2) that run round the outline, either way."""
        xp = array_namespace(corners)
        one, other = corners[:, 2] - corners[:, 0], corners[:, 1] - corners[:, 3]
        return cls(corners.sum(1) / 4, xp.stack([one + other, one - other], axis=1) / 4)

    @classmethod
    def from_endpoints(cls, endpoints: Array) -> MiddleLines:
        """From (N, 4, 2): both ends of line 1, then both ends of line 2."""
        centre = (endpoints[:, 0] + endpoints[:, 1] + endpoints[:, 2] + endpoints[:, 3]) / 4
        return cls(centre, (endpoints[:, 0::2] - endpoints[:, 1::2]) / 2)

    def __len__(self) -> int:
        return self.centre.shape[0]

    def __getitem__(self, index: Array) -> MiddleLines:
        return MiddleLines(self.centre[index], self.halves[index])

    @property
    def lengths(self) -> Array:
        """The full length of each line, shape (N, 2)."""
        return 2 * length(self.halves)

    @property
    def area(self) -> Array:
        """The area of each object's parallelogram, shape (N,)."""
        return 4 * abs(cross(self.halves[:, 0], self.halves[:, 1]))

    @property
    def endpoints(self) -> Array:
        """Both ends of line 1, then both ends of line 2, shape (N, 4, 2)."""
        xp = array_namespace(self.centre)
        first, second = self.halves[:, 0], self.halves[:, 1]
        return self.centre[:, None] + xp.stack([first, -first, second, -second], axis=1)

    @property
    def corners(self) -> Array:
        """The parallelogram that has these middle lines."""
        return halves_to_corners(self.centre, self.halves[:, 0], self.halves[:, 1])

    @property
    def is_upright(self) -> Array:
        """Whether the longer line lies within 2° of an axis: the paper's branch 1."""
        longer = abs(self.longer_first().halves[:, 0])
        slope = math.tan(math.radians(UPRIGHT_DEGREES))
        return (longer[:, 1] <= slope * longer[:, 0]) | (longer[:, 0] <= slope * longer[:, 1])

    def longer_first(self) -> MiddleLines:
        """The same objects, with the longer line as line 1."""
        x, y = self.halves[..., 0], self.halves[..., 1]
        # The small second term settles a square by direction, not by rounding or corner order.
        size = x * x + y * y + 1e-3 * x * (x + y / 8)
        return self._swapped(size[:, 1] > size[:, 0])

    def in_paper_order(self, upright: Array) -> MiddleLines:
        """Line 1 is the horizontal one where ``upright``, else the longer.

        Endpoint 1 is the right end of line 1; endpoint 3 is the top end of line 2.
        """
        xp = array_namespace(self.centre)
        lines = self.longer_first()
        steep = abs(lines.halves[:, 0, 1]) > abs(lines.halves[:, 0, 0])
        halves = lines._swapped(upright & steep).halves
        x, y = halves[..., 0], halves[..., 1]
        leftwards = (x[:, 0] < 0) | ((x[:, 0] == 0) & (y[:, 0] > 0))
        downwards = (y[:, 1] > 0) | ((y[:, 1] == 0) & (x[:, 1] < 0))
        backwards = xp.stack([leftwards, downwards], axis=1)
        return MiddleLines(self.centre, xp.where(backwards[..., None], -halves, halves))

    def to_rboxes(self) -> Array:
        """Rectangles of the same area along the longer line, angle in [-π/2, π/2). (N, 5)."""
        xp = array_namespace(self.centre)
        longer = self.longer_first().halves[:, 0]
        width = 2 * length(longer)
        height = self.area / width.clip(min=1e-12)
        angle = (xp.atan2(longer[:, 1], longer[:, 0]) + math.pi / 2) % math.pi - math.pi / 2
        return xp.concat([self.centre, xp.stack([width, height, angle], axis=1)], axis=1)

    def _swapped(self, where: Array) -> MiddleLines:
        xp = array_namespace(self.centre)
        swapped = xp.stack([self.halves[:, 1], self.halves[:, 0]], axis=1)
        return MiddleLines(self.centre, xp.where(where[:, None, None], swapped, self.halves))
