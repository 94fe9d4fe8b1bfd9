"""What it costs that middle lines give a parallelogram, and not any quadrilateral.

./run python benchmarks/parallelograms.py LABELS
"""

import sys

import numpy as np

from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.core.objects import PLAIN, Labels
from o2dnet_mmrotate.core.overlap import paired_iou
from o2dnet_mmrotate.core.quads import rboxes_to_corners
from o2dnet_mmrotate.formats.reading import read_labelled_set

if __name__ == "__main__":
    samples = read_labelled_set(sys.argv[1]).samples()
    labels = Labels.concatenate([sample.labels for sample in samples if sample.labels])
    truth = labels.corners[labels.difficulty == PLAIN]
    lines = MiddleLines.from_corners(truth)
    shapes = {"parallelogram": lines.corners, "rectangle": rboxes_to_corners(lines.to_rboxes())}
    for name, corners in shapes.items():
        iou = paired_iou(truth, corners)
        print(
            f"{name}, {len(iou):,} objects: mean IoU {iou.mean():.3f}, least {iou.min():.3f}, "
            f"{np.sum(iou <= 0.5)} at or below 0.5"
        )
