"""Train, score and draw on generated scenes, with nothing to download."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from ..core.errors import InputError
from ..core.files import atomic, check_writable
from ..detector import Detector
from ..formats.reading import read_labelled_set
from ..rasters.images import write_image
from ..rasters.raster import Raster, read_image
from ..reports.drawing import contact_sheet, draw_raster
from ..scoring.dota import DotaScores, score_dota
from ..shipped import config_path
from .progress import progress
from .synthetic import write_generated_set

SCENES = {"train": 150, "test": 30}
MODEL, PICTURE = "demo.pth", "detections.png"
DRAWN_SCENES = 4


def demo(out: Path) -> DotaScores:
    """Leaves the model, a picture and the held-out scenes in ``out``. Gives their scores."""
    if out.is_file():
        raise InputError(f"{out}: is a file; give a folder")
    check_writable(out / MODEL)
    from ..plugin.engine.configs import train

    scenes = out / "generated_scenes"
    write_generated_set(scenes, SCENES)
    with tempfile.TemporaryDirectory() as work_dir, progress(None, "step") as bar:
        overrides = {
            "work_dir": work_dir,
            "train_dataloader.dataset.data_root": str(scenes),
            "log_level": "ERROR",
        }
        checkpoint = train(config_path("o2dnet_demo"), overrides, bar.reach)
        with atomic(out / MODEL) as partial:
            shutil.copyfile(checkpoint, partial)

    detector = Detector.load(out / MODEL)
    held_out = read_labelled_set(scenes, splits=["test"]).splits["test"]
    images = {sample.name: read_image(sample.image) for sample in held_out if sample.image}
    found = {name: detector.detect(pixels, min_score=0) for name, pixels in images.items()}
    pictures = [
        (
            name,
            draw_raster(
                Raster(images[name]),
                found[name][found[name].scores > detector.settings.min_score],
                512,
                enlarge=True,
            ),
        )
        for name in list(images)[:DRAWN_SCENES]
    ]
    write_image(out / PICTURE, contact_sheet(pictures, detector.classes))
    truth = {sample.name: sample.labels for sample in held_out if sample.labels is not None}
    return score_dota(truth, found, detector.classes)
