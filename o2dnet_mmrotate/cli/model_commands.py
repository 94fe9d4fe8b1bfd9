"""Subcommands that run or export a model."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .options import (
    MODEL_HELP,
    add_bands,
    add_command,
    add_device,
    add_scales,
    class_names,
    fraction,
    positive,
    tell,
)
from .result_commands import add_submission, report_submission, submission_of

FORMATS = ("geojson", "gpkg", "csv", "dota", "task1", "yolo", "coco", "labelme", "picture")
FORMAT_ALIASES = {"geopackage": "gpkg", "yolo-obb": "yolo", "png": "picture"}


def add_to(commands: Any) -> None:
    """Add ``detect``, ``export`` and ``submit``."""
    parser = add_command(commands, "detect", detect)
    parser.add_argument("model", metavar="MODEL", type=Path, help=MODEL_HELP)
    parser.add_argument(
        "inputs", metavar="INPUT", type=Path, nargs="+", help="images, videos and folders"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--format",
        action="append",
        default=[],
        choices=FORMATS,
        type=lambda text: FORMAT_ALIASES.get(text.lower(), text.lower()),
        help="repeat it for several (default: geojson for a raster with a CRS, and else csv; "
        "for a video, csv and picture)",
    )
    parser.add_argument(
        "--min-score", type=fraction, metavar="S", help="default: the model's own; task1 keeps all"
    )
    parser.add_argument(
        "--classes", type=class_names, metavar="A,B,…", help="keep only these (default: all)"
    )
    parser.add_argument("--area", type=Path, metavar="FILE", help="polygons to detect and count in")
    parser.add_argument(
        "--mosaic", action="store_true", help="take the rasters as one map, and write one layer"
    )
    parser.add_argument("--tta", action="store_true", help="average over 8 flips and turns")
    add_scales(parser)
    add_bands(parser)
    add_device(parser)

    parser = add_command(commands, "export", export)
    parser.add_argument("model", metavar="MODEL", type=Path, help=MODEL_HELP)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.onnx")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--int8", type=Path, metavar="IMAGES", help="8-bit convolutions, fitted to these images"
    )
    kind.add_argument(
        "--static",
        type=positive(int),
        nargs=2,
        metavar=("WIDTH", "HEIGHT"),
        help="float input, fixed shapes and dense outputs, for OpenCV, OpenVINO and TensorRT",
    )

    parser = add_command(commands, "submit", submit)
    parser.add_argument("model", metavar="MODEL", type=Path, help="a checkpoint or an ONNX file")
    parser.add_argument("images", metavar="IMAGES", type=Path, help="a folder of whole scenes")
    add_submission(parser)
    add_scales(parser)
    add_device(parser)


def detect(options: Namespace) -> None:
    """find objects in images, videos and rasters of any size"""
    from ..workflows.detect.batch import Batch, Options

    chosen = Options(
        formats=options.format,
        min_score=options.min_score,
        classes=options.classes or None,
        scales=options.scales,
        tta=options.tta,
        area=options.area,
        bands=options.bands,
        device=options.device,
        mosaic=options.mosaic,
    )
    done = Batch(options.model, options.inputs, options.out, chosen).run()
    tell(done.notes)
    print(f"{done.summary}; results are in {options.out}")
    if done.failures:
        raise InputError("\n  ".join([f"{len(done.failures):,} failed:", *done.failures]))


def export(options: Namespace) -> None:
    """write a model as ONNX, which runs without torch"""
    from ..workflows.export import export

    export(options.model, options.out, options.int8, options.static and tuple(options.static))
    print(f"Wrote {options.out}")


def submit(options: Namespace) -> None:
    """detect in DOTA's test scenes and write the evaluation server's zip"""
    from ..workflows.submit import submit

    submission = submission_of(options)
    submit(options.model, options.images, submission, scales=options.scales, device=options.device)
    report_submission(submission.path, submission.version)
