"""Label Studio's JSON and JSON-MIN exports: one file for a project.

Coordinates are percentages of ``original_width`` and ``original_height``.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from ...core.errors import InputError
from ...rasters.images import is_image
from ..account import Reason
from ..discovery.folders import Folders
from ..records import NO_AREA, RawLabels, finite_numbers, stated_size
from ..shapes import (
    box_outline,
    centred_outline,
    check_mask_size,
    mask_outline,
    points_outline,
    turned,
)
from ..sources import Candidate, LabelFormat, Listing, Source
from ..syntax.documents import expecting

# A result with no more than these says something of the image, and has no shape.
SHAPELESS = {"choices", "taxonomy", "text", "rating", "number", "datetime", "ranker"}
WHOLE_IMAGE = Reason("records", "relations and whole-image answers left out")
OTHER_ANNOTATIONS = Reason("records", "earlier or skipped annotations of a task left out")
PREDICTIONS = Reason("records", "tasks with predictions, which are not labels, left out")
SEVERAL_CLASSES = Reason("records", "regions with several classes, given the first", False)


def _recognises(file: Candidate) -> bool:
    def is_task(task: Any) -> bool:
        return isinstance(task, dict) and (
            {"annotation_id", "annotator"} <= task.keys()
            or ("data" in task and bool({"annotations", "completions"} & task.keys()))
            or bool(_short_results(task))
        )

    return any(map(is_task, _tasks(file)))


def _tasks(file: Candidate) -> list:
    return file.json if isinstance(file.json, list) else [file.json]


def _open(files: Sequence[Candidate], _: Folders) -> list[Source]:
    return [_source(file) for file in files]


def _source(file: Candidate) -> Source:
    source = Source(FORMAT, file.path, [])
    tasks: dict[tuple[str, str], list[dict]] = defaultdict(list)
    for number, task in enumerate(_tasks(file), start=1):
        with expecting("a Label Studio task", f"{file.path}: task {number}"):
            where = f"{file.path}: task {task.get('id', number)}"
            if "data" in task:
                annotations = task.get("annotations") or task.get("completions") or []
            else:  # JSON-MIN repeats a task for each of its annotations
                results = _short_results(task)
                done = results or task.get("annotation_id")
                annotations = [{**task, "result": results}] if done else []
            tasks[where, _image_name(task.get("data", task), where)] += annotations
            if task.get("predictions") and not annotations:
                source.account.add(PREDICTIONS, [where])
    for (where, name), annotations in tasks.items():
        with expecting("a Label Studio task", where):
            done = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
            done.sort(key=lambda a: (bool(a.get("ground_truth")), str(a.get("updated_at") or "")))
        source.account.add(OTHER_ANNOTATIONS, [where] * (len(annotations) - bool(done)))
        read = partial(_read, done[-1].get("result") or [], where) if done else None
        source.listings.append(Listing(file.path, name, read))
    return source


def _short_results(task: dict) -> list[dict]:
    """JSON-MIN's regions, in the full export's form."""
    return [
        {**region, "value": region}
        for regions in task.values()
        if isinstance(regions, list)
        for region in regions
        if isinstance(region, dict) and "original_width" in region and "value" not in region
    ]


def _image_name(data: dict, where: str) -> str:
    """The path in the task's address for its image. The address itself is never opened."""
    addresses = {key: urlsplit(value) for key, value in data.items() if isinstance(value, str)}
    paths = {
        key: parse_qs(address.query).get("d", [unquote(address.path)])[0]  # /local-files/?d=…
        for key, address in addresses.items()
    }
    images = [path for path in paths.values() if is_image(PurePosixPath(path))]  # type: ignore[arg-type]
    if "image" not in paths and len(images) != 1:
        raise InputError(f"{where}: expected one image, found {len(images)}")
    return paths["image"] if "image" in paths else images[0]


def _read(results: list[dict], task: str) -> RawLabels:
    raw = RawLabels()
    regions: dict[Any, dict] = {}
    with expecting("a Label Studio annotation", task):
        for number, result in enumerate(results):  # a shape and its labels may be two results
            region = regions.setdefault(result.get("id", number), {"value": {}})
            region.update(result, value={**region["value"], **result.get("value", {})})
    for number, region in enumerate(regions.values(), start=1):
        where, value = f"{task}: region {number}", region["value"]
        if value.keys() <= SHAPELESS:
            raw.note(WHOLE_IMAGE, where)
        elif "x" in value and not {"height", "radiusX"} & value.keys():
            raw.note(NO_AREA, where)
        else:
            with expecting("a Label Studio region", where):
                size_wh = stated_size(region["original_width"], region["original_height"])
                raw.size_wh = raw.size_wh or size_wh
                if raw.size_wh is None:
                    raise InputError(f"{where}: original_width and original_height are not a size")
                raw.add(_outline(value, raw.size_wh, where), _class(value, raw, where), where)
    return raw


def _class(value: dict, raw: RawLabels, where: str) -> str:
    lists = [names for key, names in value.items() if key.endswith("labels")]
    names = [name for names in lists for name in names] or value.get("choices") or []
    if len(names) > 1:
        raw.note(SEVERAL_CLASSES, where)
    return names[0] if names else "" if lists else "object"


def _outline(value: dict, size_wh: tuple[float, float], where: str) -> list[float]:
    def pixels(percentages: Sequence[Any]) -> list[float]:
        numbers = finite_numbers(percentages, where)
        return [number * size_wh[index % 2] / 100 for index, number in enumerate(numbers)]

    (degrees,) = finite_numbers([value.get("rotation", 0)], where)  # clockwise, about (x, y)
    if "height" in value:
        x, y, width, height = pixels([value[key] for key in ("x", "y", "width", "height")])
        return turned(box_outline(x, y, x + width, y + height), degrees, x, y)
    if "radiusX" in value:
        x, y, across, down = pixels([value[key] for key in ("x", "y", "radiusX", "radiusY")])
        return centred_outline(x, y, 2 * across, 2 * down, degrees)
    if "points" in value:
        return pixels(points_outline(value["points"], where))
    if "rle" in value:
        return mask_outline(_brush_mask(value["rle"], int(size_wh[0]), int(size_wh[1]), where))
    raise InputError(f"{where}: a region with {', '.join(value):.200} is not a shape that is read")


def _brush_mask(packed: list[int], width: int, height: int, where: str) -> np.ndarray:
    """The alpha of an RGBA image, whose values are packed as runs in a stream of bits."""
    check_mask_size(4 * width, height, where)
    bits, position = "".join(f"{byte:08b}" for byte in packed), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    if take(32) != 4 * width * height:
        raise InputError(f"{where}: the mask is not of {width} × {height} pixels")
    value_bits, length_bits = take(5) + 1, [take(4) + 1 for _ in range(4)]
    values, filled = np.zeros(4 * width * height, np.uint8), 0
    while filled < len(values):
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        run = [take(value_bits) for _ in range(1 if repeats else length)]
        values[filled : filled + length] = run
        filled += length
    return values[3::4].reshape(height, width)


FORMAT = LabelFormat("label-studio", (".json",), _recognises, open=_open)
