"""Run a network over a raster, tile by tile, reading ahead while it works."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple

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
    """Tiles that are not wanted, or hold no data, are skipped. ``report`` gets (done, total)."""

    def read(tile: Tile) -> Pixels | None:
        return raster.read(*astuple(tile)) if wanted(tile) else None

    detections = []
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(read, tiles[0])
        for done in range(1, len(tiles) + 1):
            pixels = coming.result()
            if done < len(tiles):
                coming = reader.submit(read, tiles[done])
            detections.append(Detections(classes) if pixels is None else network(pixels))
            report(done, len(tiles))
    return TiledScene(list(tiles), detections)
