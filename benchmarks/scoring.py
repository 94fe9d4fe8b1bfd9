"""Time ``o2dnet score`` on generated results, from files to figures.

./run python benchmarks/scoring.py [DETECTIONS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import measured

from o2dnet_mmrotate.core.objects import Detections, Labels
from o2dnet_mmrotate.core.quads import rboxes_to_corners
from o2dnet_mmrotate.formats.classes import DOTA_V1
from o2dnet_mmrotate.formats.labels.dota import write_dota
from o2dnet_mmrotate.workflows.detect.outputs import write_task1

OBJECTS_A_SCENE, DETECTIONS_AN_OBJECT = 200, 5  # every detection overlaps an object: the worst case


def main(count: int) -> None:
    rng, results = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scene in range(count // (OBJECTS_A_SCENE * DETECTIONS_AN_OBJECT)):
            boxes = rng.uniform([0, 0, 20, 10, 0], [2000, 2000, 80, 30, 3], (OBJECTS_A_SCENE, 5))
            labels = rng.integers(len(DOTA_V1), size=OBJECTS_A_SCENE)
            truth = Labels(rboxes_to_corners(boxes), labels, labels * 0)
            write_dota(folder / "truth" / f"P{scene}.txt", truth, DOTA_V1)
            near = boxes.repeat(DETECTIONS_AN_OBJECT, 0)
            near += rng.normal(0, [2, 2, 2, 2, 0.1], near.shape)
            results[f"P{scene}"] = Detections(
                DOTA_V1,
                rboxes_to_corners(near),
                labels.repeat(DETECTIONS_AN_OBJECT),
                rng.random(len(near)),
            )
        write_task1(folder / "results", results, DOTA_V1)
        del results
        seconds, megabytes = measured("o2dnet", "score", folder / "truth", folder / "results")
    print(f"{count:,} detections: {seconds:.1f} s, {megabytes:,.0f} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
