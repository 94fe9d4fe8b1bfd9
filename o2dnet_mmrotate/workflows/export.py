"""Write a model as ONNX, in fp32 or with 8-bit convolutions."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path

import numpy as np

from ..core.arrays import Pixels
from ..core.errors import InputError
from ..core.files import check_writable, read_bytes, write_bytes
from ..detector import Detector
from ..formats.discovery.folders import Folders
from ..rasters.images import rescaled
from ..scenes.tiling import tile_grid
from ..shipped import model_path
from .progress import progress

SAMPLE_TILES, SAMPLE_SIDE = 64, 512


def export(model: Path, out: Path, int8_samples: Path | None = None) -> None:
    model = model_path(model)
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name must end in .onnx")
    if out.resolve() == model.resolve():
        raise InputError(f"{out}: is the model itself; give another --out")
    check_writable(out)
    if int8_samples:
        _export_int8(model, out, int8_samples)
    elif model.suffix.lower() == ".onnx":
        Detector.load(model, device="cpu")  # refuses any other file
        write_bytes(out, read_bytes(model))
    else:
        from ..plugin.engine.checkpoints import open_checkpoint
        from ..plugin.engine.export import write_onnx

        write_onnx(*open_checkpoint(model), out)


def _export_int8(model: Path, out: Path, samples: Path) -> None:
    from ..runtime.quantisation import quantise

    images = Folders(samples).images if samples.is_dir() else [samples]
    if not images:
        raise InputError(f"{samples}: holds no images")
    with tempfile.TemporaryDirectory() as folder:
        export(model, exact := Path(folder, "fp32.onnx"))
        tiles = _sample_tiles(Detector.load(exact, device="cpu"), images)
        quantise(exact, progress(tiles, "tile"), out)


def _sample_tiles(detector: Detector, images: list[Path]) -> Iterator[Pixels]:
    random = np.random.default_rng(0)
    for index in random.permutation(len(images))[:SAMPLE_TILES]:
        with detector.open(images[index]) as raster:
            scale = detector.settings.sizing.factor(raster.size_wh)
            tiles = tile_grid(raster.size_wh, round(SAMPLE_SIDE / scale), 0, raster.scale)
            for place in random.permutation(len(tiles))[: max(1, SAMPLE_TILES // len(images))]:
                if (pixels := raster.read(*astuple(tiles[place]))) is not None:
                    yield rescaled(pixels, scale)
