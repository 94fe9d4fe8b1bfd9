"""YOLO-OBB: ``class x1 y1 … x4 y4`` as shares of the image's size, with a YAML for the names."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...core.errors import InputError
from ...core.files import read_text, write_text
from ...core.objects import IGNORED, Labels
from ...core.quads import rboxes_to_corners
from ...rasters.raster import image_size_wh
from ..classes import distinct
from ..discovery.folders import Folders, refuse_twins, stem_key, unique_names
from ..records import SPLITS, Entry, Layout, RawLabels, class_name, finite_numbers
from ..syntax.documents import expecting
from ..syntax.rows import joined, numbered_lines, split_fields


def read_yolo(path: Path, image: Path | None, names: dict[int, str] | None) -> RawLabels:
    """Rows of 5 columns are YOLO's horizontal boxes. Without ``names``, numbers are the names."""
    raw = RawLabels()
    rows = list(numbered_lines(read_text(path)))
    if not rows:
        return raw
    if image is None:
        raw.skipped["YOLO objects left out, as their image's size is unknown"] += len(rows)
        return raw
    size_wh = image_size_wh(image)
    for number, line in rows:
        where, fields = f"{path}:{number}", split_fields(line)
        if len(fields) not in (5, 9):
            raise InputError(f"{where}: expected a class and 8 coordinates, found {line!r:.80}")
        label, *shares = finite_numbers(fields, where)
        if not all(-1 <= share <= 2 for share in shares):
            raise InputError(f"{where}: YOLO coordinates run from 0 to 1, found {line!r:.80}")
        if label < 0 or label % 1 or (names is not None and label not in names):
            known = ", ".join(f"{index} ({name})" for index, name in (names or {}).items())
            raise InputError(f"{where}: unknown class {fields[0]}; this data set has: {known}")
        corners = shares if len(shares) == 8 else rboxes_to_corners(np.array([[*shares, 0]]))
        name = str(int(label)) if names is None else names[int(label)]
        raw.add((np.reshape(corners, (4, 2)) * size_wh).ravel().tolist(), name, where)
    return raw


def read_yaml(path: Path) -> Any:
    try:
        # Every value stays text, so that a class named "no" or "007" keeps its name.
        return yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", error)
        raise InputError(
            f"{path}:{mark.line + 1 if mark else 1}: not valid YAML: {cause}"
        ) from None
    except RecursionError:
        raise InputError(f"{path}: the YAML is nested too deeply") from None


def yolo_layout(path: Path, document: dict) -> Layout:
    with expecting("a YOLO data set", path):
        listed = document["names"]
        pairs = enumerate(listed) if isinstance(listed, list) else listed.items()
        names = {int(index): class_name(name, path) for index, name in pairs}
        document = {"val": document.get("valid"), **document}
        found = {split: _split_images(path, document, split) for split in SPLITS}
    if not any(found.values()):
        raise InputError(f"{path}: none of its train, val and test paths holds an image")
    notes = [
        f"{path}: no images at the {split} path, {document[split]}"
        for split, images in found.items()
        if document.get(split) and not images
    ]
    if found["val"] and found["val"] == found["train"]:
        notes.append(f"{path}: val is the same as train, so it is left out")
        found["val"] = []
    entries = [entry for split in SPLITS for entry in _entries(split, found[split], names)]
    return Layout("yolo", entries, distinct(names[index] for index in sorted(names)), notes)


def _split_images(path: Path, document: dict, split: str) -> list[Path]:
    """The YAML's own folder comes before its ``path``, which is often stale."""
    items = document.get(split) or []
    images = []
    for item in [items] if isinstance(items, str) else items:
        source = _nearest(item, [path.parent, path.parent / (document.get("path") or "")])
        if source and source.is_dir():
            images += Folders(source).images
        elif source:
            for number, line in numbered_lines(read_text(source)):
                if not (image := _nearest(line, [source.parent, path.parent])):
                    raise InputError(f"{source}:{number}: no such image: {line}")
                images.append(image)
    return images


def _nearest(written: str, bases: Sequence[Path]) -> Path | None:
    """Find a path that may be stale: Roboflow writes ``../train``, and others whole paths."""
    path = Path(written.replace("\\", "/"))
    inner = [part for part in path.parts if part not in ("..", path.anchor)]
    tails = [Path(*inner[start:]) for start in range(max(len(inner) - 1, 1))]
    candidates = [bases[0] / tails[0], *(base / path for base in bases)]
    candidates += [bases[0] / tail for tail in tails]
    return next((candidate for candidate in candidates if os.path.exists(candidate)), None)


def _entries(split: str, images: list[Path], names: dict[int, str]) -> list[Entry]:
    refuse_twins(images)
    labels = {
        (folder, stem_key(file)): file
        for folder in {image.parent for image in images}
        for source in (folder, _label_folder(folder))
        if source.is_dir()
        for file in source.iterdir()
        if file.suffix.lower() == ".txt"
    }
    entries = []
    for image, name in zip(images, unique_names(images)):
        label = labels.get((image.parent, stem_key(image)))
        # To YOLO, an image without a label file is background.
        read = partial(read_yolo, label, image, names) if label else RawLabels
        entries.append(Entry(split, name, image, read if labels else None))
    return entries


def _label_folder(folder: Path) -> Path:
    parts = list(folder.absolute().parts)
    if places := [index for index, part in enumerate(parts) if part.lower() == "images"]:
        parts[places[-1]] = "labels"
    return Path(*parts)


def write_yolo(path: Path, labels: Labels, size_wh: tuple[int, int]) -> None:
    """YOLO has no way to mark an ignored region, so those are left out."""
    labels = labels[labels.difficulty != IGNORED]
    rows = zip(labels.labels, (labels.corners / size_wh).reshape(-1, 8).tolist())
    write_text(path, "".join(f"{label} {joined(shares, 8)}\n" for label, shares in rows))


def write_yolo_yaml(path: Path, splits: Iterable[str], classes: Sequence[str]) -> None:
    document = {**{split: f"images/{split}" for split in splits}, "names": dict(enumerate(classes))}
    write_text(path, yaml.safe_dump(document, allow_unicode=True, sort_keys=False))
