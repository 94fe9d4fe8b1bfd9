"""Run a network over a raster, tile by tile, reading ahead while it works."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from ..core.arrays import Pixels
from ..core.objects import Detections
from ..rasters.raster import Raster
from .tile_results import TiledScene
from .tiling import Tile


def scan(
    raster: Raster,
    tiles: Sequence[Tile],
    network: Callable[[Pixels], Detections],
    classes: tuple[str, ...],
    *,
    wanted: Callable[[Tile], bool] = lambda _: True,
    report: Callable[[int, int], None] = lambda *_: None,
) -> TiledScene:
    """Detect in each tile that is wanted and not all black. ``report`` gets (done, total)."""

    def tiles_to_see() -> Iterator[tuple[int, Pixels]]:
        for index, tile in enumerate(tiles):
            if wanted(tile):
                pixels = raster.read(tile.x, tile.y, tile.width, tile.height, tile.scale)
                if pixels is not None and pixels.max():
                    yield index, pixels

    detections, waiting = [Detections(classes)] * len(tiles), tiles_to_see()
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, waiting, None)
        while seen := coming.result():
            coming = reader.submit(next, waiting, None)
            index, pixels = seen
            detections[index] = network(pixels)
            report(index + 1, len(tiles))
    report(len(tiles), len(tiles))
    return TiledScene(list(tiles), detections)
