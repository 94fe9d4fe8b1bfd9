"""From a model and whole scenes to the evaluation server's zip."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..detector import Detector
from ..formats.discovery.folders import Folders, stem_key
from ..formats.results.submission import Submission
from ..rasters.headers import Header
from ..scenes.tile_results import (
    TiledScene,
    load_tiled_scenes,
    save_tiled_scenes,
    saved_tiles_path,
)
from ..scenes.tiling import scene_of
from ..shipped import model_path
from .progress import progress


def submit(
    model: Path,
    images: Path,
    submission: Submission,
    *,
    scales: Sequence[float] = (1.0,),
    device: str | None = None,
) -> None:
    """Detect in whole scenes and write the zip.

    Tiles' detections are saved beside it, also on failure, and reused by a rerun.
    """
    headers = _scenes_in(images, submission)
    detector = Detector.load(model, device=device)
    submission.server_classes(detector.classes)
    saved_path = saved_tiles_path(submission.path)
    saved = load_tiled_scenes(saved_path) if saved_path.exists() else {}
    run = f"{hashlib.sha256(model_path(model).read_bytes()).hexdigest()} {list(scales)}"
    scenes: dict[str, TiledScene] = {}
    try:
        for name, header in progress(headers.items(), "scene"):
            origin = f"{run} {header.version}"
            if name not in saved or saved[name].origin != origin:
                with detector.open(header.path) as raster:
                    saved[name] = replace(detector.scan(raster, scales=scales), origin=origin)
            scenes[name] = saved[name]
    finally:
        current = {name: saved[name] for name in headers if name in saved}
        current = {name: scene for name, scene in current.items() if scene.origin.startswith(run)}
        if current:
            save_tiled_scenes(saved_path, current)
    _write(scenes, submission)


def merge(saved_path: Path, submission: Submission) -> None:
    """Stitch saved tile results into a submission, with no inference."""
    _write(load_tiled_scenes(saved_path), submission)


def _write(scenes: dict[str, TiledScene], submission: Submission) -> None:
    submission.write({name: scene.stitched() for name, scene in progress(scenes.items(), "scene")})


def _scenes_in(images: Path, submission: Submission) -> dict[str, Header]:
    paths: dict[str, Path] = {}
    for path in Folders(images).images if images.is_dir() else [images]:
        name = stem_key(path)
        if paths.setdefault(name, path) != path:
            raise InputError(f"{paths[name]} and {path} would have the same scene id")
        if scene_of(name) != name:
            raise InputError(f"{path}: is a tile; give whole scenes, or use mim test on tiles")
        submission.check_scene(name)
    if not paths:
        raise InputError(f"{images}: holds no images")
    return {name: Header.read(path) for name, path in paths.items()}
