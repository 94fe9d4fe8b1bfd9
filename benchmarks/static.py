"""What a static export costs: its time in each runtime, and its scores beside the usual export's.

./run python benchmarks/static.py MODEL DATA [SIDE]    # 1024 by default
"""

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import openvino
from timing import median_ms

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.core.cores import usable_cores
from o2dnet_mmrotate.core.overlap import find_overlaps
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.workflows.evaluate import ScoredSplit, evaluate
from o2dnet_mmrotate.workflows.export import export

COMPARED, RUNS = 48, 5  # images; and passes that are timed


def time_runtimes(usual: Detector, static: Detector, pixels: np.ndarray) -> None:
    path, images = str(static.network.path), static.network.as_input(pixels)
    threads = int(os.environ.get("OMP_NUM_THREADS") or usable_cores())
    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromONNX(path)
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    compiled = openvino.Core().compile_model(path, "CPU", options)
    for title, work in {
        "usual export, ONNX Runtime": lambda: usual.network.votes(pixels),
        "static, ONNX Runtime": lambda: static.network.session.run(None, {"images": images}),
        "static, OpenVINO": lambda: compiled(images),
        "static, OpenCV": lambda: (net.setInput(images), net.forward(["scores", "offsets"])),
    }.items():
        print(f"{title}: {median_ms(work, RUNS):.0f} ms")


def compare_boxes(usual: Detector, static: Detector, images: list[np.ndarray]) -> None:
    """One pass each, on images that fill the input: only the limit of classes can differ."""
    same = total = 0
    for pixels in images:
        ours, theirs = (model.network(pixels, 1.0) for model in (usual, static))
        ours = usual.settings.confident(ours)
        pairs = find_overlaps(ours.corners, theirs.corners, (ours.labels, theirs.labels))
        same, total = same + len({*pairs.first[pairs.iou > 0.99]}), total + len(ours)
    print(f"{same:,} of {total:,} boxes above their threshold come back with an IoU over 0.99")


def main(model: Path, data: Path, side: int) -> None:
    scored = ScoredSplit.read(data, None, None, None)
    paths = [image.path for image in scored.images.values()][:COMPARED]
    images = [cv2.resize(read_image(path), (side, side)) for path in paths]
    with tempfile.TemporaryDirectory() as folder:
        export(model, Path(folder, "usual.onnx"))
        export(model, Path(folder, "static.onnx"), static_wh=(side, side))
        usual, static = (Detector.load(Path(folder, f"{n}.onnx")) for n in ("usual", "static"))
        time_runtimes(usual, static, images[0])
    compare_boxes(usual, static, images)
    for title, detector in {"usual": usual, "static": static}.items():
        scores = evaluate(detector, scored)
        print(f"{title}: AP50 {100 * scores.map_area:.1f}, AP75 {100 * scores.map75:.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1024)
