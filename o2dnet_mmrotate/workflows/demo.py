"""Train, score and draw on generated scenes, with nothing to download."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from ..core.errors import InputError
from ..core.files import atomic, check_writable
from ..detector import Detector
from ..rasters.images import write_image
from ..rasters.raster import Raster
from ..reports.drawing import contact_sheet, draw_raster
from ..reports.evaluation import Evaluation
from ..shipped import config_path
from .progress import progress
from .synthetic import write_generated_set

SCENES = {"train": 150, "test": 30}
MODEL, PICTURE = "demo.pth", "detections.png"
DRAWN_SCENES, DRAWN_SIDE = 4, 512


def demo(out: Path) -> Evaluation:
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
    pictures = []
    for path in sorted((scenes / "test" / "images").glob("*.png"))[:DRAWN_SCENES]:
        with Raster(path) as raster:
            pictures.append((path.stem, draw_raster(raster, detector.detect(path), DRAWN_SIDE)))
    write_image(out / PICTURE, contact_sheet(pictures, detector.classes))
    return detector.evaluate(scenes, split="test")
