"""Spoil some of SSDD's test labels, and count how many of those the report points at.

./run python benchmarks/suspect_labels.py SSDD
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core.objects import Labels
from o2dnet_mmrotate.core.overlap import find_overlaps
from o2dnet_mmrotate.scoring.analysis import analyse
from o2dnet_mmrotate.scoring.suspects import suspect_labels
from o2dnet_mmrotate.workflows.evaluate import ScoredSplit, detect_on, truth_of

SPOILED = 30  # images, each in its first label


def moved(labels: Labels) -> Labels:
    corners = labels.corners.copy()
    corners[0] += (corners[0, 1] - corners[0, 0]) / 2
    return replace(labels, corners=corners)


FAULTS = {
    "none": lambda labels: labels,
    "deleted": lambda labels: labels[1:],
    "moved by half a side": moved,
    "repeated": lambda labels: Labels.concatenate([labels, labels[:1]]),
}


def main(data: Path) -> None:
    images = ScoredSplit.read(data, "test", None, None).images
    truth, results = truth_of(images), detect_on(Detector.load("ships-sar"), images)
    chosen = np.random.default_rng(0).choice(sorted(truth), SPOILED, replace=False).tolist()
    for fault, spoil in FAULTS.items():
        spoiled = {**truth, **{name: spoil(truth[name]) for name in chosen}}
        suspects = suspect_labels(analyse(spoiled, results, ["ship"]))
        places = [place for own in suspects.values() for place in own]
        found = {
            place.image
            for place in places
            if place.image in chosen
            and len(find_overlaps(place.corners[None], truth[place.image].corners[:1]).iou)
        }
        print(f"{fault}: {len(found)} of {SPOILED} pointed at, among {len(places)} suspects")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
