"""Cut a validation split from training data, by scene, so that no tile leaks across."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence

from ..formats.records import Sample
from .tiling import scene_of


def hold_out(samples: Sequence[Sample], share: float) -> tuple[list[Sample], list[Sample]]:
    """Training and validation samples. The cut depends on the names and labels alone.

    Validation takes at most ``share`` of the objects, and never a class's last scene. Where no
    scene is small enough it takes the smallest. A single scene gives no validation.
    """
    objects: Counter[str] = Counter()
    classes: dict[str, set[int]] = {}
    for sample in samples:
        scene = scene_of(sample.name)
        labels = [] if sample.labels is None else sample.labels.labels.tolist()
        objects[scene] += len(labels)
        classes.setdefault(scene, set()).update(labels)

    scenes_left = Counter(label for labels in classes.values() for label in labels)
    room, most_scenes = share * sum(objects.values()), max(1, round(share * len(objects)))
    held: set[str] = set()
    for scene in sorted(objects, key=lambda name: zlib.crc32(name.encode(errors="replace"))):
        spare = all(scenes_left[label] > 1 for label in classes[scene])
        if len(held) < most_scenes and objects[scene] <= room and spare:
            held.add(scene)
            room -= objects[scene]
            scenes_left.subtract(classes[scene])
    labelled = [scene for scene in objects if objects[scene]]
    if share > 0 and len(labelled) > 1 and held.isdisjoint(labelled):
        held.add(min(labelled, key=objects.__getitem__))
    return (
        [sample for sample in samples if scene_of(sample.name) not in held],
        [sample for sample in samples if scene_of(sample.name) in held],
    )
