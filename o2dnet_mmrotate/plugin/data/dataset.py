"""The data set: any layout that ``o2dnet inspect`` reads."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmrotate.registry import DATASETS

from ...core.errors import InputError
from ...core.objects import DIFFICULT, IGNORED, Labels
from ...formats.classes import dota_classes
from ...formats.imagery_file import read_imagery
from ...formats.reading import read_labelled_set
from ...formats.records import SPLITS, LabelledSet
from ...rasters.raster import RasterPreprocessing
from ...sampling.images import LabelledImage, are_horizontal, joined_classes, labelled_images
from ...sampling.training_set import TrainingSet
from ...scenes.tiling import scene_of
from .mosaics import ObjectMosaic
from .transforms import LoadRaster

STOCK_LOADERS = [{"type": f"{scope}LoadImageFromFile"} for scope in ("", "mmdet.")]


@DATASETS.register_module()
class OrientedDataset(BaseDataset):
    """Images with quadrilateral labels. Classes come from ``metainfo``, or else from the data.

    A plain ``LoadImageFromFile`` in its pipeline becomes ``LoadRaster``, as in detection.

    Args:
        data_root: The data set's folder, above its splits; or several, joined by class name.
        split: ``train``, ``val``, ``trainval`` or ``test``.
        val_share: Where the data has no val, this share of train is cut for it.
        dota_version: ``1.0``, ``1.5`` or ``2.0``: use that version's classes.
        label_folder: Where there are several sets of labels, part of the wanted folder's path.
        only: Keep only these classes. The others become background.
        imagery: How to read rasters: ``bands``, ``limits`` and ``ground_resolution``.
        check_val: Leave out the given val images that are copies of training images, or overlap
            them. It reads every image once.
        train_on_difficult: Otherwise difficult objects are neither target nor background.
        repeat_crowded: List an image of n objects √n times, for pipelines that take one crop.
        training_set: What the options above would give, for a caller that has it already.
    """

    def __init__(
        self,
        *,
        data_root: str | Sequence[str],
        split: str = "train",
        val_share: float = 0.1,
        dota_version: str | float | None = None,
        label_folder: str | None = None,
        only: Sequence[str] = (),
        imagery: dict | None = None,
        check_val: bool = False,
        train_on_difficult: bool = True,
        repeat_crowded: bool = False,
        training_set: TrainingSet | None = None,
        **kwargs: Any,
    ) -> None:
        if split not in (*SPLITS, "trainval"):
            raise InputError(f"split must be train, val, trainval or test, not {split!r}")
        self.roots = [*map(Path, [data_root] if isinstance(data_root, (str, Path)) else data_root)]
        self.split, self.val_share, self.label_folder = split, val_share, label_folder
        self.only, self.check_val = [only] if isinstance(only, str) else only, check_val
        self.imagery, self.training_set = RasterPreprocessing(**imagery or {}), training_set
        self.ignored = (IGNORED,) if train_on_difficult else (IGNORED, DIFFICULT)
        self.repeat_crowded = repeat_crowded
        self.cut_scenes: set[str] = set()
        if dota_version is not None:
            classes = dota_classes(str(dota_version))
            kwargs["metainfo"] = {"classes": classes, **(kwargs.get("metainfo") or {})}
        steps = [
            LoadRaster() if step in STOCK_LOADERS else step for step in kwargs.pop("pipeline", [])
        ]
        super().__init__(data_root=str(self.roots[0]), pipeline=steps, **kwargs)

    @property
    def mosaic(self) -> ObjectMosaic | None:
        """The pipeline's mosaic step, if it has one."""
        steps = self.pipeline.transforms
        return next((step for step in steps if isinstance(step, ObjectMosaic)), None)

    def load_data_list(self) -> list[dict]:
        """Read the split, and describe each image. A mosaic step is given the images instead."""
        images, unlabelled = self._images()
        if not (images or unlabelled):
            what = "images" if self.test_mode else "labelled images"
            raise InputError(f"{self.data_root}: has no {what} for the {self.split} split")
        # Prepared tiles are already 8-bit RGB; the model must remember how they were made so.
        prepared = read_imagery(self.roots[0])
        self._metainfo["imagery"] = asdict(
            self.imagery if prepared == RasterPreprocessing() else prepared
        )
        self._metainfo["horizontal"] = are_horizontal(images)
        if mosaic := self.mosaic:
            self.pipeline.transforms = mosaic.without_loaders(self.pipeline.transforms)
            chosen = range(self._indices) if isinstance(self._indices, int) else self._indices
            drawn = images if chosen is None else [images[index] for index in chosen]
            mosaic.draw_from(drawn, self.imagery, self.ignored)
            return [{"img_id": image.name, "img_path": str(image.path)} for image in images]
        rows = [self._describe(image) for image in images for _ in range(self._repeats(image))]
        return rows + unlabelled

    def _repeats(self, image: LabelledImage) -> int:
        return max(1, math.ceil(len(image.labels) ** 0.5)) if self.repeat_crowded else 1

    def _read(self, *splits: str) -> list[LabelledSet]:
        classes = self._metainfo.get("classes")
        sets = [
            read_labelled_set(root, classes=classes, label_folder=self.label_folder, splits=splits)
            for root in self.roots
        ]
        for problem in (problem for data in sets for problem in data.problems):
            print_log(problem, "current", logging.WARNING)
        return sets

    def _images(self) -> tuple[list[LabelledImage], list[dict]]:
        """The split's labelled images; and, for testing, descriptions of its unlabelled ones."""
        if self.training_set:
            return self._from(self.training_set), []
        wanted = ("train", "val") if self.split == "trainval" else (self.split,)
        sets = self._read(*(wanted if self.split == "test" else ("train", "val")))
        has_val = any(sample.image for data in sets for sample in data.splits.get("val", []))
        if self.split in ("train", "val") and (self.check_val or not has_val):
            training_set = TrainingSet.of(sets, self.val_share, self.only)
            kept = f"{len(training_set.val):,} images are kept for validation"
            for note in [*training_set.notes, kept]:
                print_log(note, "current")
            return self._from(training_set), []
        self._metainfo["classes"] = classes = joined_classes(sets, self.only)
        unlabelled = [
            self._row(sample.name, sample.image, None)
            for data in sets
            for split in wanted
            for sample in data.splits.get(split, [])
            if self.test_mode and sample.image and sample.labels is None
        ]
        return [im for split in wanted for im in labelled_images(sets, split, classes)], unlabelled

    def _from(self, training_set: TrainingSet) -> list[LabelledImage]:
        self._metainfo["classes"] = training_set.classes
        if self.split == "train":
            return training_set.train
        if not training_set.val:
            raise InputError(
                f"{self.data_root}: has no val split, and none can be cut from train; switch "
                "validation off with val_cfg=None val_dataloader=None val_evaluator=None"
            )
        self.cut_scenes = {scene_of(image.name) for image in training_set.val if image.part}
        return training_set.val

    def _describe(self, image: LabelledImage) -> dict:
        # Under a tile's name, a strip of a scene would be scored on the whole scene's labels.
        name = f"{image.name} (strip)" if scene_of(image.name) in self.cut_scenes else image.name
        return {**self._row(name, image.path, image.labels), "part": image.part}

    def _row(self, name: str, path: Path, labels: Labels | None) -> dict:
        known = labels or Labels()
        quads = known.corners.reshape(-1, 8).tolist()
        instances = [
            {
                "bbox": quad,
                "bbox_label": label,
                "difficulty": difficulty,
                "ignore_flag": int(difficulty in self.ignored),
            }
            for quad, label, difficulty in zip(
                quads, known.labels.tolist(), known.difficulty.tolist()
            )
        ]
        return {
            "img_id": name,
            "img_path": str(path),
            "imagery": self.imagery,
            "labelled": labels is not None,
            "instances": instances,
        }
