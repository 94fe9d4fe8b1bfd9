"""Time the models that were trained on dota-dense, in turn, from an array to boxes."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from timing import measured

from o2dnet_mmrotate.core.memory import reuse_freed_memory
from o2dnet_mmrotate.core.middle_lines import MiddleLines
from o2dnet_mmrotate.formats.reading import read_labelled_set
from o2dnet_mmrotate.formats.records import Sample
from o2dnet_mmrotate.rasters.images import write_image
from o2dnet_mmrotate.rasters.raster import read_image

from .peer_runtime import TIMED_FROM, open_model

FILES = {
    "o2dnet_tiny": "tiny/o2dnet.onnx",
    "YOLO26n-obb": "yolo/yolo.onnx",
    "YOLO26n-obb with NMS": "yolo/yolo-nms.onnx",
    "RTMDet-R tiny": "rtmdet/rtmdet.onnx",
}
SIDE, CROWD, SCENE_TILES = 1024, 2000, 4
BAY_WH = (16, 32)  # pixels for each car of the crowd
ONE_SHOT = """
import pathlib, sys
sys.path.insert(0, sys.argv[1])
from race.peer_runtime import TIMED_FROM, open_model
open_model(pathlib.Path(sys.argv[2]), TIMED_FROM).detect(sys.argv[3])
"""


def make_tiles(data: Path) -> dict[str, np.ndarray]:
    """Flat grey; a real scene, mirrored out to size; and real cars, parked in rows on grey."""
    samples = read_labelled_set(data, splits=["train"]).splits["train"]
    cars = [car for sample in samples for car in _cars(sample)]
    empty = np.full((SIDE, SIDE, 3), 100, np.uint8)
    crowded, across = empty.copy(), SIDE // BAY_WH[0]
    for place in range(CROWD):
        car = cars[place % len(cars)]
        top, left = place // across * BAY_WH[1], place % across * BAY_WH[0]
        crowded[top : top + car.shape[0], left : left + car.shape[1]] = car
    scene = read_image(min(samples, key=lambda sample: len(sample.labels)).image)
    sparse = np.pad(scene, [(0, SIDE), (0, SIDE), (0, 0)], mode="symmetric")[:SIDE, :SIDE]
    return {"empty": empty, "sparse": np.ascontiguousarray(sparse), "crowded": crowded}


def _cars(sample: Sample) -> Iterator[np.ndarray]:
    """The objects that fit a bay, cut out and turned upright."""
    pixels = read_image(sample.image)
    for x, y, length, width, angle in MiddleLines.from_corners(sample.labels.corners).to_rboxes():
        size_wh = np.ceil([width + 2, length + 2]).astype(int)
        if (size_wh <= BAY_WH).all():
            turn = cv2.getRotationMatrix2D((x, y), np.degrees(angle) - 90, 1)
            turn[:, 2] += size_wh / 2 - (x, y)
            yield cv2.warpAffine(pixels, turn, size_wh.tolist())


def in_turn(jobs: dict[tuple, Callable], rounds: int) -> dict[tuple, str]:
    """Each job's median milliseconds and objects found, with every job run once a round."""
    found, times = {key: len(job()) for key, job in jobs.items()}, {key: [] for key in jobs}
    for _ in range(rounds):
        for key, job in jobs.items():
            started = time.perf_counter()
            job()
            times[key].append(time.perf_counter() - started)
    return {key: f"{1000 * statistics.median(times[key]):.1f} ms ({found[key]:,})" for key in jobs}


def table(cells: dict[tuple, str]) -> str:
    rows, columns = (list(dict.fromkeys(part)) for part in zip(*cells))
    lines = [["", *columns], ["---"] * (1 + len(columns))]
    lines += [[row, *(cells[row, column] for column in columns)] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def detect_jobs(detectors: dict, images: dict[str, np.ndarray]) -> dict[tuple, Callable]:
    return {
        (kind, name): lambda model=model, image=image: model.detect(image, min_score=TIMED_FROM)
        for kind, image in images.items()
        for name, model in detectors.items()
    }


def speed_table(runs: Path, data: Path) -> str:
    tiles = make_tiles(data)
    scene = np.tile(tiles["sparse"], (SCENE_TILES, SCENE_TILES, 1))
    cold = {}
    write_image(runs / "tile.png", tiles["sparse"])
    for name, file in FILES.items():  # first: a child's peak memory starts from its parent's
        command = (Path(__file__).parents[1], runs / file, runs / "tile.png")
        tries = [measured(sys.executable, "-c", ONE_SHOT, *command) for _ in range(3)]
        seconds, megabytes = np.median(tries, axis=0)
        cold["new process, one tile", name] = f"{seconds:.2f} s, {megabytes:.0f} MB"
    reuse_freed_memory()
    detectors = {name: open_model(runs / file, TIMED_FROM) for name, file in FILES.items()}
    cells = in_turn(detect_jobs(detectors, tiles), rounds=9)
    cells |= in_turn(detect_jobs(detectors, {f"scene of {len(scene):,} px": scene}), rounds=1)
    return table(cells | cold)
