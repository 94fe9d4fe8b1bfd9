"""Cut a validation split from training data, by scene, so that no tile leaks across."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence

from ..formats.records import Sample


def hold_out(samples: Sequence[Sample], scenes: Sequence[str], share: float) -> set[str]:
    """The scenes to validate on, given each sample's scene. It depends on names and labels alone.

    They hold at most ``share`` of the objects, and are never a class's last scene. Where no scene
    is small enough the smallest is taken. A single scene gives no validation.
    """
    objects: Counter[str] = Counter()
    classes: dict[str, set[int]] = {}
    for sample, scene in zip(samples, scenes):
        labels = [] if sample.labels is None else sample.labels.labels.tolist()
        objects[scene] += len(labels)
        classes.setdefault(scene, set()).update(labels)

    scenes_left = Counter(label for labels in classes.values() for label in labels)
    room = wanted = share * sum(objects.values())
    held: set[str] = set()
    for scene in sorted(objects, key=lambda name: zlib.crc32(name.encode(errors="replace"))):
        spare = all(scenes_left[label] > 1 for label in classes[scene])
        too_few = len(held) < share * len(objects) or room > wanted / 4
        if too_few and objects[scene] <= room and spare:
            held.add(scene)
            room -= objects[scene]
            scenes_left.subtract(classes[scene])
    labelled = [scene for scene in objects if objects[scene]]
    if share > 0 and len(labelled) > 1 and held.isdisjoint(labelled):
        held.add(min(labelled, key=objects.__getitem__))
    return held
