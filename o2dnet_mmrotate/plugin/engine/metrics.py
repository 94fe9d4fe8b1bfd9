"""The scorers as MMEngine metrics.

They read labels from each sample's ``instances``, so name that in ``PackDetInputs.meta_keys``.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmrotate.registry import METRICS

from ...core.errors import InputError
from ...core.files import check_writable
from ...core.objects import PLAIN, Detections, Labels
from ...core.quads import boxes_to_corners
from ...formats.discovery.folders import SCENE_LABELS
from ...formats.labels.dota import read_dota
from ...formats.labels.icdar import write_icdar_zip
from ...formats.reading import checked_labels
from ...formats.results.submission import Submission
from ...reports.tables import dota_table, icdar_table
from ...scenes.tile_results import TiledScene, save_tiled_scenes, saved_tiles_path
from ...scenes.tiling import Tile, as_shown, scene_of
from ...scoring.dota import score_dota
from ...scoring.icdar import score_icdar
from ..models.decoders import to_detections


@dataclass(frozen=True)
class ImageResult:
    """One image's detections and labels, in its own pixels."""

    name: str
    path: Path
    size_wh: tuple[int, int]
    found: Detections
    labels: Labels | None

    @property
    def scene_label_file(self) -> Path:
        """Where ``prepare`` keeps the labels of this tile's whole scene."""
        return self.path.parent.parent / SCENE_LABELS / f"{scene_of(self.name)}.txt"


class ImageMetric(BaseMetric):
    """Keeps each image's detections and labels, in the image's own pixels."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The data set's class names."""
        return tuple(self.dataset_meta["classes"])

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Keep a batch's results."""
        for sample in data_samples:
            if sample.get("instances") is None:
                raise InputError("add 'instances' to the meta_keys of the test PackDetInputs")
            height, width = sample["ori_shape"][:2]
            found = to_detections(sample["pred_instances"], self.classes)
            labels = _labels(sample["instances"]) if sample.get("labelled", True) else None
            name, path = str(sample["img_id"]), Path(sample["img_path"])
            # In a dict, as MMEngine's gathering passes over no other record.
            self.results.append({"image": ImageResult(name, path, (width, height), found, labels)})

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        """Score every process's results together."""
        return self.score([result["image"] for result in results])

    def score(self, images: list[ImageResult]) -> dict[str, float]:
        """The figures, by name."""
        raise NotImplementedError


@METRICS.register_module()
class DOTASceneMetric(ImageMetric):
    """DOTA's protocol on whole scenes: tiles are stitched, and scored on their ``scene_labels``.

    Args:
        submission: Also write this zip for the evaluation server.
        task, version: Of the submission. The version defaults to the one that fits the classes.
    """

    default_prefix = "dota"

    def __init__(
        self,
        *,
        submission: str | None = None,
        task: int = 1,
        version: str | float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        version = None if version is None else str(version)  # --cfg-options makes it a number
        self.submission = Submission(Path(submission), task, version) if submission else None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Refuse early what could not be submitted, and keep the results."""
        if self.submission:
            self.submission.server_classes(self.classes)
            for sample in data_samples:
                self.submission.check_scene(str(sample["img_id"]))
        super().process(data_batch, data_samples)

    def score(self, images: list[ImageResult]) -> dict[str, float]:
        """Stitch, write any submission, and give the mAP figures."""
        label_files = {scene_of(image.name): image.scene_label_file for image in images}
        whole_scenes = any(path.exists() for path in label_files.values())
        stitched = self._stitch(images) if whole_scenes or self.submission else {}
        tiles = not whole_scenes and any(scene_of(image.name) != image.name for image in images)
        if whole_scenes:
            truth = {
                scene: checked_labels(read_dota(path), self.classes)
                for scene, path in label_files.items()
                if path.exists()
            }
            found = {scene: stitched[scene] for scene in truth}
        else:
            truth = _truth(images, trim=tiles)
            found = {image.name: image.found for image in images if image.name in truth}
        if not _can_score(truth):
            return {}
        scores = score_dota(truth, found, self.classes)
        print_log("\n" + dota_table(scores, tiles=tiles), "current")
        return scores.summary

    def _stitch(self, images: list[ImageResult]) -> dict[str, Detections]:
        scenes: dict[str, TiledScene] = {}
        for image in images:
            scene = scenes.setdefault(scene_of(image.name), TiledScene([], []))
            scene.tiles.append(Tile.from_name(image.name, image.size_wh))
            scene.detections.append(image.found)
        if self.submission:
            save_tiled_scenes(saved_tiles_path(self.submission.path), scenes)
        stitched = {name: scene.stitched() for name, scene in scenes.items()}
        if self.submission:
            self.submission.write(stitched)
            print_log(f"Wrote {self.submission.path}", "current")
        return stitched


@METRICS.register_module()
class ICDAR2015Metric(ImageMetric):
    """Precision, recall and F1 as the competition's script gives them.

    Args:
        min_score: The protocol has no ranking, so only detections of this score count.
        submission: Also write this zip for the competition's server.
    """

    default_prefix = "icdar"

    def __init__(
        self, *, min_score: float = 0.5, submission: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.min_score = min_score
        self.submission = Path(submission) if submission else None
        if self.submission:
            check_writable(self.submission)

    def score(self, images: list[ImageResult]) -> dict[str, float]:
        """Write any submission, and give precision, recall and F1."""
        kept = {image.name: image.found[image.found.scores >= self.min_score] for image in images}
        # The server takes whole numbers, so score what it would be given.
        found = {name: part.with_corners(part.corners.round()) for name, part in kept.items()}
        if self.submission:
            write_icdar_zip(self.submission, found)
            print_log(f"Wrote {self.submission}", "current")
        truth = _truth(images, trim=False)
        if not _can_score(truth):
            return {}
        scores = score_icdar(truth, found)
        print_log("\n" + icdar_table(scores), "current")
        return scores.summary


def _labels(instances: list[dict]) -> Labels:
    boxed = [item for item in instances if len(item["bbox"])]  # DOTADataset adds an empty one
    if not boxed:
        return Labels()
    return Labels(
        boxes_to_corners(np.array([item["bbox"] for item in boxed], dtype=np.float64)),
        np.array([item["bbox_label"] for item in boxed]),
        np.array([item.get("difficulty", item["ignore_flag"]) for item in boxed]),
    )


def _truth(images: list[ImageResult], *, trim: bool) -> dict[str, Labels]:
    return {
        image.name: as_shown(image.labels, image.size_wh) if trim else image.labels
        for image in images
        if image.labels is not None
    }


def _can_score(truth: dict[str, Labels]) -> bool:
    if any((labels.difficulty == PLAIN).any() for labels in truth.values()):
        return True
    print_log("These images have no labels, so there is no score.", "current", logging.WARNING)
    return False
