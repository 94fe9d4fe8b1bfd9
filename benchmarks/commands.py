"""Time each command from start to exit, on a tenth of SSDD and on all of it.

./run python benchmarks/commands.py SSDD CHECKPOINT    # a checkpoint of o2dnet_tiny_ssdd.py
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from timing import measured

from o2dnet_mmrotate import config_path


def every_nth(source: Path, step: int, target: Path) -> Path:
    for folder in (
        f"{split}/{kind}" for split in ("train", "test") for kind in ("images", "labelTxt")
    ):
        (target / folder).mkdir(parents=True)
        for path in sorted((source / folder).iterdir())[::step]:
            shutil.copyfile(path, target / folder / path.name)
    return target


def commands(data: Path, checkpoint: Path, out: Path) -> dict[str, tuple]:
    images, config = data / "test" / "images", config_path("o2dnet_tiny_ssdd")
    roots = [f"{split}_dataloader.dataset.data_root={data}" for split in ("train", "val", "test")]
    mim = ("mmrotate", config, "--work-dir", out / "mim", "--cfg-options", *roots)
    detect = (images, "--format", "task1", "--out")
    return {
        "inspect": ("o2dnet", "inspect", data),
        "convert": ("o2dnet", "convert", data, "--to", "coco", "--out", out / "coco"),
        "prepare": ("o2dnet", "prepare", data, "--size", "512", "--out", out / "tiles"),
        "detect, ONNX": ("o2dnet", "detect", "ships-sar", *detect, out / "onnx"),
        "detect, checkpoint": ("o2dnet", "detect", checkpoint, *detect, out / "torch"),
        "score": ("o2dnet", "score", data, out / "onnx", "--report", out / "report.html"),
        "mim test": ("mim", "test", *mim[:2], "--checkpoint", checkpoint, *mim[2:]),
    }


def main(source: Path, checkpoint: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds = statistics.median(measured("o2dnet", "--help")[0] for _ in range(5))
        print(f"--help: {seconds:.2f} s")
        seconds, _ = measured("o2dnet", "export", checkpoint, "--out", folder / "a.onnx")
        print(f"export: {seconds:.1f} s")
        small, large = (
            commands(
                every_nth(source, step, folder / f"data{step}"), checkpoint, folder / f"out{step}"
            )
            for step in (10, 1)
        )
        for title in small:
            cells = [
                "{:.1f} s, {:.0f} MB".format(*measured(*size[title])) for size in (small, large)
            ]
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
