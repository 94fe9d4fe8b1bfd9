"""Training images at the network's scale, in blocks that do not overlap.

Blocks keep huge scenes out of memory, and let validation be cut from a set of only a few scenes.
"""

from __future__ import annotations

import os
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import shapely

from ...core.quads import hboxes_to_corners
from ...formats.labels.dota import write_dota
from ...formats.records import Sample
from ...rasters.images import write_image
from ...rasters.raster import Imagery, Raster
from ...scenes.holdout import hold_out
from ...scenes.tiling import Tile, scene_of
from ..progress import progress

VAL_SHARE = 0.1
ENOUGH_SCENES = 10  # with fewer, validation takes blocks and not whole scenes
EMPTY_SHARE = 0.5  # training keeps this many empty blocks for each that holds an object


@dataclass(frozen=True)
class Block:
    sample: Sample  # its own name and labels; the image is the whole raster
    tile: Tile
    scene: str
    frame: str  # blocks of one frame, a CRS or a scene, can show the same ground
    footprint: shapely.Polygon  # in that frame


def cut_blocks(samples: Sequence[Sample], imagery: Imagery, side: int) -> list[Block]:
    blocks = []
    for sample in samples:
        assert sample.image and sample.labels is not None
        with Raster(sample.image, imagery) as raster:
            tiles = _even_tiles(raster.size_wh, raster.scale, side)
            for tile in tiles:
                name = tile.name(sample.name) if len(tiles) > 1 else sample.name
                part = Sample(name, sample.image, tile.labels_from(sample.labels, raster.size_wh))
                blocks.append(
                    Block(part, tile, scene_of(sample.name), *_place(sample, raster, tile))
                )
    return blocks


def _even_tiles(size_wh: tuple[int, int], scale: float, side: int) -> list[Tile]:
    xs, ys = (
        np.linspace(0, max(1, round(length * scale)), max(1, round(length * scale / side)) + 1)
        .astype(int)
        .tolist()
        for length in size_wh
    )
    return [
        Tile(left, top, right - left, bottom - top, scale)
        for top, bottom in zip(ys, ys[1:])
        for left, right in zip(xs, xs[1:])
    ]


def _place(sample: Sample, raster: Raster, tile: Tile) -> tuple[str, shapely.Polygon]:
    # A pixel less on each side, so that neighbours do not count as overlapping.
    corners = hboxes_to_corners(tile.window[None] + np.array([1, 1, -1, -1]) / tile.scale)[0]
    if raster.georeference:
        return "Earth", shapely.Polygon(raster.georeference.to_degrees(corners))
    own = Tile.from_name(sample.name, raster.size_wh)
    return f"scene {scene_of(sample.name)}", shapely.Polygon(
        (corners + np.array([own.x, own.y])) / own.scale
    )


def cut_validation(blocks: list[Block]) -> tuple[list[Block], list[Block]]:
    """Training and validation blocks that share no ground. No validation where that leaves none."""
    by_scene = len({block.scene for block in blocks}) >= ENOUGH_SCENES
    groups = [block.scene if by_scene else block.sample.name for block in blocks]
    held = hold_out([block.sample for block in blocks], groups, VAL_SHARE)
    val = [block for block, group in zip(blocks, groups) if group in held]
    footprints = defaultdict(list)
    for block in val:
        footprints[block.frame].append(block.footprint)
    train = [
        block
        for block, group in zip(blocks, groups)
        if group not in held
        and not shapely.intersects(block.footprint, footprints[block.frame]).any()
    ]
    return (train, val) if any(block.sample.labels for block in train) else (blocks, [])


def with_fewer_empty(blocks: list[Block]) -> list[Block]:
    empty = [block for block in blocks if not block.sample.labels]
    room = round(EMPTY_SHARE * (len(blocks) - len(empty)))
    kept = random.Random(0).sample(empty, min(room, len(empty)))
    return [block for block in blocks if block.sample.labels] + kept


def write_blocks(
    blocks: list[Block], folder: Path, imagery: Imagery, classes: Sequence[str], seconds: float
) -> int:
    """Write rasters' blocks in random order until the time is up. Gives the number left out."""
    by_image = defaultdict(list)
    for block in blocks:
        by_image[block.sample.image].append(block)
    order = random.Random(0).sample(list(by_image.values()), len(by_image))
    # The first is written however late it is, so it must be one that has objects.
    first = max(order, key=lambda own: any(block.sample.labels for block in own))
    order.sort(key=lambda own: own is not first)
    deadline = time.monotonic() + seconds

    def write(own: list[Block]) -> int:
        if own is not first and time.monotonic() > deadline:
            return len(own)
        assert own[0].sample.image
        with Raster(own[0].sample.image, imagery) as raster:
            for block in own:
                pixels, sample = raster.read(*astuple(block.tile)), block.sample
                if pixels is not None and sample.labels is not None:
                    write_image(folder / "images" / f"{sample.name}.png", pixels)
                    write_dota(folder / "labelTxt" / f"{sample.name}.txt", sample.labels, classes)
        return 0

    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        return sum(progress(pool.map(write, order), "image", len(order)))
    finally:
        pool.shutdown(cancel_futures=True)
