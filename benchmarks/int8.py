"""What INT8 gains and costs for ships-sar: time on a 1024 px tile, and AP on SSDD's test split.

./run python benchmarks/int8.py SSDD
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from race.peer_runtime import score
from race.speed import in_turn

from o2dnet_mmrotate import Detector
from o2dnet_mmrotate.rasters.raster import read_image
from o2dnet_mmrotate.shipped import model_path
from o2dnet_mmrotate.workflows.export import export

SIDE, ROUNDS = 1024, 21

if __name__ == "__main__":
    data = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        files = {"fp32": model_path("ships-sar"), "INT8": Path(folder, "int8.onnx")}
        export(files["fp32"], files["INT8"], data / "train" / "images")
        image = read_image(min((data / "train" / "images").iterdir()))
        tile = np.pad(image, [(0, SIDE), (0, SIDE), (0, 0)], mode="symmetric")[:SIDE, :SIDE].copy()
        detectors = {name: Detector.load(file, device="cpu") for name, file in files.items()}
        for (name, file), ms in zip(files.items(), in_turn(detectors, tile, ROUNDS)):
            (ap50, ap75), megabytes = score(file, data), file.stat().st_size / 1e6
            print(f"{name}: {ms:.1f} ms, AP50 {ap50:.1f}, AP75 {ap75:.1f}, {megabytes:.1f} MB")
