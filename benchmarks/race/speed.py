"""Time models in turn on real tiles, from an array to boxes."""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import measured

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core.memory import reuse_freed_memory
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.rasters.raster import read_image

from .peer_runtime import TIMED_FROM, open_model

FILES = {
    "o2dnet": "o2dnet/model.onnx",
    "YOLO26n-obb": "yolo/yolo.onnx",
    "RTMDet-R tiny": "rtmdet/rtmdet.onnx",
}
TILES, ROUNDS, SCENE_TILES = 80, 3, 4
ONE_SHOT = """
import pathlib, sys
sys.path.insert(0, sys.argv[1])
from race.peer_runtime import TIMED_FROM, open_model
open_model(pathlib.Path(sys.argv[2]), TIMED_FROM).detect(sys.argv[3])
"""


def test_images(data: Path) -> list[Path]:
    """From all through the test split."""
    samples = read_labelled_set(data, splits=["test"]).splits["test"]
    return [sample.image for sample in samples[:: max(1, len(samples) // TILES)]]


def unshrunk(detector: Detector) -> Detector:
    """Every pixel reaches the finest level, whatever scale the model was trained at."""
    settings = detector.settings
    detector.settings = replace(settings, imagery=replace(settings.imagery, scale=1.0))
    return detector


def in_turn(detectors: dict[str, Detector], image: np.ndarray, rounds: int) -> list[float]:
    """Each model's median milliseconds, with every model run once a round."""
    times = np.empty((rounds, len(detectors)))
    for row in times:
        for column, detector in enumerate(detectors.values()):
            started = time.perf_counter()
            detector.detect(image)
            row[column] = time.perf_counter() - started
    return (1000 * np.median(times, axis=0)).tolist()


def tile_rows(detectors: dict[str, Detector], images: list[Path]) -> dict[str, list[str]]:
    times = np.array([in_turn(detectors, read_image(image), ROUNDS) for image in images])
    return {
        name: [f"{ms:.1f} ms" for ms in np.percentile(times, rank, axis=0)]
        for name, rank in (("Median tile", 50), ("95th percentile", 95), ("Slowest", 100))
    }


def table(names: list[str], rows: dict[str, list[str]]) -> str:
    lines = [["", *names], ["---"] * (1 + len(names)), *([row, *rows[row]] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def speed_table(models: dict[str, Path], data: Path) -> str:
    images, cold = test_images(data), []
    for model in models.values():  # first: a child's peak memory starts from its parent's
        command = (sys.executable, "-c", ONE_SHOT, Path(__file__).parents[1], model, images[0])
        cold.append(
            "{:.2f} s, {:.0f} MB".format(*np.median([measured(*command) for _ in range(3)], 0))
        )
    reuse_freed_memory()
    detectors = {name: unshrunk(open_model(model, TIMED_FROM)) for name, model in models.items()}
    rows = tile_rows(detectors, images)
    scene = np.tile(read_image(images[0]), (SCENE_TILES, SCENE_TILES, 1))
    rows[f"Scene of {len(scene):,} px"] = [
        f"{ms / 1000:.1f} s" for ms in in_turn(detectors, scene, 1)
    ]
    return table(list(models), {**rows, "New process and one tile": cold})
