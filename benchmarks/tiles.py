"""Time ``o2dnet prepare`` beside MMRotate's ``img_split.py``, and measure stitching.

./run python benchmarks/tiles.py SCENES    (a folder with images/*.png and labelTxt/)
"""

import os
import statistics
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from timing import measured

from o2dnet_mmrotate.core.objects import Detections, Labels
from o2dnet_mmrotate.core.quads import rboxes_to_corners
from o2dnet_mmrotate.core.windows import trimmed, visible_share
from o2dnet_mmrotate.scenes.stitching import stitch
from o2dnet_mmrotate.scenes.tiling import tile_grid
from o2dnet_mmrotate.scoring.dota import best_overlap

IMG_SPLIT = Path(find_spec("mmrotate").origin).parent / ".mim/tools/data/dota/split/img_split.py"


def time_cutting(scenes: Path, copies: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        raw = Path(name, "raw")
        for folder, suffix in (("images", ".png"), ("labelTxt", ".txt")):
            (raw / folder).mkdir(parents=True)
            for image in (scenes / "images").glob("*.png"):
                for copy in range(copies):
                    source = (scenes / folder / f"{image.stem}{suffix}").resolve()
                    (raw / folder / f"{image.stem}-{copy}{suffix}").symlink_to(source)
        stock = [
            sys.executable,
            IMG_SPLIT,
            "--img-dirs",
            raw / "images",
            "--ann-dirs",
            raw / "labelTxt",
        ]
        stock += ["--sizes", "800", "--gaps", "200", "--nproc", str(os.cpu_count()), "--save-dir"]
        commands = {"o2dnet prepare": ["o2dnet", "prepare", raw, "--out"], "img_split.py": stock}
        times = {tool: [] for tool in commands}
        for run in range(runs):
            for tool, command in commands.items():
                times[tool].append(measured(*command, Path(name, f"{tool} {run}"))[0])
        for tool, seconds in times.items():
            tiles = list(Path(name, f"{tool} 0").glob("[!.]*/**/*.png"))
            size = sum(tile.stat().st_size for tile in tiles) / 2**20
            print(f"{tool}: {statistics.median(seconds):.1f} s, {len(tiles)} tiles, {size:.0f} MB")


def measure_joining(noise: float, trials: int = 500) -> None:
    """Objects that are whole in no tile, each piece trimmed to its tile, with noisy corners."""
    rng, tiles, overlaps, once = np.random.default_rng(0), tile_grid((2600, 2600), 800, 200), [], 0
    while len(overlaps) < trials:
        box = rng.uniform([700, 700, 220, 20, 0], [1900, 1900, 1200, 200, np.pi], (1, 5))
        truth = Labels(rboxes_to_corners(box), np.zeros(1, int), np.zeros(1, int))
        shares = [visible_share(truth.corners, tile.window)[0] for tile in tiles]
        if max(shares) == 1:
            continue
        parts = []
        for tile, share in zip(tiles, shares):
            part = Detections(())
            if share:
                piece = trimmed(truth.corners, tile.window) - (tile.x, tile.y)
                part = Detections(
                    (), piece + rng.normal(0, noise, piece.shape), truth.labels, np.ones(1)
                )
            parts.append(part)
        found = stitch(tiles, parts)
        once += len(found) == 1
        overlaps.append(best_overlap(found, truth)[0].max(initial=0))
    low, middle = np.percentile(overlaps, [5, 50])
    print(
        f"joining, noise {noise} px: once {once / trials:.1%}, "
        f"IoU median {middle:.3f}, 5th percentile {low:.3f}"
    )


if __name__ == "__main__":
    time_cutting(Path(sys.argv[1]), copies=1, runs=3)
    time_cutting(Path(sys.argv[1]), copies=10, runs=3)
    for pixels in (0, 2):
        measure_joining(pixels)
