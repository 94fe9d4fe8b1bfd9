"""DOTA result files, one a class: ``Task<N>_<class>.txt``.

A Task 1 row is ``image score x1 y1 … x4 y4``; a Task 2 row is ``image score xmin ymin xmax ymax``.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.objects import Detections
from ...core.quads import corners_to_hboxes
from ..records import MAX_COORDINATE, finite_numbers
from ..syntax.archives import TextFile, read_texts
from ..syntax.rows import is_number, numbered_lines, split_fields

COORDINATES = {1: 8, 2: 4}  # by task
_UNSAFE_IN_FILE_NAME = re.compile(r'[\x00-\x1f/\\%:*?"<>|]')


@dataclass(frozen=True)
class ClassResults:
    """The rows of one class's file."""

    where: str
    name: str
    images: list[str]
    lines: list[int]
    scores: FloatArray
    coordinates: FloatArray  # (N, 8) or (N, 4)


def result_file_name(task: int, name: str) -> str:
    """Name a class's file, with what a file name cannot hold percent-encoded."""
    return f"Task{task}_{_UNSAFE_IN_FILE_NAME.sub(lambda bad: quote(bad[0], safe=''), name)}.txt"


def read_class_results(source: Path, task: int = 1) -> Iterator[ClassResults]:
    """Each class file of a folder or zip."""
    for file in read_texts(source, re.compile(rf"Task{task}_(.+)\.txt", re.IGNORECASE)):
        yield _parse(file, COORDINATES[task] + 1)


def _parse(file: TextFile, numbers: int) -> ClassResults:
    images, lines, cells = [], [], []
    for number, line in numbered_lines(file.text, comments=False):
        # An image's name may hold spaces, so count columns from the right.
        plain = line.count(",") < numbers - 1 and line.count(";") < numbers - 1
        fields = line.rsplit(None, numbers) if plain else split_fields(line)
        if line[0] == "#" and not (len(fields) > numbers and is_number(fields[-1])):
            continue  # a comment, and not an image named #12
        if len(fields) != numbers + 1:
            raise InputError(
                f"{file.where}:{number}: expected an image, a score and {numbers - 1} "
                f"coordinates, found {line!r:.80}"
            )
        images.append(fields[0])
        lines.append(number)
        cells += fields[1:]
    try:
        table: FloatArray = np.array(cells, dtype=np.float64).reshape(-1, numbers)
        if not (np.abs(table) <= MAX_COORDINATE).all():
            raise ValueError
    except ValueError:  # row by row is slower, but names the line
        table = np.array([
            finite_numbers(cells[row * numbers : (row + 1) * numbers], f"{file.where}:{line}")
            for row, line in enumerate(lines)
        ])  # fmt: skip
    name = unquote(file.match[1])
    return ClassResults(file.where, name, images, lines, table[:, 0], table[:, 1:])


def result_texts(
    results: Mapping[str, Detections], classes: Sequence[str], task: int = 1
) -> dict[str, str]:
    """File name to contents, for every class. Scores keep their full precision."""
    rows: list[list[str]] = [[] for _ in classes]
    template = "%s %r" + " %.2f" * COORDINATES[task] + "\n"
    for image, found in results.items():
        boxes = found.corners.reshape(-1, 8) if task == 1 else corners_to_hboxes(found.corners)
        for label, score, box in zip(found.labels, found.scores.tolist(), boxes.tolist()):
            rows[label].append(template % (image, score, *box))
    return {result_file_name(task, name): "".join(lines) for name, lines in zip(classes, rows)}
