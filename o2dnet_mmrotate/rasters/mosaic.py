"""Rasters that touch or overlap, read as one."""

from __future__ import annotations

from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from ..core.arrays import FloatArray, Pixels
from ..core.components import connected_groups
from ..core.errors import InputError
from .georeference import Georeference
from .headers import Header
from .projections import crs_of
from .raster import Raster, RasterPreprocessing, pooled_sample
from .sources import MAX_RASTER_PIXELS, Patch, Source, Window, check_size
from .stretch import Stretch, own_stretch

OPEN_FILES = 128  # half of what macOS allows a process
REACH = 8  # pixels round each raster; an object can span a narrower gap between two
MESH = 32  # pixels between the points that are reprojected exactly
ALIGNED = 0.01  # pixels; a raster this near to the grid is copied, and not resampled


def touching_groups(headers: Sequence[Header]) -> list[list[Header]]:
    """Part rasters into groups between which no object can lie, keeping their order."""
    footprints = [header.on_map().footprint(REACH) for header in headers]
    if not footprints:
        return []
    # The union's parts join the rasters in near-linear time, even if all overlap one another.
    islands = shapely.get_parts(shapely.union_all(footprints))
    parts, owner = shapely.get_parts(footprints, return_index=True)
    island, part = shapely.STRtree(shapely.point_on_surface(parts)).query(islands, "intersects")
    nodes = len(headers) + len(islands)
    _, numbers = connected_groups(nodes, owner[part], len(headers) + island)
    groups = defaultdict(list)
    for header, group in zip(headers, numbers):
        groups[group].append(header)
    return list(groups.values())


@dataclass(frozen=True)
class Member:
    """A raster, and the rectangle of the mosaic that holds it."""

    header: Header
    window: Window
    is_aligned: bool


class Mosaic(Source):
    """Many rasters as one 8-bit raster. Where they overlap, the first that has data shows."""

    georeference: Georeference

    def __init__(self, headers: Sequence[Header], imagery: RasterPreprocessing) -> None:
        self.name = f"the mosaic of {headers[0].path} and {len(headers) - 1:,} more"
        self.imagery, self.dtype, self.colour_bands = imagery, np.dtype(np.uint8), (1, 2, 3)
        self.band_count = max((3, *(imagery.bands or ())))  # the members choose the bands
        grid = _common_grid(headers)
        placed = [_placed(header, grid) for header in headers]
        boxes = np.array([box for box, _ in placed])
        boxes -= np.tile(origin := boxes[:, :2].min(axis=0), 2)
        width, height = boxes[:, 2:].max(axis=0).tolist()
        self.size_wh = width, height
        check_size(self.name, self.size_wh, MAX_RASTER_PIXELS)
        self.georeference = grid.regridded(np.column_stack([np.eye(2), origin]), self.size_wh)
        self.members = [
            Member(header, Window(left, top, right - left, bottom - top), is_aligned)
            for header, (left, top, right, bottom), (_, is_aligned) in zip(
                headers, boxes.tolist(), placed
            )
        ]
        self._index = shapely.STRtree(shapely.box(*boxes.T))
        self._open: OrderedDict[Header, Raster] = OrderedDict()
        self._stretches: dict[object, Stretch] = {}

    def read(self, window: Window, bands: Sequence[int]) -> Patch | None:
        """Read a window, in the bands that the imagery chose of each member."""
        canvas = None
        for index in np.sort(self._index.query(shapely.box(*window.bounds))):
            member = self.members[index]
            if (part := _shared(window, member.window)) is None:
                continue
            if canvas is None:
                canvas = np.zeros((window.height, window.width, 4), np.uint8)
            target = canvas[_relative(part, window).slices]
            if target[..., 3].all():
                continue
            if (pixels := self._read_member(member, part)) is not None:
                shows = (pixels[..., 3] > 127) & (target[..., 3] == 0)
                np.copyto(target.view(np.uint32), pixels.view(np.uint32), where=shows[..., None])
        if canvas is None:
            return None
        return Patch(cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB), canvas[..., 3] > 0)

    def _read_member(self, member: Member, part: Window) -> Pixels | None:
        raster = self._raster(member.header)
        if member.is_aligned:
            return raster.read_rgba(_relative(part, member.window))
        return _resampled(raster, member.header.on_map(), self.georeference, part)

    def _raster(self, header: Header) -> Raster:
        if header not in self._open:
            if len(self._open) >= OPEN_FILES:
                self._open.popitem(last=False)[1].source.close()
            self._open[header] = raster = Raster(header.path, self.imagery)
            if not (raster.source.is_8_bit or self.imagery.limits):
                raster.stretch = self._shared_stretch(header.storage)
        self._open.move_to_end(header)
        return self._open[header]

    def _shared_stretch(self, storage: object) -> Stretch:
        """One for all rasters that are stored alike, so that no edge shows between them."""
        if storage not in self._stretches:
            alike = [one.header.path for one in self.members if one.header.storage == storage]
            pooled = pooled_sample(alike, self.imagery)
            assert pooled is not None
            self._stretches[storage] = own_stretch(*pooled)
        return self._stretches[storage]

    def close(self) -> None:
        """Close the open members. They open again if there is more to read."""
        while self._open:
            self._open.popitem()[1].source.close()


def _common_grid(headers: Sequence[Header]) -> Georeference:
    """That of the raster of median resolution, or a level one there if it is not rectified."""
    places = [header.on_map() for header in headers]
    places.sort(key=lambda place: float(f"{place.ground_resolution:.2g}"))
    typical = places[(len(places) - 1) // 2]
    if typical.sensor is None:
        return typical
    (longitude, latitude), metres = typical.centre, typical.ground_resolution
    crs = crs_of(f"+proj=stere +lon_0={longitude} +lat_0={latitude} +datum=WGS84 +type=crs")
    return Georeference(np.array([[metres, 0, 0], [0, -metres, 0]]), crs, (1, 1))


def _placed(header: Header, grid: Georeference) -> tuple[list[int], bool]:
    """The box round a raster in the grid's pixels, and whether its own pixels are the grid's."""
    own = header.on_map()
    shares = np.linspace(0, 1, 9)
    points = np.dstack(np.meshgrid(shares, shares)).reshape(-1, 2) * own.size_wh
    placed = grid.to_pixels(own.to_map(points), own.crs)
    if not np.isfinite(placed).all():
        raise InputError(f"{header.path}: is too far from the others to lie on one flat map")
    if abs(placed - points - placed[0].round()).max() < ALIGNED:
        return placed[[0, -1]].round().astype(int).ravel().tolist(), True
    box = np.concatenate([np.floor(placed.min(axis=0)) - 1, np.ceil(placed.max(axis=0)) + 1])
    return box.astype(int).tolist(), False


def _resampled(
    raster: Raster, own: Georeference, grid: Georeference, part: Window
) -> Pixels | None:
    """Read RGBA for a window of another grid."""
    scale = own.ground_resolution / grid.ground_resolution
    scale = 1.0 if scale > 0.5 else scale  # finer than that, bilinear sampling would skip pixels
    places = _places_in(own, grid, part) * np.float32(scale)  # (H, W, 2)
    size_wh = np.multiply(own.size_wh, scale)
    inside = cv2.inRange(places, np.zeros(2), size_wh) > 0
    if not inside.any():
        return None
    x, y = places[..., 0][inside], places[..., 1][inside]
    left, top = max(0, int(x.min()) - 1), max(0, int(y.min()) - 1)
    right, bottom = np.minimum([x.max() + 2, y.max() + 2], np.ceil(size_wh)).astype(int).tolist()
    if (pixels := raster.read_rgba(Window(left, top, right - left, bottom - top), scale)) is None:
        return None
    places -= np.array([left + 0.5, top + 0.5], np.float32)  # OpenCV counts from pixels' centres
    moved = cv2.remap(pixels, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    moved[..., 3] *= inside
    return np.asarray(moved, np.uint8)


def _places_in(own: Georeference, grid: Georeference, part: Window) -> FloatArray:
    """Where in a raster the centre of each pixel of a grid's window lies. Shape (H, W, 2)."""
    # A mesh of cells' centres, a cell wider all round, is what cv2.resize interpolates between.
    xs, ys = (
        start + MESH * (np.arange(-1, length // MESH + 2) + 0.5)
        for start, length in ((part.x, part.width), (part.y, part.height))
    )
    mesh = own.to_pixels(grid.to_map(np.dstack(np.meshgrid(xs, ys))), grid.crs)
    dense: np.ndarray = cv2.resize(mesh.astype(np.float32), None, fx=MESH, fy=MESH)
    return dense[MESH : MESH + part.height, MESH : MESH + part.width]


def _shared(one: Window, other: Window) -> Window | None:
    left, top = max(one.x, other.x), max(one.y, other.y)
    width = min(one.x + one.width, other.x + other.width) - left
    height = min(one.y + one.height, other.y + other.height) - top
    return Window(left, top, width, height) if width > 0 and height > 0 else None


def _relative(part: Window, whole: Window) -> Window:
    return Window(part.x - whole.x, part.y - whole.y, part.width, part.height)
