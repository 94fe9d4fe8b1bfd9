"""Write a model as ONNX: as it is, with 8-bit convolutions, or with fixed shapes."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

import numpy as np

from ..core.arrays import Pixels
from ..core.errors import InputError
from ..core.files import check_writable, read_bytes, write_bytes
from ..detector import Detector, is_onnx
from ..formats.discovery.folders import Folders
from ..rasters.images import rescaled
from ..runtime.onnx_network import OnnxNetwork
from ..runtime.opening import open_onnx
from ..runtime.static.network import StaticNetwork
from ..scenes.tiling import tile_grid
from ..shipped import model_path
from .progress import progress

SAMPLE_TILES, SAMPLE_SIDE = 64, 512


def export(
    model: Path,
    out: Path,
    int8_samples: Path | None = None,
    static_wh: tuple[int, int] | None = None,
) -> None:
    """Write a checkpoint, an ONNX file or a shipped model to ``out``.

    Args:
        int8_samples: Make the convolutions 8-bit, with their ranges fitted to these images.
        static_wh: In place of that, fix the input at this many pixels, and give dense outputs.
    """
    model = model_path(model)
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out}: the name must end in .onnx")
    if out.resolve() == model.resolve():
        raise InputError(f"{out}: is the model itself; give another --out")
    check_writable(out)
    if static_wh:
        from ..runtime.static.writing import write_static

        with _as_exported(model) as network:
            write_static(network, static_wh, out)
    elif int8_samples:
        _export_int8(model, out, int8_samples)
    elif is_onnx(model):
        open_onnx(model, "cpu")  # refuses any other file
        write_bytes(out, read_bytes(model))
    else:
        from ..plugin.engine.checkpoints import open_checkpoint
        from ..plugin.engine.export import write_onnx

        write_onnx(*open_checkpoint(model), out)


@contextmanager
def _as_exported(model: Path) -> Iterator[OnnxNetwork]:
    """The usual export, which the other kinds are made from."""
    with tempfile.TemporaryDirectory() as folder:
        if not is_onnx(model):
            export(model, model := Path(folder, "usual.onnx"))
        network = open_onnx(model, "cpu")
        if isinstance(network, StaticNetwork):
            raise InputError(f"{model}: is static; give the model that it was made from")
        yield network


def _export_int8(model: Path, out: Path, samples: Path) -> None:
    from ..runtime.quantisation import quantise

    images = Folders(samples).images if samples.is_dir() else [samples]
    if not images:
        raise InputError(f"{samples}: holds no images")
    with _as_exported(model) as network:
        quantise(network.path, progress(_sample_tiles(Detector(network), images), "tile"), out)


def _sample_tiles(detector: Detector, images: list[Path]) -> Iterator[Pixels]:
    random = np.random.default_rng(0)
    for index in random.permutation(len(images))[:SAMPLE_TILES]:
        with detector.open(images[index]) as raster:
            scale = detector.settings.sizing.factor(raster.size_wh)
            tiles = tile_grid(raster.size_wh, round(SAMPLE_SIDE / scale), 0, raster.scale)
            for place in random.permutation(len(tiles))[: max(1, SAMPLE_TILES // len(images))]:
                if (pixels := raster.read(*astuple(tiles[place]))) is not None:
                    yield rescaled(pixels, scale)
